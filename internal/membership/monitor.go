package membership

import (
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"

	"atoll.dev/atoll/apis/v1alpha1"
)

// Monitor is all that the leader has seen through one watch, of the members' Leases and of its own.
// Where a silence could be the leader's fault, it gives every member a full lease again.
// It is not safe for concurrent use.
type Monitor struct {
	renewal time.Duration
	own     Liveness
	members map[string]Liveness
	// allSilent is set from when all members fell silent together until one is heard.
	allSilent bool
	// lastGap is when the watch was last known to be broken.
	lastGap time.Time
}

// NewMonitor returns the Monitor of a leader that renews its election Lease every renewal.
func NewMonitor(renewal time.Duration) *Monitor {
	return &Monitor{renewal: renewal, members: map[string]Liveness{}}
}

// ObserveGap takes note of the last moment at which the watch was broken. Like ObserveOwn it comes before each Observe.
func (m *Monitor) ObserveGap(at time.Time) {
	if at.After(m.lastGap) {
		m.lastGap = at
		m.resetSilences(at)
	}
}

// ObserveOwn takes note of the leader's election Lease. It comes before each Observe:
// a watch that has missed a renewal of that Lease may have missed heartbeats too.
func (m *Monitor) ObserveOwn(lease *coordinationv1.Lease, settings v1alpha1.Settings, now time.Time) {
	// A renewal that is merely slow hides no heartbeat, and must not put off every verdict.
	missedAfter := max(m.renewal*7/4, settings.Heartbeat()/2)
	if !m.own.Seen.IsZero() && now.Sub(m.own.silentSince) > missedAfter {
		m.resetSilences(now)
	}
	m.own = m.own.Observe(lease, now)
}

// Observe takes note of a member's Lease, and returns its Liveness. all lists the set's members.
func (m *Monitor) Observe(
	clusterID string, lease *coordinationv1.Lease, all func() []*v1alpha1.MemberCluster,
	settings v1alpha1.Settings, now time.Time,
) Liveness {
	liveness := m.members[clusterID].Observe(lease, now)
	switch heard := liveness.Renewing && !liveness.renewTime.Equal(m.members[clusterID].renewTime); {
	case m.allSilent && heard:
		// The leader can be reached again, and the others need time to find that out.
		m.allSilent = false
		m.resetSilences(now)
	case !m.allSilent && liveness.Silent(settings) && m.silentTogether(clusterID, all(), settings, now):
		m.allSilent = true
		m.resetSilences(now)
		liveness = liveness.ResetSilence(now)
	}
	m.members[clusterID] = liveness
	return liveness
}

// Forget drops what is known of a member that has been removed.
func (m *Monitor) Forget(clusterID string) { delete(m.members, clusterID) }

// silentTogether reports whether a member is one of several that are Ready, and have all missed a heartbeat.
func (m *Monitor) silentTogether(
	clusterID string, all []*v1alpha1.MemberCluster, settings v1alpha1.Settings, now time.Time,
) bool {
	var ready []string
	for _, member := range all {
		if member.Status.State == v1alpha1.MemberReady {
			ready = append(ready, member.Name)
		}
	}
	return len(ready) > 1 && slices.Contains(ready, clusterID) && !slices.ContainsFunc(ready, func(id string) bool {
		liveness, observed := m.members[id]
		return !observed || now.Sub(liveness.silentSince) < settings.Heartbeat()*3/2
	})
}

func (m *Monitor) resetSilences(now time.Time) {
	for id, liveness := range m.members {
		m.members[id] = liveness.ResetSilence(now)
	}
}
