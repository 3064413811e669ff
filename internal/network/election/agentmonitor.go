package election

import (
	"maps"
	"regexp"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"

	"atoll.dev/atoll/apis/v1alpha1"
)

// AgentState is what is known of one agent. The zero value holds nothing against it.
type AgentState struct {
	PublicKey string
	Resigned  bool
	// Silent is set once it has missed so many beats that it is taken for dead.
	Silent bool
	// Missed counts them, up to that limit.
	Missed int
}

// AgentMonitor judges the agents of one cluster. Its clock is their beats: one is silent
// only when another has been heard several times since it was. So an outage of the
// API server, or of the judge's way to it, blames nobody. The zero value is ready.
type AgentMonitor struct {
	// agents are by the name of their Lease.
	agents map[string]*agent
	// heard is the last beat of any. Nobody is blamed for a time before forgiven.
	heard, forgiven time.Time
}

type agent struct {
	lease *coordinationv1.Lease
	// due is the time after which others' beats count against it.
	due time.Time
	// beats are when its latest were seen, oldest first.
	beats []time.Time
	gone  bool
}

// Observe takes in a version of a Lease, and reports whether any verdict changed.
func (w *AgentMonitor) Observe(lease *coordinationv1.Lease, now time.Time) (news bool) {
	before := w.verdicts(now)
	a := w.agents[lease.Name]
	switch {
	case a == nil:
		if a = (&agent{due: now.Add(pause(lease))}); w.agents == nil {
			w.agents = map[string]*agent{}
		}
		w.agents[lease.Name] = a
	case !a.lease.Spec.RenewTime.Equal(lease.Spec.RenewTime):
		if now.Sub(w.heard) > term/2 {
			w.forgiven = now.Add(term) // After an outage, not all come back at the same moment.
		}
		w.heard, a.due = now, now.Add(pause(lease))
		a.beats = append(a.beats[max(len(a.beats)-missedRenewalsLimit+1, 0):], now)
	}
	a.lease, a.gone = lease, false
	maps.DeleteFunc(w.agents, func(name string, a *agent) bool { return a.gone && w.State(name, now).Silent })
	return !maps.Equal(before, w.verdicts(now))
}

// Forget notes that a Lease was deleted. That may be a slip, so its agent has the usual time to write it again.
func (w *AgentMonitor) Forget(name string) {
	if a := w.agents[name]; a != nil {
		a.gone, a.beats = true, nil
	}
}

var validKey = regexp.MustCompile(`^[A-Za-z0-9+/]{43}=$`)

// State returns the verdict on the agent whose Lease has a name, or would have it.
func (w *AgentMonitor) State(name string, now time.Time) (word AgentState) {
	since := slices.MaxFunc([]time.Time{w.forgiven, now.Add(-memory)}, time.Time.Compare)
	if a := w.agents[name]; a != nil {
		if word = said(a.lease); a.due.After(since) {
			since = a.due
		}
		if a.gone && now.Sub(a.due) > term {
			word.PublicKey = "" // It was no slip, and with no witness left the agent is never found silent.
		}
	}
	for _, other := range w.agents {
		if first := slices.IndexFunc(other.beats, func(beat time.Time) bool { return beat.After(since) }); first >= 0 {
			word.Missed = max(word.Missed, len(other.beats)-first)
		}
	}
	word.Silent = word.Missed >= missedRenewalsLimit
	return word
}

// Confirmed is Word, but for an agent that has a beat among live which the Watch has yet to see.
func (w *AgentMonitor) Confirmed(name string, live []coordinationv1.Lease, now time.Time) AgentState {
	i, a := slices.IndexFunc(live, func(lease coordinationv1.Lease) bool { return lease.Name == name }), w.agents[name]
	if i >= 0 && (a == nil || !a.lease.Spec.RenewTime.Equal(live[i].Spec.RenewTime)) {
		return said(&live[i])
	}
	return w.State(name, now)
}

func said(lease *coordinationv1.Lease) AgentState {
	return AgentState{PublicKey: validKey.FindString(lease.Annotations[v1alpha1.AnnotationPublicKey]), Resigned: lease.Spec.HolderIdentity == nil}
}

// verdicts has, under the empty name, that on a Node with no Lease.
func (w *AgentMonitor) verdicts(now time.Time) map[string]AgentState {
	all := map[string]AgentState{}
	for _, name := range append(slices.Collect(maps.Keys(w.agents)), "") {
		word := w.State(name, now)
		word.Missed = 0
		all[name] = word
	}
	return all
}
