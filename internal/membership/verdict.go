package membership

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/problem"
)

// NextStatus returns a member's status, given its liveness, and how long that status
// stays valid if the Lease does not change. Zero is for ever.
func NextStatus(
	status v1alpha1.MemberClusterStatus, liveness Liveness, settings v1alpha1.Settings,
) (v1alpha1.MemberClusterStatus, time.Duration) {
	state := verdict(status, liveness, settings)
	if undated := status.Since == nil && state != v1alpha1.MemberPending; undated || state != status.State {
		status.State, status.Since = state, new(metav1.NewTime(liveness.Seen).Rfc3339Copy())
	}
	switch {
	case status.State == v1alpha1.MemberLeft:
		status.JoinedAt = nil
	case status.State == v1alpha1.MemberReady && status.JoinedAt == nil:
		status.JoinedAt = new(metav1.NewMicroTime(liveness.Seen))
	}

	if stale := Stale(liveness.Stale); stale != nil && liveness.Held {
		meta.SetStatusCondition(&status.Conditions, problem.Condition(v1alpha1.ConditionExportsCurrent, stale))
	} else {
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionExportsCurrent)
	}

	switch status.State {
	case v1alpha1.MemberReady:
		return status, liveness.Remaining(settings)
	case v1alpha1.MemberUnreachable:
		return status, max(
			liveness.Remaining(settings),
			min(evictAt(status, settings).Sub(liveness.Seen), settings.Lease()),
		)
	default:
		return status, 0
	}
}

func verdict(status v1alpha1.MemberClusterStatus, liveness Liveness, settings v1alpha1.Settings) v1alpha1.MemberState {
	state := cmp.Or(status.State, v1alpha1.MemberPending)
	joining := state == v1alpha1.MemberPending || state == v1alpha1.MemberLeft
	switch {
	// A Lease that was released before we first read it may be from a backup, and its member back since.
	case liveness.Released && (liveness.wasHeld || joining || liveness.Silent(settings)):
		return v1alpha1.MemberLeft
	case joining && liveness.Held:
		return v1alpha1.MemberReady
	case joining:
		return state
	case !liveness.Silent(settings) && liveness.Renewing:
		return v1alpha1.MemberReady
	case !liveness.Silent(settings):
		return state // We have only just begun to watch, so the stored verdict is kept.
	case state == v1alpha1.MemberReady:
		return v1alpha1.MemberUnreachable
	case status.Since != nil && !liveness.Seen.Before(evictAt(status, settings)):
		return v1alpha1.MemberEvicted
	default:
		return state
	}
}

// Stale is the Problem of a member that has stopped renewing its Lease, or nil if why is "".
func Stale(why string) *problem.Problem {
	if why == "" {
		return nil
	}
	return problem.New(v1alpha1.ReasonStale,
		"the member's exports may be out of date, so it counts as Unreachable after a lease, "+
			"until this is mended: %s", why)
}

// evictAt adds the second that the stored time may have lost to rounding.
func evictAt(status v1alpha1.MemberClusterStatus, settings v1alpha1.Settings) time.Time {
	return status.Since.Add(settings.Eviction() + time.Second)
}
