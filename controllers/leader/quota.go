package leader

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/kube/report"
	"atoll.dev/atoll/internal/problem"
)

// countDelay lets one count cover many changes, since each count goes through all exports.
const countDelay = time.Second

// quotas marks the members that have reached their quota. The admission policy does the refusing.
type quotas struct{ meter *export.Meter }

func setupQuotas(mgr manager.Manager, s *store) error {
	return builder.ControllerManagedBy(mgr).Named("quotas").WithOptions(enqueue.ElectedOptions(1)).
		WatchesRawSource(s.Watch(&v1alpha1.ResourceExport{}, enqueue.After(countDelay))).
		WatchesRawSource(s.Watch(&v1alpha1.MemberCluster{}, enqueue.Singleton)).
		WatchesRawSource(s.Watch(&v1alpha1.ClusterSet{}, enqueue.Singleton, enqueue.OnCreateOrDelete)).
		Complete(s.whileLeading(quotas{meter: &s.meter}.reconcile))
}

func (q quotas) reconcile(ctx context.Context, l leading, _ reconcile.Request) (time.Duration, error) {
	usages := q.meter.Measure(l.AllExports())
	var failures error
	for _, member := range l.Members() {
		err := reportQuota(ctx, l, member, usages[member.Name].Check(member))
		failures = errors.Join(failures, err)
	}
	return 0, failures
}

// reportQuota sets the condition while the quota is reached, and removes it afterwards.
func reportQuota(ctx context.Context, l leading, member *v1alpha1.MemberCluster, reached *problem.Problem) error {
	if reached != nil {
		return report.Conditions(ctx, l.reporter, member, problem.Condition(v1alpha1.ConditionWithinQuota, reached))
	}
	if meta.FindStatusCondition(member.Status.Conditions, v1alpha1.ConditionWithinQuota) == nil {
		return nil // If the cache is behind, its next event brings us back.
	}
	return report.Status(ctx, l.reporter, member, func(stored *v1alpha1.MemberCluster) []metav1.Condition {
		meta.RemoveStatusCondition(stored.Conditions(), v1alpha1.ConditionWithinQuota)
		return nil
	})
}
