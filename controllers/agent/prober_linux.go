package agent

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"atoll.dev/atoll/internal/network/datapath"
	"atoll.dev/atoll/internal/network/datapath/echo"
	"atoll.dev/atoll/internal/network/election"
)

// prober sends the probes of the plan, and keeps their histories.
type prober struct {
	// changes has a message when a tunnel or its state may have changed.
	changes chan event.TypedGenericEvent[struct{}]

	mu sync.Mutex
	// targets are by what an answer tells of its probe.
	targets map[echo.Key]*target
	// named are the same, by what they are about.
	named map[subject]*target
}

type target struct {
	datapath.Probe
	history
}

type subject struct {
	kind datapath.ProbeKind
	name string
}

func newProber() *prober { return &prober{changes: make(chan event.TypedGenericEvent[struct{}], 1)} }

func (p *prober) notify() {
	select {
	case p.changes <- event.TypedGenericEvent[struct{}]{}:
	default:
	}
}

// setTargets keeps the history of each probe that is still the same. So a peer's new gateway starts with none.
func (p *prober) setTargets(probes []datapath.Probe) {
	p.mu.Lock()
	defer p.mu.Unlock()
	before := p.named
	p.targets, p.named = map[echo.Key]*target{}, map[subject]*target{}
	for _, probe := range probes {
		about := subject{probe.Kind, probe.Name}
		t := before[about]
		if t == nil || t.Probe != probe {
			t = &target{Probe: probe}
		}
		p.named[about], p.targets[echo.KeyOf(probe)] = t, t
	}
}

func (p *prober) historyOf(about subject) history {
	p.mu.Lock()
	defer p.mu.Unlock()
	if t := p.named[about]; t != nil {
		return t.history
	}
	return history{}
}

func (p *prober) tunnel(id string) history { return p.historyOf(subject{datapath.ProbeTunnel, id}) }

func (p *prober) hasGivenUp(node string) bool {
	return p.historyOf(subject{datapath.ProbeNode, node}).missed > giveUpAfter
}

func (p *prober) roundTrips() map[string]time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	trips := map[string]time.Duration{}
	for _, t := range p.named {
		if t.Kind == datapath.ProbeTunnel && t.answers > 0 && t.missed <= tunnelDownAfter {
			trips[t.Name] = t.roundTrip
		}
	}
	return trips
}

func (p *prober) reach() election.Reach {
	p.mu.Lock()
	defer p.mu.Unlock()
	reach := election.Reach{}
	for _, t := range p.named {
		switch answer := t.answer(); {
		case answer == election.Steady:
		case t.Kind == datapath.ProbePeer:
			reach[election.PeerTarget(t.Name)] = answer
		case t.Kind == datapath.ProbeNode:
			reach[election.NodeTarget(t.Name)] = answer
		}
	}
	return reach
}

// Start implements manager.Runnable.
func (p *prober) Start(ctx context.Context) error {
	sockets, err := echo.Listen(p.receive)
	if err != nil {
		return fmt.Errorf("cannot send probes, which takes the capabilities NET_RAW and NET_ADMIN: %w", err)
	}
	defer sockets.Close()
	wait.UntilWithContext(ctx, func(context.Context) { sockets.Send(p.nextRound()) }, probeInterval)
	return nil
}

// nextRound counts one more probe for each target, and returns them.
func (p *prober) nextRound() (probes []datapath.Probe) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, t := range p.named {
		t.noteProbe()
		if t.Kind == datapath.ProbeTunnel && t.missed == tunnelDownAfter+1 {
			p.notify()
		}
		probes = append(probes, t.Probe)
	}
	return probes
}

func (p *prober) receive(key echo.Key, roundTrip time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	t := p.targets[key]
	if t == nil {
		return
	}
	if t.Kind == datapath.ProbeTunnel && (t.answers < firstUpAfter || t.missed > tunnelDownAfter) {
		p.notify()
	}
	t.noteAnswer()
	t.roundTrip = roundTrip
}
