// Package probes decides when an agent sends the probes of its plan, and what their answers mean (history.go).
// It also follows a peer's gateway to another Node (claims.go). It is pure, and imports no client.
package probes

import (
	"net/netip"
	"time"

	"atoll.dev/atoll/internal/network/datapath"
	"atoll.dev/atoll/internal/network/election"
)

// Tracker keeps the histories of one Node's probes. The zero value has none. It is not safe for concurrent use.
type Tracker struct {
	targets []*target
	byKey   map[datapath.ProbeKey]*target
	// tunnels are by cluster ID, and nodes by name.
	tunnels, nodes map[string]*target
	// newest are the peers' newest claims, by cluster ID.
	newest map[string]claim
	now    time.Duration
}

type target struct {
	datapath.Probe
	History
	// since is when it was first planned, and due when it is sent next.
	since, due time.Duration
	// claimed is set for a tunnel. It is the peer's Node that has last said that it is the gateway.
	claimed netip.AddrPort
}

// News says who should hear of a change at once.
type News struct {
	// Tunnels is set if the state of a tunnel has changed, and Reach if that of the gateway or a standby has.
	Tunnels, Reach bool
}

// subject returns what a probe's history is about. A Node's outlasts a change of its role.
func subject(p datapath.Probe) datapath.Probe {
	if p.Kind.IsNode() {
		p.Kind = datapath.ProbeNode
	}
	return p
}

// Set keeps the history of each probe that is still the same. So a peer's new gateway starts with none.
func (t *Tracker) Set(probes []datapath.Probe) {
	before := map[datapath.Probe]*target{}
	for _, old := range t.targets {
		before[subject(old.Probe)] = old
	}
	t.targets, t.byKey = nil, map[datapath.ProbeKey]*target{}
	t.tunnels, t.nodes = map[string]*target{}, map[string]*target{}
	for _, probe := range probes {
		next := before[subject(probe)]
		if next == nil {
			next = &target{since: t.now}
		}
		if next.Kind != probe.Kind && next.quiet <= usual.interval {
			next.quiet, next.due = 0, t.now // At its former pace it was not overdue.
		}
		next.Probe = probe
		t.targets = append(t.targets, next)
		t.byKey[probe.Key()] = next
		if probe.Kind == datapath.ProbeTunnel {
			t.tunnels[probe.Name] = next
		} else if probe.Kind.IsNode() {
			t.nodes[probe.Name] = next
		}
	}
}

// Tick ends a round.
func (t *Tracker) Tick() (news News) {
	t.now += Tick
	for _, each := range t.targets {
		before := each.History
		each.noteTick(paces[each.Kind])
		news.add(each, before)
	}
	return news
}

// Due returns the probes to send now: the new ones, and those whose interval has passed.
func (t *Tracker) Due() (due []datapath.Probe) {
	for _, each := range t.targets {
		if each.due <= t.now {
			each.due = t.now + paces[each.Kind].interval
			due = append(due, each.Probe)
		}
	}
	return due
}

// Answer takes in an answer to a probe.
func (t *Tracker) Answer(key datapath.ProbeKey, roundTrip time.Duration) (news News) {
	if answered := t.byKey[key]; answered != nil {
		before := answered.History
		answered.noteAnswer(roundTrip)
		news.add(answered, before)
	}
	return news
}

func (n *News) add(changed *target, before History) {
	switch changed.Kind {
	case datapath.ProbeTunnel:
		if changed.Lost != before.Lost || changed.Answered != before.Answered || changed.Settled() != before.Settled() {
			n.Tunnels = true
		}
	case datapath.ProbeGateway, datapath.ProbeStandby:
		if changed.answer() != before.answer() {
			n.Reach = true
		}
	default: // The next renewal of the Lease tells of it.
	}
}

// Tunnel returns the history of the tunnel to a peer.
func (t *Tracker) Tunnel(clusterID string) History { return historyOf(t.tunnels[clusterID]) }

// Node returns the history of a Node.
func (t *Tracker) Node(name string) History { return historyOf(t.nodes[name]) }

func historyOf(t *target) History {
	if t == nil {
		return History{}
	}
	return t.History
}

// RoundTrips returns those of the tunnels that are up, by cluster ID.
func (t *Tracker) RoundTrips() map[string]time.Duration {
	trips := map[string]time.Duration{}
	for id, tunnel := range t.tunnels {
		if tunnel.Answered && !tunnel.Lost {
			trips[id] = tunnel.RoundTrip
		}
	}
	return trips
}

// Reach returns what the election needs to know of a candidate.
func (t *Tracker) Reach() election.Reach {
	reach := election.Reach{}
	for _, each := range t.targets {
		switch answer := each.answer(); {
		case answer == election.Steady:
		case each.Kind == datapath.ProbePeer:
			reach[election.PeerTarget(each.Name)] = answer
		case each.Kind.IsNode():
			reach[election.NodeTarget(each.Name)] = answer
		}
	}
	return reach
}
