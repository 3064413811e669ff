package membership

import (
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"

	"atoll.dev/atoll/apis/v1alpha1"
)

// Monitor is all that the leader's judge has seen through one watch, of the
// members' Leases and of its own. Where the fault could be the judge's, it gives
// every member a full lease again. It is not safe for concurrent use.
type Monitor struct {
	// Renewal is the time between two renewals of the judge's own election Lease.
	Renewal time.Duration

	own    Liveness
	pulses map[string]Liveness
	// suspicious is set from when all members fell silent together until one is heard.
	suspicious bool
}

// SeeOwn takes a look at the judge's election Lease. It comes before each See.
func (p *Monitor) SeeOwn(lease *coordinationv1.Lease, settings v1alpha1.Settings, now time.Time) {
	// A renewal that is merely slow hides no heartbeat, and must not put off every verdict.
	if missed := max(p.Renewal*7/4, settings.Heartbeat()/2); !p.own.Seen.IsZero() && now.Sub(p.own.since) > missed {
		p.forgive(now)
	}
	p.own = p.own.Observe(lease, now)
}

// See takes a look at a member's Lease, and returns its Pulse. ready returns the IDs of the Ready members.
func (p *Monitor) See(clusterID string, lease *coordinationv1.Lease, ready func() []string, settings v1alpha1.Settings, now time.Time) Liveness {
	if p.pulses == nil {
		p.pulses = map[string]Liveness{}
	}
	before := p.pulses[clusterID]
	pulse := before.Observe(lease, now)
	switch beat := pulse.Renewing && !pulse.renewed.Equal(before.renewed); {
	case beat && p.suspicious:
		// The way to us is open again, and the others need time to find that out.
		p.suspicious = false
		p.forgive(now)
	case pulse.Silent(settings) && !p.suspicious && p.allMissedABeat(clusterID, ready(), settings, now):
		p.suspicious = true
		p.forgive(now)
		pulse = pulse.ResetSilence(now)
	}
	p.pulses[clusterID] = pulse
	return pulse
}

// Forget is for a member that is no more.
func (p *Monitor) Forget(clusterID string) { delete(p.pulses, clusterID) }

// allMissedABeat reports whether accused is one of several Ready members that have all missed a beat.
func (p *Monitor) allMissedABeat(accused string, ready []string, settings v1alpha1.Settings, now time.Time) bool {
	for _, id := range ready {
		if pulse, ok := p.pulses[id]; !ok || now.Sub(pulse.since) < settings.Heartbeat()*3/2 {
			return false
		}
	}
	return len(ready) > 1 && slices.Contains(ready, accused)
}

func (p *Monitor) forgive(now time.Time) {
	for id, pulse := range p.pulses {
		p.pulses[id] = pulse.ResetSilence(now)
	}
}
