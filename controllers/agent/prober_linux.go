package agent

import (
	"context"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/event"

	"atoll.dev/atoll/internal/network/datapath"
	"atoll.dev/atoll/internal/network/datapath/echo"
	"atoll.dev/atoll/internal/network/datapath/probes"
	"atoll.dev/atoll/internal/network/election"
)

// prober sends the probes of the plan, and guards their Tracker for concurrent use.
type prober struct {
	// changes has a message when a tunnel or its state may have changed.
	changes chan event.TypedGenericEvent[struct{}]
	// planned has a message when there may be new probes, which go out at once.
	planned chan struct{}
	// reachChanged is called when the election should not wait for the next renewal.
	reachChanged func()

	mu      sync.Mutex
	tracker probes.Tracker
}

func newProber(reachChanged func()) *prober {
	return &prober{
		changes:      make(chan event.TypedGenericEvent[struct{}], 1),
		planned:      make(chan struct{}, 1),
		reachChanged: reachChanged,
	}
}

// signal leaves a message in a channel, unless one is waiting there.
func signal[T any](channel chan T) {
	var message T
	select {
	case channel <- message:
	default:
	}
}

// Start implements manager.Runnable.
func (p *prober) Start(ctx context.Context) error {
	sockets, err := echo.Listen(p)
	if err != nil {
		return fmt.Errorf("cannot send probes, which takes the capabilities NET_RAW and NET_ADMIN: %w", err)
	}
	defer sockets.Close()
	// A Ticker would make up for a stall with two rounds at once.
	timer := time.NewTimer(probes.Tick)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-p.planned:
		case <-timer.C:
			p.update(p.tracker.Tick)
			timer.Reset(probes.Tick)
		}
		sockets.Send(p.due())
	}
}

// Answered implements echo.Listener.
func (p *prober) Answered(key datapath.ProbeKey, roundTrip time.Duration) {
	p.update(func() probes.News { return p.tracker.Answer(key, roundTrip) })
}

// Claimed implements echo.Listener.
func (p *prober) Claimed(key datapath.ProbeKey, term datapath.Term) {
	p.update(func() probes.News { return p.tracker.Claim(key, term) })
}

// update changes the Tracker, and passes on its news.
func (p *prober) update(change func() probes.News) {
	p.mu.Lock()
	defer p.mu.Unlock()
	news := change()
	if news.Tunnels {
		signal(p.changes)
	}
	if news.Reach {
		p.reachChanged()
	}
}

func (p *prober) setTargets(planned []datapath.Probe) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tracker.Set(planned)
	signal(p.planned)
}

func (p *prober) due() []datapath.Probe {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.tracker.Due()
}

func (p *prober) tunnel(clusterID string) probes.History {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.tracker.Tunnel(clusterID)
}

func (p *prober) gateway(clusterID string) netip.AddrPort {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.tracker.Gateway(clusterID)
}

func (p *prober) hasGivenUp(node string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.tracker.Node(node).GivenUp()
}

func (p *prober) roundTrips() map[string]time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.tracker.RoundTrips()
}

func (p *prober) reach() election.Reach {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.tracker.Reach()
}
