package datapath

import (
	"net/netip"
	"slices"

	"go4.org/netipx"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/network"
)

// candidate is a peer's gateway or one of its standbys.
type candidate struct {
	endpoint  netip.AddrPort
	publicKey string
	// address is its candidateAddress.
	address netip.Addr
}

// addCandidates gives each peer that has a tunnel its candidates. The leader grants
// nothing to a standby, so one is left out if it needs anything that is someone else's.
func (p *planner) addCandidates(peers []peer) {
	var inside netipx.IPSetBuilder
	inside.AddSet(network.AddressSet(p.Set.Status.PodCIDRs, p.Set.Status.ServiceCIDRs))
	inside.AddSet(p.probed)
	known := []candidate{{endpoint: p.endpoint, address: p.asCandidate}}
	for _, peer := range peers {
		inside.AddSet(setOf(peer.podCIDRs))
		known = append(known, candidate{endpoint: peer.Endpoint, publicKey: peer.publicKey})
	}
	taken := built(&inside)

	for i := range peers {
		peer := &peers[i]
		for n, gateway := range peer.gateways {
			c := candidate{endpoint: network.Endpoint(gateway, p.tunnel.Port), publicKey: gateway.PublicKey}
			c.address = candidateAddress(peer.id, c.endpoint)
			hasAddress := !taken.Contains(c.address) && !slices.ContainsFunc(known, c.sharesAddress)
			isFree := !taken.Contains(c.endpoint.Addr()) && !slices.ContainsFunc(known, c.clashes)
			hasWay := n == 0 || isFree && p.canReach(c) // The first has the peer's own tunnel.
			if peer.Problem == nil && hasAddress && hasWay {
				peer.candidates = append(peer.candidates, c)
				known = append(known, c)
			}
		}
	}
}

func (p *planner) canReach(c candidate) bool {
	if p.tunnel.Mode == v1alpha1.TunnelVXLAN {
		return c.endpoint.Addr().Is4() == p.endpoint.Addr().Is4()
	}
	return c.publicKey != ""
}

func (c candidate) sharesAddress(other candidate) bool { return c.address == other.address }

func (c candidate) clashes(other candidate) bool {
	return c.endpoint == other.endpoint || c.publicKey != "" && network.SameKey(c.publicKey, other.publicKey)
}

// followMove leads the tunnel to the standby that has taken over, until the peer publishes another gateway.
// Only a candidate is followed, so a move too takes nothing that is someone else's.
func (p *peer) followMove() {
	if p.move == nil || p.move.From != p.Published.String() {
		return
	}
	for _, c := range p.candidates {
		if c.endpoint.String() == p.move.To {
			p.Endpoint, p.publicKey = c.endpoint, c.publicKey
		}
	}
}
