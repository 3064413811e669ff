package membership

import (
	"cmp"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"

	"atoll.dev/atoll/apis/v1alpha1"
)

// Liveness is what one observer has seen of one Lease. The zero value has seen nothing.
type Liveness struct {
	// Seen is when the observer last read the Lease.
	Seen time.Time
	// Renewing is set once the observer has seen a heartbeat happen.
	Renewing bool
	// Held and Released tell whether the Lease has a holder. An absent one is neither.
	Held, Released bool
	// Stale is why the member has stopped renewing the Lease, if it has said so.
	Stale string

	wasHeld     bool
	silentSince time.Time
	// These are from the Lease, at its last heartbeat. The duration is in whole seconds.
	renewTime     time.Time
	leaseDuration time.Duration
}

// Observe returns l as it is after a read of lease, which is nil if there is none.
func (l Liveness) Observe(lease *coordinationv1.Lease, now time.Time) Liveness {
	first := l.Seen.IsZero()
	if first {
		l.silentSince = now
	}
	l.Seen = now
	l.Held = lease != nil && LeaseHolder(lease) != ""
	l.Released = lease != nil && !l.Held
	l.Stale = cmp.Or(lease, &coordinationv1.Lease{}).Annotations[v1alpha1.AnnotationStale]
	l.wasHeld = l.wasHeld || l.Held
	if l.Held && lease.Spec.RenewTime != nil && !lease.Spec.RenewTime.Time.Equal(l.renewTime) {
		l.renewTime, l.leaseDuration = lease.Spec.RenewTime.Time, durationOf(lease)
		l.silentSince, l.Renewing = now, !first
	}
	return l
}

// ResetSilence starts the silence anew, for an observer that may have missed something. It is no sign of life.
func (l Liveness) ResetSilence(now time.Time) Liveness {
	if !l.Seen.IsZero() {
		l.Seen, l.silentSince, l.Renewing = now, now, false
	}
	return l
}

// Remaining is how much of its lease the member had left at the last read.
// One that has yet to learn of a shorter leaseDuration is given the one that it knows.
func (l Liveness) Remaining(settings v1alpha1.Settings) time.Duration {
	lease := settings.Lease()
	if l.leaseDuration >= lease+time.Second {
		lease = l.leaseDuration
	}
	return lease - l.Seen.Sub(l.silentSince)
}

// Silent reports whether, at the last read, the Lease had gone unrenewed for a whole lease.
func (l Liveness) Silent(settings v1alpha1.Settings) bool { return l.Remaining(settings) <= 0 }

func durationOf(lease *coordinationv1.Lease) time.Duration {
	return min(time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0))*time.Second, v1alpha1.MaxLeaseDuration)
}

// LeaseHolder returns the UID of the kube-system Namespace of the cluster that holds a Lease, or "".
func LeaseHolder(lease *coordinationv1.Lease) string { return ptr.Deref(lease.Spec.HolderIdentity, "") }
