package link

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/report"
	"atoll.dev/atoll/internal/membership"
	"atoll.dev/atoll/internal/problem"
)

var errNobodyElected = errors.New("no replica of the member's controller can take the election Lease")

// whyStale says why the member's exports may no longer follow its cluster, or returns "".
// lease is the member's, as it was just read.
//
// A failure counts once it has outlasted a heartbeat. Only the elected replica knows of
// any, so it leaves the answer on the Lease, and a standby goes by that.
func (h *heartbeat) whyStale(
	ctx context.Context, set *v1alpha1.ClusterSet, lease *coordinationv1.Lease, settings v1alpha1.Settings,
) string {
	var cause error
	switch {
	case h.isElected():
		cause = cmp.Or(kube.SourceReads.Lasting(settings.Heartbeat()), h.Updates.Lasting(settings.Heartbeat()))
	case kube.NobodyElected(ctx):
		cause = errNobodyElected
	default:
		return lease.Annotations[v1alpha1.AnnotationStale]
	}

	var why string
	if cause != nil {
		why = fmt.Sprintf("%.1000s", cause.Error())
	}
	current := problem.Condition(v1alpha1.ConditionExportsCurrent, membership.Stale(why))
	if err := report.Conditions(ctx, h.Reporter, set, current); err != nil {
		log.FromContext(ctx).V(1).Info("Cannot report on the exports; the next heartbeat will", "cause", err.Error())
	}
	return why
}

func (h *heartbeat) isElected() bool {
	select {
	case <-h.elected:
		return true
	default:
		return false
	}
}
