package view

import (
	"context"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/converge"
	"atoll.dev/atoll/internal/liveness"
)

// witness remembers what this View has seen of each member's Lease.
type witness struct {
	mu     sync.Mutex
	pulses map[string]liveness.Pulse
}

// Pulse tells whether a member is heartbeating, as far as this View has seen.
// It reads the Lease when asked, at most a few times a heartbeat: if members
// watched each other's Leases, the leader's load would grow with their square.
func (v *View) Pulse(ctx context.Context, clusterID string, settings v1alpha1.Settings) (liveness.Pulse, error) {
	v.witness.mu.Lock()
	defer v.witness.mu.Unlock()
	pulse := v.witness.pulses[clusterID]
	if time.Since(pulse.Seen) < settings.Heartbeat()/4 {
		return pulse, nil
	}
	lease, err := converge.Get[coordinationv1.Lease](ctx, v.Direct, v.Key(clusterID))
	if err != nil {
		return pulse, err
	}
	if v.witness.pulses == nil {
		v.witness.pulses = map[string]liveness.Pulse{}
	}
	pulse = pulse.Observe(lease, time.Now())
	v.witness.pulses[clusterID] = pulse
	return pulse, nil
}
