package probes

import (
	"cmp"
	"net/netip"
	"time"

	"atoll.dev/atoll/internal/network/datapath"
)

const (
	// claimLasts is longer than an agent may take to restart. It ends, since a restored backup takes a Term back.
	claimLasts = time.Minute
	// inFlightFor is how long a former gateway may take to learn that it is one.
	inFlightFor = time.Second
)

// claim is a peer's Node saying that it is the gateway.
type claim struct {
	term  datapath.Term
	heard time.Duration
}

// Claim takes in a ProbeCandidate that a peer's Node has sent. A former gateway that has
// lost its API server goes on sending those, so one of an earlier Term counts for nothing.
func (t *Tracker) Claim(key datapath.ProbeKey, term datapath.Term) (news News) {
	from := t.byKey[key]
	if from == nil || from.Kind != datapath.ProbeCandidate {
		return News{}
	}
	newest := t.newest[from.Name]
	if term < newest.term && t.now-newest.heard < claimLasts {
		return News{}
	}
	if t.newest == nil {
		t.newest = map[string]claim{}
	}
	t.newest[from.Name] = claim{term: term, heard: t.now}

	// When the leader has just told of a new gateway, the former one's last claim may still be on its way.
	tunnel := t.tunnels[from.Name]
	if tunnel != nil && (term != newest.term || t.now-tunnel.since >= inFlightFor) {
		news.Tunnels = t.Gateway(from.Name) != from.Endpoint
		tunnel.claimed = from.Endpoint
	}
	return news
}

// Gateway returns where the tunnel to a peer should lead: where it does, unless another
// Node has since said that it is the gateway. It is not valid if there is no tunnel.
func (t *Tracker) Gateway(clusterID string) netip.AddrPort {
	if tunnel := t.tunnels[clusterID]; tunnel != nil {
		return cmp.Or(tunnel.claimed, tunnel.Endpoint)
	}
	return netip.AddrPort{}
}
