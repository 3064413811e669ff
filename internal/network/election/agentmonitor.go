package election

import (
	"maps"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
)

const (
	// missedRenewalsLimit is how often another agent must renew its Lease for one that does not to be silent.
	missedRenewalsLimit = 5
	// renewalMinGap is how far apart two renewals must be for both to count. Otherwise one agent could make all
	// others silent, by renewing in a burst.
	renewalMinGap = RenewInterval / 2
	// renewalMaxAge is how long a renewal counts against other agents. Once all agents are gone, the Nodes' own
	// readiness decides.
	renewalMaxAge = 2 * time.Minute
)

// AgentState is what is known of one agent. The zero value is a healthy agent with an unknown key.
type AgentState struct {
	PublicKey string
	Resigned  bool
	// Reach is for ParseReach.
	Reach string
	// Missed counts the renewals that it has missed, up to missedRenewalsLimit.
	Missed int
	// Silent is set at that limit: the agent is taken for dead.
	Silent bool
}

// Late reports whether the agent has missed renewals, and is not silent yet.
func (s AgentState) Late() bool { return s.Missed > 1 && !s.Silent }

// AgentMonitor follows the Leases of one cluster's agents. Its clock is their renewals: an agent is silent only when
// another has renewed several times since it did. So an outage of the API server, or of the monitor's way to it, makes
// no agent silent.
type AgentMonitor struct {
	// agents are by the name of their Lease.
	agents map[string]*agent
	// lastRenewal is that of any agent.
	lastRenewal time.Time
	// graceUntil follows an outage. No renewal before it counts against anyone.
	graceUntil time.Time
}

// NewAgentMonitor returns one that knows of no agent.
func NewAgentMonitor() *AgentMonitor { return &AgentMonitor{agents: map[string]*agent{}} }

type agent struct {
	lease *coordinationv1.Lease
	// due is the time after which the renewals of others count against it.
	due time.Time
	// renewals are when its latest were seen, oldest first.
	renewals []time.Time
	deleted  bool
}

// Observe takes in a version of a Lease, and reports whether the state of any agent changed in more than Missed.
func (m *AgentMonitor) Observe(lease *coordinationv1.Lease, now time.Time) (changed bool) {
	before := m.states(now)
	switch a := m.agents[lease.Name]; {
	case a == nil:
		m.agents[lease.Name] = &agent{lease: lease, due: now.Add(requestedGrace(lease))}
	case a.isRenewedBy(lease):
		m.recordRenewal(a, lease, now)
	default:
		a.lease, a.deleted = lease, false
	}
	maps.DeleteFunc(m.agents, func(name string, a *agent) bool { return a.deleted && m.State(name, now).Silent })
	return !maps.EqualFunc(before, m.states(now), sameButForMissed)
}

func (a *agent) isRenewedBy(lease *coordinationv1.Lease) bool {
	return !a.lease.Spec.RenewTime.Equal(lease.Spec.RenewTime)
}

func (m *AgentMonitor) recordRenewal(a *agent, lease *coordinationv1.Lease, now time.Time) {
	if now.Sub(m.lastRenewal) > leaseDuration/2 {
		m.graceUntil = now.Add(leaseDuration) // After an outage, not all agents come back at the same moment.
	}
	m.lastRenewal = now
	renewals := a.renewals
	if len(renewals) == 0 || now.Sub(renewals[len(renewals)-1]) >= renewalMinGap {
		renewals = append(renewals[max(len(renewals)-missedRenewalsLimit+1, 0):], now)
	}
	*a = agent{lease: lease, due: now.Add(requestedGrace(lease)), renewals: renewals}
}

// ObserveDeletion notes that a Lease was deleted. That may be a mistake, so its agent has the usual time to write it
// again.
func (m *AgentMonitor) ObserveDeletion(name string) {
	if a := m.agents[name]; a != nil {
		a.deleted, a.renewals = true, nil
	}
}

// State returns the state of the agent whose Lease has a name, or would have it.
func (m *AgentMonitor) State(name string, now time.Time) (state AgentState) {
	countAfter := []time.Time{m.graceUntil, now.Add(-renewalMaxAge)}
	if a := m.agents[name]; a != nil {
		state = reportedState(a.lease)
		countAfter = append(countAfter, a.due)
		if a.deleted && now.Sub(a.due) > leaseDuration {
			// The agent is gone for good. With no other left to renew, it would never be found silent.
			state.PublicKey = ""
		}
	}
	state.Missed = m.mostRenewalsAfter(slices.MaxFunc(countAfter, time.Time.Compare))
	state.Silent = state.Missed >= missedRenewalsLimit
	return state
}

// mostRenewalsAfter returns the most renewals that one agent has made after a time.
func (m *AgentMonitor) mostRenewalsAfter(since time.Time) (most int) {
	for _, a := range m.agents {
		if first := slices.IndexFunc(a.renewals, since.Before); first >= 0 {
			most = max(most, len(a.renewals)-first)
		}
	}
	return most
}

// LatestState is State, unless the Leases that were read live show a renewal that the monitor has yet to observe.
func (m *AgentMonitor) LatestState(name string, live []coordinationv1.Lease, now time.Time) AgentState {
	a := m.agents[name]
	for _, lease := range live {
		if lease.Name == name && (a == nil || a.isRenewedBy(&lease)) {
			return reportedState(&lease)
		}
	}
	return m.State(name, now)
}

// states returns every agent's. The empty name stands for a Node that has no Lease.
func (m *AgentMonitor) states(now time.Time) map[string]AgentState {
	all := map[string]AgentState{}
	for _, name := range append(slices.Collect(maps.Keys(m.agents)), "") {
		all[name] = m.State(name, now)
	}
	return all
}

func sameButForMissed(a, b AgentState) bool {
	a.Missed = b.Missed
	return a == b
}
