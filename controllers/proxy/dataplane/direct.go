package dataplane

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"time"

	"atoll.dev/atoll/internal/network/proxy/wire"
)

// This file is for the endpoints of a weighted Service that this replica reaches at their own addresses.

// dialDirect makes a call that needs no link.
func (p *Proxy) dialDirect(ctx context.Context, request wire.Request, endpoints []netip.AddrPort) (*call, error) {
	conn, endpoint, err := p.dialAny(ctx, request, endpoints)
	if err != nil {
		return nil, err
	}
	return &call{direct: conn, endpoint: endpoint, stalled: p.limits.stalled, release: func() {}}, nil
}

// directFlow is the far side of a UDP flow that goes straight to its endpoint.
type directFlow struct {
	*net.UDPConn
	endpoint netip.AddrPort
}

func (f directFlow) send(frame []byte) error {
	if _, err := f.Write(frame[wire.HeaderSize:]); isRefused(err) {
		return err // Any other failure, such as a datagram that is too long, loses only that one.
	}
	return nil
}

func (f directFlow) receive(do func(datagram []byte)) {
	await := func() error { return awaitData(f.UDPConn) }
	for err := error(nil); err == nil; {
		err = withBuffer(await, func(buffer []byte) error {
			n, err := f.Read(buffer)
			if err == nil {
				do(buffer[:n])
			}
			return err
		})
	}
}

func (f directFlow) leadsTo(peer Peer) bool { return slices.Contains(peer.Addressed, f.endpoint) }

func (f directFlow) finish() { time.AfterFunc(lastAnswers, func() { f.Close() }) }
