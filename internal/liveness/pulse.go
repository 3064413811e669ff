// Package liveness decides whether a member is alive, from its Lease. It is pure.
//
// The times inside a Lease come from the member's clock and are never compared
// with ours: silence is how long the observer has seen the Lease stand still.
// So skew does not matter, and an observer that has just started blames nobody.
package liveness

import (
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"

	"atoll.dev/atoll/apis/v1alpha1"
)

// Pulse is what one observer has seen of one Lease. The zero value has seen nothing.
type Pulse struct {
	// Seen is when the observer last looked.
	Seen time.Time
	// Beating is set once the observer has seen a heartbeat happen.
	Beating bool
	// Held and Released tell whether the Lease has a holder. An absent one is neither.
	Held, Released bool

	wasHeld bool
	renewed time.Time     // the Lease's renewTime
	since   time.Time     // when silence began
	pace    time.Duration // the leaseDuration that the member last heartbeat by, in whole seconds
}

// Observe returns p after a look at lease, which is nil if there is none.
func (p Pulse) Observe(lease *coordinationv1.Lease, now time.Time) Pulse {
	first := p.Seen.IsZero()
	if first {
		p.since = now
	}
	p.Seen = now
	p.Held = lease != nil && Holder(lease) != ""
	p.Released, p.wasHeld = lease != nil && !p.Held, p.wasHeld || p.Held
	if p.Held && lease.Spec.RenewTime != nil && !lease.Spec.RenewTime.Time.Equal(p.renewed) {
		p.renewed, p.since, p.Beating = lease.Spec.RenewTime.Time, now, !first
		p.pace = min(time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0))*time.Second, v1alpha1.MaxLeaseDuration)
	}
	return p
}

// Forgive starts the silence anew, for an observer that may have missed something. It is no sign of life.
func (p Pulse) Forgive(now time.Time) Pulse {
	if !p.Seen.IsZero() {
		p.Seen, p.since, p.Beating = now, now, false
	}
	return p
}

// Remaining is how much of its lease the member had left at the last look. One
// that has yet to learn of a shorter leaseDuration is judged by the one that it knows.
func (p Pulse) Remaining(settings v1alpha1.Settings) time.Duration {
	lease := settings.Lease()
	if p.pace >= lease+time.Second {
		lease = p.pace
	}
	return lease - p.Seen.Sub(p.since)
}

// Silent reports whether the Lease had stood still for a lease at the last look.
func (p Pulse) Silent(settings v1alpha1.Settings) bool { return p.Remaining(settings) <= 0 }

// Holder returns the UID of the kube-system Namespace of the cluster that holds a Lease, or "".
func Holder(lease *coordinationv1.Lease) string { return ptr.Deref(lease.Spec.HolderIdentity, "") }
