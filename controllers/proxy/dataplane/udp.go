package dataplane

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"atoll.dev/atoll/internal/network/proxy/wire"
)

// This file is the calling side of UDP. A flow is all datagrams of one client's port to one listener.

// flowQueue is how many datagrams of one flow may wait for its stream. More are dropped.
const flowQueue = 128

// flows are those of one listener.
type flows struct {
	proxy    *Proxy
	listener *listener
	socket   *net.UDPConn
	// closed is closed with the socket.
	closed chan struct{}

	mu sync.Mutex
	// queues have each flow's datagrams, as frames.
	queues map[netip.AddrPort]chan []byte
}

// readDatagrams serves a listener until its socket is closed.
func (p *Proxy) readDatagrams(l *listener, socket *net.UDPConn) {
	all := &flows{
		proxy: p, listener: l, socket: socket, closed: make(chan struct{}), queues: map[netip.AddrPort]chan []byte{},
	}
	defer close(all.closed)
	await := func() error { return awaitData(socket) }
	for err := error(nil); !errors.Is(err, net.ErrClosed); {
		err = withBuffer(await, func(buffer []byte) error {
			n, client, err := socket.ReadFromUDPAddrPort(buffer[wire.HeaderSize:])
			if err == nil {
				all.enqueue(client, wire.Frame(buffer[:wire.HeaderSize+n]))
			}
			return err
		})
	}
}

func (all *flows) enqueue(client netip.AddrPort, frame []byte) {
	limits := all.proxy.limits
	all.mu.Lock()
	defer all.mu.Unlock()
	queue := all.queues[client]
	if queue == nil {
		if !all.proxy.admitClient(all.listener, plainAddr(client)) {
			return
		}
		if !limits.udpFlows.take(1) {
			limits.connections.give(1)
			return
		}
		queue = make(chan []byte, flowQueue)
		all.queues[client] = queue
		go all.carry(client, queue)
	}
	if len(queue) == cap(queue) {
		limits.udpQueue.refusals.Inc()
	} else if limits.udpQueue.take(len(frame)) {
		queue <- slices.Clone(frame)
	}
}

// end forgets a flow, and drops what it has queued. With keepBusy it reports false instead if there is any.
func (all *flows) end(client netip.AddrPort, keepBusy bool) bool {
	limits := all.proxy.limits
	all.mu.Lock()
	defer all.mu.Unlock()
	queue := all.queues[client]
	if keepBusy && len(queue) > 0 {
		return false
	}
	for len(queue) > 0 {
		limits.udpQueue.give(len(<-queue))
	}
	delete(all.queues, client)
	limits.udpFlows.give(1)
	limits.connections.give(1)
	return true
}

// carry gives a flow a stream, and a new one whenever that ends while datagrams wait.
func (all *flows) carry(client netip.AddrPort, queue <-chan []byte) {
	for {
		c := all.proxy.call(all.listener, plainAddr(client))
		if c != nil {
			all.carryOn(c, client, queue)
		}
		if all.end(client, c != nil && !all.proxy.finishing.Load()) {
			return
		}
	}
}

// farSide is where the datagrams of a flow go.
type farSide interface {
	io.Closer
	SetWriteDeadline(time.Time) error
	send(frame []byte) error
	// receive passes on each datagram that comes back, until there can be no more.
	receive(do func(datagram []byte))
	// leadsTo reports whether a new flow to a Peer could take the same way.
	leadsTo(Peer) bool
	// finish closes it once the last answers have had time to arrive.
	finish()
}

func farSideOf(c *call) farSide {
	if c.direct != nil {
		return directFlow{c.direct.(*net.UDPConn), c.endpoint}
	}
	return streamFlow{c.stream}
}

// carryOn returns when the flow is idle, or its far side has ended or should no longer be used.
func (all *flows) carryOn(c *call, client netip.AddrPort, queue <-chan []byte) {
	far, t, idle := farSideOf(c), c.traffic, newActivity()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer c.end()
		defer far.Close()
		far.receive(func(datagram []byte) {
			idle.touch()
			t.received.Add(float64(len(datagram)))
			_, _ = all.socket.WriteToUDPAddrPort(datagram, client) // One that cannot be sent is lost like any other.
		})
	}()
	defer far.finish()

	// A write to a dead link must not keep the checks from running.
	extendDeadline := func() { _ = far.SetWriteDeadline(time.Now().Add(2 * flowCheck)) } // If it fails, so do writes.
	extendDeadline()
	for checks := time.Tick(flowCheck); ; {
		select {
		case frame := <-queue:
			all.proxy.limits.udpQueue.give(len(frame))
			idle.touch()
			t.sent.Add(float64(len(frame) - wire.HeaderSize))
			if far.send(frame) != nil {
				return
			}
		case <-checks:
			if all.proxy.isIdle(idle) || !all.mayKeep(far, t.peer, plainAddr(client)) {
				return
			}
			extendDeadline()
		case <-ended:
			return
		case <-all.closed:
			return
		}
	}
}

// mayKeep reports whether a flow still goes where a new one could. A client of UDP never
// connects again, so it would otherwise stay with a peer that is dead or gets no traffic.
func (all *flows) mayKeep(far farSide, peer string, client netip.Addr) bool {
	all.listener.usedAt.Store(time.Now().Unix())
	return far.leadsTo(all.listener.route.Load().peersOf(client)[peer])
}

// streamFlow is the far side of a flow that goes over a link.
type streamFlow struct{ *wire.Stream }

func (f streamFlow) send(frame []byte) error {
	_, err := f.Write(frame)
	return err
}

func (f streamFlow) receive(do func(datagram []byte)) {
	_ = forEachDatagram(f.Stream, func(datagram []byte) error { // The stream's end is no news.
		do(datagram)
		return nil
	})
}

func (f streamFlow) leadsTo(peer Peer) bool {
	return peer.Linked > 0 && !f.Link.Silent() && !f.Link.OtherDraining()
}

// finish leaves it to the other side to end the stream, once that has passed on the last answers.
func (f streamFlow) finish() {
	time.AfterFunc(2*lastAnswers, func() { f.Close() })
	go f.CloseWrite() //nolint:errcheck // The stream may have ended already.
}
