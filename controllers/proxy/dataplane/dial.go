package dataplane

import (
	"context"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"atoll.dev/atoll/internal/network/proxy/wire"
)

const (
	// dialTimeout bounds the attempts at all endpoints for one stream.
	dialTimeout = 5 * time.Second
	// dialNextAfter is how long an endpoint may be silent before the next is tried beside it. Its Node may be dead.
	dialNextAfter = 300 * time.Millisecond
)

type dialResult struct {
	conn     net.Conn
	endpoint netip.AddrPort
	err      error
}

func endpointsInOrder(endpoints []netip.AddrPort, affinity uint64) []netip.AddrPort {
	if affinity == 0 { // This costs far less than a hash for each.
		shuffled := slices.Clone(endpoints)
		rand.Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
		return shuffled
	}
	weights := make(map[netip.AddrPort]int, len(endpoints))
	for _, endpoint := range endpoints {
		weights[endpoint] = 1
	}
	// A client keeps its Pod on every port of the Service.
	return inOrder(weights, func(e netip.AddrPort) string { return e.Addr().String() }, affinity)
}

// dialAny returns a connection to the first of some endpoints that takes one.
func (p *Proxy) dialAny(
	ctx context.Context, request wire.Request, endpoints []netip.AddrPort,
) (net.Conn, netip.AddrPort, error) {
	waiting := endpointsInOrder(endpoints, request.Affinity)
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	results := make(chan dialResult)
	for underWay := 0; underWay > 0 || len(waiting) > 0; {
		var next <-chan time.Time
		if len(waiting) > 0 {
			go p.dialOne(ctx, strings.ToLower(string(request.Protocol)), waiting[0], results)
			underWay, waiting, next = underWay+1, waiting[1:], time.After(dialNextAfter)
		}
		select {
		case result := <-results:
			if result.err == nil {
				return result.conn, result.endpoint, nil
			}
			underWay--
		case <-next:
		case <-ctx.Done():
			return nil, netip.AddrPort{}, wire.DialFailed
		}
	}
	return nil, netip.AddrPort{}, wire.DialFailed
}

// dialOne closes a connection that comes too late to be wanted.
func (p *Proxy) dialOne(ctx context.Context, network string, endpoint netip.AddrPort, results chan<- dialResult) {
	conn, err := p.newDialer(network).DialContext(ctx, network, endpoint.String())
	select {
	case results <- dialResult{conn, endpoint, err}:
	case <-ctx.Done():
		if err == nil {
			conn.Close()
		}
	}
}
