package registry

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
)

// Two processes have one name for a while when one replaces the other. This file keeps them from undoing each other.

// renewed returns a record's spec after one holder has asked for another.
func renewed(stored, asked v1alpha1.LeasedEndpointSpec, holder string, now time.Time) v1alpha1.LeasedEndpointSpec {
	holders := stored.Holders // One that has lapsed keeps its place, since an outage makes all of them lapse.
	isLiveRival := func(h v1alpha1.LeaseHolder) bool { return h.ID != holder && !hasLapsed(h, now) }
	i := slices.IndexFunc(holders, func(h v1alpha1.LeaseHolder) bool { return h.ID == holder })
	if i < 0 {
		i = len(holders)
		holders = append(holders, v1alpha1.LeaseHolder{ID: holder})
	}
	holders[i].ExpiresAt = asked.ExpiresAt

	spec := asked
	if slices.ContainsFunc(holders[i:], isLiveRival) { // The newest decides.
		spec = stored
	}
	if slices.ContainsFunc(holders, isLiveRival) { // It must last for whichever renews least often.
		spec.TTLSeconds = max(stored.TTLSeconds, asked.TTLSeconds)
		spec.ExpiresAt = later(stored.ExpiresAt, asked.ExpiresAt)
	}
	spec.Holders = holders[max(0, len(holders)-v1alpha1.MaxLeaseHolders):]
	return spec
}

// released returns a record without one holder, or nil if it has no other.
func released(record *v1alpha1.LeasedEndpoint, holder string, now time.Time) *v1alpha1.LeasedEndpoint {
	isCaller := func(h v1alpha1.LeaseHolder) bool { return h.ID == holder }
	// A caller that names no holder, and never registered that way, means the whole record.
	if record == nil || holder == "" && !slices.ContainsFunc(record.Spec.Holders, isCaller) {
		return nil
	}
	record.Spec.Holders = slices.DeleteFunc(record.Spec.Holders, func(h v1alpha1.LeaseHolder) bool {
		return isCaller(h) || hasLapsed(h, now)
	})
	if len(record.Spec.Holders) == 0 {
		return nil
	}
	return record
}

func hasLapsed(h v1alpha1.LeaseHolder, now time.Time) bool { return h.ExpiresAt.Time.Before(now) }

func later(a, b metav1.Time) metav1.Time {
	if a.Before(&b) {
		return b
	}
	return a
}
