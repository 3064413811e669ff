package membership

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
)

// NextStatus returns a member's status in the light of its pulse, and how long that
// holds if the Lease does not change. Zero is for good.
func NextStatus(status v1alpha1.MemberClusterStatus, pulse Liveness, settings v1alpha1.Settings) (v1alpha1.MemberClusterStatus, time.Duration) {
	now := pulse.Seen
	if state := verdict(status, pulse, settings); state != status.State || status.Since == nil && state != v1alpha1.MemberPending {
		status.State, status.Since = state, new(metav1.NewTime(now).Rfc3339Copy())
	}
	switch {
	case status.State == v1alpha1.MemberLeft:
		status.JoinedAt = nil
	case status.State == v1alpha1.MemberReady && status.JoinedAt == nil:
		status.JoinedAt = new(metav1.NewMicroTime(now))
	}

	untilSilent := pulse.Remaining(settings)
	switch status.State {
	case v1alpha1.MemberReady:
		return status, untilSilent
	case v1alpha1.MemberUnreachable:
		return status, max(untilSilent, min(evictAt(status, settings).Sub(now), settings.Lease()))
	default:
		return status, 0
	}
}

func verdict(status v1alpha1.MemberClusterStatus, pulse Liveness, settings v1alpha1.Settings) v1alpha1.MemberState {
	state := cmp.Or(status.State, v1alpha1.MemberPending)
	joining := state == v1alpha1.MemberPending || state == v1alpha1.MemberLeft
	switch {
	// A Lease that was released before we looked may be from a backup, and its member back since.
	case pulse.Released && (pulse.wasHeld || joining || pulse.Silent(settings)):
		return v1alpha1.MemberLeft
	case joining && pulse.Held:
		return v1alpha1.MemberReady
	case joining:
		return state
	case !pulse.Silent(settings):
		if pulse.Renewing {
			return v1alpha1.MemberReady
		}
		return state // We have only just begun to look: the stored verdict stands.
	case state == v1alpha1.MemberReady:
		return v1alpha1.MemberUnreachable
	case status.Since != nil && !pulse.Seen.Before(evictAt(status, settings)):
		return v1alpha1.MemberEvicted
	default:
		return state
	}
}

// evictAt adds the second that the stored time may have lost to rounding.
func evictAt(status v1alpha1.MemberClusterStatus, settings v1alpha1.Settings) time.Time {
	return status.Since.Add(settings.Eviction() + time.Second)
}
