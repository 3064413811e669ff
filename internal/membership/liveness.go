package membership

import (
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"

	"atoll.dev/atoll/apis/v1alpha1"
)

// Liveness is what one observer has seen of one Lease. The zero value has seen nothing.
type Liveness struct {
	// Seen is when the observer last looked.
	Seen time.Time
	// Renewing is set once the observer has seen a heartbeat happen.
	Renewing bool
	// Held and Released tell whether the Lease has a holder. An absent one is neither.
	Held, Released bool

	wasHeld bool
	renewed time.Time     // the Lease's renewTime
	since   time.Time     // when silence began
	pace    time.Duration // the leaseDuration that the member last heartbeat by, in whole seconds
}

// Observe returns p after a look at lease, which is nil if there is none.
func (p Liveness) Observe(lease *coordinationv1.Lease, now time.Time) Liveness {
	first := p.Seen.IsZero()
	if first {
		p.since = now
	}
	p.Seen = now
	p.Held = lease != nil && LeaseHolder(lease) != ""
	p.Released, p.wasHeld = lease != nil && !p.Held, p.wasHeld || p.Held
	if p.Held && lease.Spec.RenewTime != nil && !lease.Spec.RenewTime.Time.Equal(p.renewed) {
		p.renewed, p.since, p.Renewing = lease.Spec.RenewTime.Time, now, !first
		p.pace = min(time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0))*time.Second, v1alpha1.MaxLeaseDuration)
	}
	return p
}

// ResetSilence starts the silence anew, for an observer that may have missed something. It is no sign of life.
func (p Liveness) ResetSilence(now time.Time) Liveness {
	if !p.Seen.IsZero() {
		p.Seen, p.since, p.Renewing = now, now, false
	}
	return p
}

// Remaining is how much of its lease the member had left at the last look. One
// that has yet to learn of a shorter leaseDuration is judged by the one that it knows.
func (p Liveness) Remaining(settings v1alpha1.Settings) time.Duration {
	lease := settings.Lease()
	if p.pace >= lease+time.Second {
		lease = p.pace
	}
	return lease - p.Seen.Sub(p.since)
}

// Silent reports whether the Lease had stood still for a lease at the last look.
func (p Liveness) Silent(settings v1alpha1.Settings) bool { return p.Remaining(settings) <= 0 }

// LeaseHolder returns the UID of the kube-system Namespace of the cluster that holds a Lease, or "".
func LeaseHolder(lease *coordinationv1.Lease) string { return ptr.Deref(lease.Spec.HolderIdentity, "") }
