package dataplane

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"time"

	"atoll.dev/atoll/internal/network/proxy/wire"
)

const (
	// callTimeout bounds all attempts for one client. It leaves the peer time to try several endpoints.
	callTimeout = 2 * dialTimeout
	// waitForWay is how long a client waits if there is no route or no link. Either may be a moment away.
	waitForWay = 3 * time.Second
	retryPause = 25 * time.Millisecond
)

// errNoRoute is why a call fails while no peer gets the traffic of its listener.
const errNoRoute = wire.Refusal("NoRoute")

// admitClient reports whether a listener serves a client. If so, the client holds one of the connections.
func (p *Proxy) admitClient(l *listener, client netip.Addr) bool {
	// Otherwise a third member could come through a tunnel, and call under this member's identity.
	if foreign := p.links.members.Load().Foreign; foreign != nil && foreign.Contains(client) {
		p.metrics.refusals.WithLabelValues(reasonForeignClient).Inc()
		return false
	}
	l.usedAt.Store(time.Now().Unix())
	return p.limits.connections.take(1)
}

// callTCP carries a connection that a listener has accepted.
func (p *Proxy) callTCP(l *listener, conn *net.TCPConn) {
	p.open.Add(1)
	defer p.open.Add(-1)
	client, from := newTCPEnd(conn), plainAddr(conn.RemoteAddr().(*net.TCPAddr).AddrPort())
	if !p.admitClient(l, from) {
		client.abort()
		return
	}
	defer p.limits.connections.give(1)

	c := p.call(l, from)
	if c == nil {
		client.abort()
		return
	}
	defer c.end()
	if c.direct != nil {
		p.relay(p.ctx, client, newTCPEnd(c.direct.(*net.TCPConn)), c.stalled, c.traffic)
		return
	}
	p.relay(p.ctx, client, streamEnd{c.stream}, c.stalled, c.traffic)
}

// plainAddr returns an IPv4 address as such, even if it came through an IPv6 socket.
func plainAddr(from netip.AddrPort) netip.Addr { return from.Addr().Unmap().WithZone("") }

// call is a stream to an endpoint of a peer, or else a direct connection to an endpoint. It must be ended.
type call struct {
	stream   *wire.Stream
	direct   net.Conn
	endpoint netip.AddrPort

	traffic *traffic
	// stalled is the peer's share of that limit. release gives back what the call holds of the others.
	stalled *limit
	release func()
}

func (c *call) end() {
	c.traffic.end()
	c.release()
}

// call makes one for a client of a listener, or else counts the failure and returns nil.
func (p *Proxy) call(l *listener, client netip.Addr) *call {
	began := time.Now()
	ctx, cancel := context.WithTimeout(p.ctx, callTimeout)
	defer cancel()
	for {
		r := l.route.Load()
		c, peer, err := p.tryPeers(ctx, r, client)
		m := meter{p.metrics, outbound, peer, r.Request.Key().String()}
		if err == nil {
			c.traffic = m.begin(began)
			return c
		}
		mayPass := errors.Is(err, wire.NoLink) || errors.Is(err, errNoRoute)
		if !mayPass || time.Since(began) > waitForWay {
			m.fail(err.Error())
			return nil
		}
		time.Sleep(retryPause)
	}
}

// tryPeers asks each peer of a route in turn, so the failure of one needs no write. If all refuse,
// it returns the first refusal, or one for lack of a link: that peer may yet have an endpoint.
func (p *Proxy) tryPeers(ctx context.Context, r *route, client netip.Addr) (_ *call, peer string, _ error) {
	request := r.Request
	if r.Affinity {
		request.Affinity = affinityOf(p.links.members.Load().clusterID(), client)
	}
	var failure error = errNoRoute
	peers := r.peersOf(client)
	for i, candidate := range peers.inOrder(request.Affinity) {
		c, err := p.tryPeer(ctx, candidate, peers[candidate], request)
		if err == nil {
			return c, candidate, nil
		}
		if i == 0 || errors.Is(err, wire.NoLink) {
			peer, failure = candidate, err
		}
	}
	return nil, peer, failure
}

func (p *Proxy) tryPeer(ctx context.Context, id string, peer Peer, request wire.Request) (*call, error) {
	if peer.dials(request.Affinity) {
		return p.dialDirect(ctx, request, peer.Addressed)
	}
	shares, known := p.links.sharesOf(id)
	if !known {
		return nil, wire.NoLink
	}
	release, ok := shares.claim(request.Protocol)
	if !ok {
		return nil, wire.Overloaded
	}
	stream, err := p.links.openAnyhow(ctx, id, request)
	if err != nil {
		release()
		return nil, err
	}
	return &call{stream: stream, stalled: shares.stalled, release: release}, nil
}
