package dataplane

import (
	"net/netip"
	"strconv"
	"time"

	"atoll.dev/atoll/internal/network/proxy/wire"
)

// Route is what one listener does.
type Route struct {
	// Request is what it asks of a peer.
	Request wire.Request
	// Affinity keeps each client on one endpoint.
	Affinity bool
	// IPv4 and IPv6 are for the clients of that family. Each ClusterSet IP is routed by itself.
	IPv4, IPv6 Peers
}

// Peers are the clusters that get traffic, by their IDs. For a weighted Service, the member's own may be among them.
type Peers map[string]Peer

// Peer is one cluster's part in a Route.
type Peer struct {
	Weight int
	// Linked counts its endpoints that a link leads to. Addressed are those that the replica dials itself.
	Linked    int
	Addressed []netip.AddrPort
}

// Behind returns a Peer that weighs as much as it has endpoints behind its proxies.
func Behind(endpoints int) Peer { return Peer{Weight: endpoints, Linked: endpoints} }

// inOrder returns their IDs in the order in which to try them.
func (all Peers) inOrder(affinity uint64) []string {
	weights := make(map[string]int, len(all))
	for id, peer := range all {
		weights[id] = peer.Weight
	}
	return inOrder(weights, func(id string) string { return id }, affinity)
}

// dials reports whether a call goes to one of the Addressed endpoints, so that each endpoint gets as many.
func (p Peer) dials(affinity uint64) bool {
	if len(p.Addressed) == 0 || p.Linked == 0 {
		return len(p.Addressed) > 0
	}
	return inOrder(map[bool]int{true: len(p.Addressed), false: p.Linked}, strconv.FormatBool, affinity)[0]
}

// route is a Route as a listener has it.
type route struct {
	Request    wire.Request
	Affinity   bool
	ipv4, ipv6 lingeringPeers
}

// followedBy returns the next route of a listener. r is nil for a new one.
func (r *route) followedBy(next Route) *route {
	if r == nil {
		r = &route{}
	}
	return &route{next.Request, next.Affinity, r.ipv4.followedBy(next.IPv4), r.ipv6.followedBy(next.IPv6)}
}

// peersOf returns those to which a client may be sent.
func (r *route) peersOf(client netip.Addr) Peers {
	if client.Is4() {
		return r.ipv4.current()
	}
	return r.ipv6.current()
}

// lingeringPeers stay for a while if none take their place.
type lingeringPeers struct {
	peers Peers
	// until is set once they have lost the traffic.
	until time.Time
}

func (l lingeringPeers) followedBy(next Peers) lingeringPeers {
	switch {
	case len(next) > 0:
		return lingeringPeers{peers: next}
	case l.until.IsZero():
		l.until = time.Now().Add(lingerFor)
	}
	return l
}

func (l lingeringPeers) current() Peers {
	if !l.until.IsZero() && time.Now().After(l.until) {
		return nil
	}
	return l.peers
}
