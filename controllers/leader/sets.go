package leader

import (
	"context"
	"errors"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/kube/report"
	"atoll.dev/atoll/internal/membership/clusterset"
	"atoll.dev/atoll/internal/problem"
)

func setupSets(mgr manager.Manager, s *store) error {
	return builder.ControllerManagedBy(mgr).Named("clusterset").WithOptions(enqueue.ElectedOptions(1)).
		WatchesRawSource(s.Watch(&v1alpha1.ClusterSet{}, enqueue.Singleton)).
		Complete(s.whileLeading(reconcileSets))
}

// reconcileSets tells each ClusterSet whether it is the one that is served.
func reconcileSets(ctx context.Context, l leading, _ reconcile.Request) (time.Duration, error) {
	sets, err := clusterset.List(ctx, l, l.Namespace)
	for i := range sets {
		var duplicate *problem.Problem
		if sets[i].UID != l.set.UID {
			duplicate = clusterset.Duplicate(l.set)
		}
		ready := problem.Condition(v1alpha1.ConditionReady, duplicate)
		err = errors.Join(err, report.Conditions(ctx, l.reporter, &sets[i], ready))
	}
	return 0, err
}
