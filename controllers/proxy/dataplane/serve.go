package dataplane

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"atoll.dev/atoll/internal/network/proxy/listeners"
	"atoll.dev/atoll/internal/network/proxy/wire"
)

// acceptStream serves a stream in the background, unless there is no room for it.
func (p *Proxy) acceptStream(stream *wire.Stream, from shares) {
	if !from.connections.take(1) {
		stream.Refuse(wire.Overloaded)
		return
	}
	go func() {
		defer from.connections.give(1)
		p.serve(stream, from)
	}()
}

// serve carries one stream that a peer or a sibling has opened.
func (p *Proxy) serve(stream *wire.Stream, from shares) {
	request, err := stream.ReadRequest()
	if request.Protocol == corev1.ProtocolTCP {
		p.open.Add(1)
		defer p.open.Add(-1)
	}
	fromSibling := p.links.members.Load().isOwn(stream.Link.ClusterID)
	m := meter{metrics: p.metrics, direction: inbound, peer: stream.Link.ClusterID}
	switch {
	case err != nil, !listeners.Carried(request.Protocol), fromSibling != (request.Peer != ""):
		// Only a sibling may have a stream handed on, or one member could call under another's identity.
		refuse(stream, m, wire.BadRequest)
	case p.finishing.Load(), !p.links.trusts(stream.Link):
		stream.Refuse(wire.NoLink)
	case fromSibling:
		p.handOn(stream, request)
	case request.Protocol == corev1.ProtocolTCP:
		p.serveExported(stream, request, from, m)
	case from.udpFlows.take(1):
		defer from.udpFlows.give(1)
		p.serveExported(stream, request, from, m)
	default:
		refuse(stream, m, wire.Overloaded)
	}
}

func refuse(stream *wire.Stream, m meter, err error) {
	refusal := refusalIn(err)
	m.fail(string(refusal))
	stream.Refuse(refusal)
}

func refusalIn(err error) wire.Refusal {
	if refusal, ok := errors.AsType[wire.Refusal](err); ok {
		return refusal
	}
	return wire.DialFailed
}

// handOn carries a sibling's stream over a link of our own, so none is handed on twice. The sibling counts it.
func (p *Proxy) handOn(stream *wire.Stream, request wire.Request) {
	ctx, cancel := context.WithTimeout(p.ctx, callTimeout)
	defer cancel()
	peer := request.Peer
	request.Peer = ""
	onward, err := p.links.open(ctx, peer, request)
	if err != nil {
		stream.Refuse(refusalIn(err))
		return
	}
	_ = stream.Admit() // If the sibling has gone, the relay finds that out.
	p.relay(p.ctx, streamEnd{stream}, streamEnd{onward}, p.limits.stalled, nil)
}

func (p *Proxy) serveExported(stream *wire.Stream, request wire.Request, from shares, m meter) {
	began := time.Now()
	endpoints, err := p.Endpoints(request)
	if !errors.Is(err, wire.NotExported) {
		m.service = request.Key().String()
	}
	// It is noted before it is admitted, or a rule that narrows in between would miss it.
	admitted, leave := p.served.add(p.ctx, m.peer, request.Key())
	defer leave()
	if m.service != "" && !p.Admits(m.peer, request.Key()) {
		p.served.refusals.Add(m.peer, request.Key(), 1)
		err = wire.NotAdmitted
	}
	if err != nil {
		refuse(stream, m, err)
		return
	}
	conn, endpoint, err := p.dialAny(admitted, request, endpoints)
	if err != nil {
		refuse(stream, m, err)
		return
	}
	t := m.begin(began)
	defer t.end()
	_ = stream.Admit() // If the peer has gone, what follows finds that out.

	switch conn := conn.(type) {
	case *net.TCPConn:
		p.relay(admitted, newTCPEnd(conn), streamEnd{stream}, from.stalled, t)
	case *net.UDPConn:
		p.serveFlow(admitted, conn, stream, t, func() bool { return p.stillServes(request, endpoint) })
	}
}

func (p *Proxy) stillServes(request wire.Request, endpoint netip.AddrPort) bool {
	endpoints, _ := p.Endpoints(request) // With a refusal there are none.
	return slices.Contains(endpoints, endpoint)
}
