package dataplane

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
)

// Limits bound what one replica holds. Past one of them it refuses at once, and counts that.
type Limits struct {
	// Connections counts TCP connections and UDP flows, in both directions. Stalled counts those whose reader does
	// not keep up: each holds a buffer and a window. One peer may have three quarters of each of the three.
	Connections, UDPFlows, Stalled int
	// Handshakes are those of incoming links that are under way. Links are the incoming ones of one member.
	Handshakes, Links int

	TCPIdle, UDPIdle time.Duration
}

// DefaultLimits are those of the flags.
var DefaultLimits = Limits{
	Connections: 20_000,
	UDPFlows:    10_000,
	Stalled:     2048,
	Handshakes:  256,
	Links:       32,
	TCPIdle:     24 * time.Hour,
	UDPIdle:     time.Minute,
}

const (
	// windowBudget is what the windows of fast streams on long links may grow by, all together.
	windowBudget = 256 << 20
	// udpQueueBudget is the bytes of all datagrams that wait for their stream.
	udpQueueBudget = 16 << 20
)

// The values of the metrics' label "limit".
const (
	limitConnections = "connections"
	limitUDPFlows    = "udp_flows"
	limitUDPQueue    = "udp_queue"
	limitStalled     = "stalled"
	limitHandshakes  = "handshakes"
	limitLinks       = "links"
)

type limits struct {
	connections, udpFlows, udpQueue, stalled, handshakes, links *limit
}

func newLimits(l Limits, m *metrics) *limits {
	return &limits{
		connections: m.newLimit(limitConnections, l.Connections),
		udpFlows:    m.newLimit(limitUDPFlows, l.UDPFlows),
		udpQueue:    m.newLimit(limitUDPQueue, udpQueueBudget),
		stalled:     m.newLimit(limitStalled, l.Stalled),
		handshakes:  m.newLimit(limitHandshakes, l.Handshakes),
		links:       m.newLimit(limitLinks, l.Links),
	}
}

// limit counts something that is held.
type limit struct {
	most     int64
	held     atomic.Int64
	refusals prometheus.Counter
	// whole is set in one member's share of a limit. What it holds counts there too.
	whole    *limit
	shedding sync.Mutex
}

// take reports whether there was room for n more. If so, give must follow.
func (l *limit) take(n int) bool {
	switch {
	case l.held.Add(int64(n)) > l.most:
		l.refusals.Inc()
	case l.whole == nil || l.whole.take(n):
		return true
	}
	l.held.Add(int64(-n))
	return false
}

func (l *limit) give(n int) {
	l.held.Add(int64(-n))
	if l.whole != nil {
		l.whole.give(n)
	}
}

// add holds one more even past the limit, and reports whether there was room. give or shed must follow.
func (l *limit) add() bool {
	fits := l.held.Add(1) <= l.most
	return (l.whole == nil || l.whole.add()) && fits
}

// shed gives back one that was added, and reports true, if the limit is still passed.
// Of several that ask at once, no more go than have to.
func (l *limit) shed() bool {
	whole := cmp.Or(l.whole, l)
	whole.shedding.Lock()
	defer whole.shedding.Unlock()
	if l.held.Load() <= l.most && whole.held.Load() <= whole.most {
		return false
	}
	l.give(1)
	l.refusals.Inc()
	return true
}

// claim is take for one that the whole has counted already. If there was room, unclaim must follow.
func (l *limit) claim() bool {
	if l.held.Add(1) <= l.most {
		return true
	}
	l.unclaim()
	l.refusals.Inc()
	return false
}

func (l *limit) unclaim() { l.held.Add(-1) }

// crowded reports whether more than half is held.
func (l *limit) crowded() bool { return 2*l.held.Load() > l.most }

// share returns the part of l that one member may have. It leaves some for the others.
func (l *limit) share() *limit {
	return &limit{most: max(l.most*3/4, 1), refusals: l.refusals, whole: l}
}

// shares are what one member may have of the limits, whoever opens the connection.
type shares struct{ connections, udpFlows, stalled *limit }

func (l *limits) newShares() shares {
	return shares{l.connections.share(), l.udpFlows.share(), l.stalled.share()}
}

// claim is for a call to the member. If there was room, release must follow.
func (s shares) claim(protocol corev1.Protocol) (release func(), ok bool) {
	if !s.connections.claim() {
		return nil, false
	}
	if protocol != corev1.ProtocolUDP {
		return s.connections.unclaim, true
	}
	if !s.udpFlows.claim() {
		s.connections.unclaim()
		return nil, false
	}
	return func() {
		s.udpFlows.unclaim()
		s.connections.unclaim()
	}, true
}
