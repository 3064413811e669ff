package dataplane

import (
	"net/netip"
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

// Peers have the weight of each that gets traffic, by cluster ID.
type Peers map[string]int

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
