package agent

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/net/icmp"
	"golang.org/x/net/ipv4"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/network/datapath"
)

const (
	probeInterval = 500 * time.Millisecond
	// lostProbesLimit in a row fail a tunnel. They are counted, not timed, so a stall of this process fails none.
	lostProbesLimit = 6
	echoID          = 4871
)

type probeState int

const (
	unknown probeState = iota
	answered
	unanswered
)

// prober pings the peers' gateways through the tunnel. Their kernels answer, so an agent may restart unnoticed.
type prober struct {
	// changes has a message when a state or a tunnel may have changed.
	changes chan event.TypedGenericEvent[struct{}]
	// epoch is what the time in a probe counts from.
	epoch time.Time

	mu sync.Mutex
	// targets are by cluster ID.
	targets map[string]*target
}

// target is the gateway of one peer.
type target struct {
	address  netip.Addr
	endpoint netip.AddrPort
	state    probeState
	// pending counts the probes since the last answer.
	pending   int
	roundTrip time.Duration
}

func newProber() *prober {
	return &prober{changes: make(chan event.TypedGenericEvent[struct{}], 1), epoch: time.Now()}
}

func (p *prober) notify() {
	select {
	case p.changes <- event.TypedGenericEvent[struct{}]{}:
	default:
	}
}

// setTargets sets whom to probe. A peer's new gateway starts as unknown.
func (p *prober) setTargets(tunnels map[string]datapath.Tunnel) {
	p.mu.Lock()
	defer p.mu.Unlock()
	targets := map[string]*target{}
	for id, tunnel := range tunnels {
		switch old := p.targets[id]; {
		case tunnel.Problem != nil: // There is no tunnel to probe.
		case old != nil && old.endpoint == tunnel.Endpoint:
			targets[id] = old
		default:
			targets[id] = &target{address: tunnel.Address, endpoint: tunnel.Endpoint}
		}
	}
	p.targets = targets
	p.notify()
}

// state is unknown for a peer that is no target.
func (p *prober) state(id string) probeState {
	p.mu.Lock()
	defer p.mu.Unlock()
	return kube.OrNew(p.targets[id]).state
}

func (p *prober) roundTrips() map[string]time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	trips := map[string]time.Duration{}
	for id, t := range p.targets {
		if t.state == answered {
			trips[id] = t.roundTrip
		}
	}
	return trips
}

// Start implements manager.Runnable.
func (p *prober) Start(ctx context.Context) error {
	socket, err := icmp.ListenPacket("ip4:icmp", "0.0.0.0")
	if err != nil {
		return fmt.Errorf("cannot probe peers, which takes the capability NET_RAW: %w", err)
	}
	defer socket.Close()
	go p.listen(socket)
	wait.NonSlidingUntilWithContext(ctx, func(context.Context) { p.send(socket) }, probeInterval)
	return nil
}

// send sends a probe to each target. It carries the time, which the answer brings back.
func (p *prober) send(socket net.PacketConn) {
	for _, address := range p.nextRound() {
		echo := &icmp.Echo{ID: echoID, Data: binary.BigEndian.AppendUint64(nil, uint64(time.Since(p.epoch)))}
		packet, _ := (&icmp.Message{Type: ipv4.ICMPTypeEcho, Body: echo}).Marshal(nil)
		// A probe that cannot be sent is lost like any other.
		_, _ = socket.WriteTo(packet, &net.IPAddr{IP: address.AsSlice()})
	}
}

// nextRound counts one more probe for each target, and returns where to send them.
func (p *prober) nextRound() (addresses []netip.Addr) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, t := range p.targets {
		t.pending++
		if t.pending > lostProbesLimit && t.state != unanswered {
			t.state = unanswered
			p.notify()
		}
		addresses = append(addresses, t.address)
	}
	return addresses
}

// listen reads the answers until the socket is closed.
func (p *prober) listen(socket net.PacketConn) {
	packet := make([]byte, 128)
	for n, from, err := socket.ReadFrom(packet); err == nil; n, from, err = socket.ReadFrom(packet) {
		p.receive(packet[:n], from.(*net.IPAddr).IP)
	}
}

func (p *prober) receive(packet []byte, from net.IP) {
	message, err := icmp.ParseMessage(ipv4.ICMPTypeEcho.Protocol(), packet)
	if err != nil || message.Type != ipv4.ICMPTypeEchoReply {
		return
	}
	echo := message.Body.(*icmp.Echo)
	if echo.ID != echoID || len(echo.Data) != 8 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, t := range p.targets {
		if from.Equal(t.address.AsSlice()) {
			if t.state != answered {
				p.notify()
			}
			t.state, t.pending = answered, 0
			t.roundTrip = time.Since(p.epoch) - time.Duration(binary.BigEndian.Uint64(echo.Data))
		}
	}
}
