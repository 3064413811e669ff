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

	"atoll.dev/atoll/internal/network/datapath"
)

const (
	probeInterval = 500 * time.Millisecond
	// probesLost in a row fail a tunnel. They are counted, not timed, so a stall of this process blames nobody.
	probesLost = 6
	echoID     = 4871
)

type probeState int

const (
	unknown probeState = iota
	answered
	unanswered
)

// prober pings the peers' gateways through the tunnel. Their kernels answer, so an agent may restart unnoticed.
type prober struct {
	// news tells that a state or a tunnel may have changed.
	news  chan event.TypedGenericEvent[struct{}]
	epoch time.Time

	mu      sync.Mutex
	targets map[string]*target
}

type target struct {
	address   netip.Addr
	endpoint  netip.AddrPort
	state     probeState
	pending   int
	roundTrip time.Duration
}

func newProber() *prober {
	return &prober{news: make(chan event.TypedGenericEvent[struct{}], 1), epoch: time.Now()}
}

func (p *prober) tell() {
	select {
	case p.news <- event.TypedGenericEvent[struct{}]{}:
	default:
	}
}

// aim sets whom to probe. A peer's new gateway starts with a clean record.
func (p *prober) aim(tunnels map[string]datapath.Tunnel) {
	p.mu.Lock()
	defer p.mu.Unlock()
	targets := map[string]*target{}
	for id, tunnel := range tunnels {
		if old := p.targets[id]; tunnel.Obstacle == nil && old != nil && old.endpoint == tunnel.Endpoint {
			targets[id] = old
		} else if tunnel.Obstacle == nil {
			targets[id] = &target{address: tunnel.Address, endpoint: tunnel.Endpoint}
		}
	}
	p.targets = targets
	p.tell()
}

func (p *prober) state(id string) probeState {
	p.mu.Lock()
	defer p.mu.Unlock()
	if t := p.targets[id]; t != nil {
		return t.state
	}
	return unknown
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
	go func() {
		packet := make([]byte, 128)
		for n, from, err := socket.ReadFrom(packet); err == nil; n, from, err = socket.ReadFrom(packet) {
			p.receive(packet[:n], from.(*net.IPAddr).IP)
		}
	}()
	wait.NonSlidingUntilWithContext(ctx, func(context.Context) {
		for _, address := range p.round() {
			echo := &icmp.Echo{ID: echoID, Data: binary.BigEndian.AppendUint64(nil, uint64(time.Since(p.epoch)))}
			packet, _ := (&icmp.Message{Type: ipv4.ICMPTypeEcho, Body: echo}).Marshal(nil)
			_, _ = socket.WriteTo(packet, &net.IPAddr{IP: address.AsSlice()}) // One that cannot be sent is lost like any other.
		}
	}, probeInterval)
	return nil
}

// round judges the probes so far, and returns where to send the next.
func (p *prober) round() (addresses []netip.Addr) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, t := range p.targets {
		if t.pending++; t.pending > probesLost && t.state != unanswered {
			t.state = unanswered
			p.tell()
		}
		addresses = append(addresses, t.address)
	}
	return addresses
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
				p.tell()
			}
			t.state, t.pending, t.roundTrip = answered, 0, time.Since(p.epoch)-time.Duration(binary.BigEndian.Uint64(echo.Data))
		}
	}
}
