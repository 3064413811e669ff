package leader

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/kube/report"
	"atoll.dev/atoll/internal/leadercache"
)

func setupScreening(mgr manager.Manager, s *store) error {
	return builder.ControllerManagedBy(mgr).Named("screening").WithOptions(enqueue.ElectedOptions(1)).
		WatchesRawSource(s.Watch(&v1alpha1.ResourceExport{}, &handler.EnqueueRequestForObject{})).
		WatchesRawSource(s.Watch(&v1alpha1.ClusterSet{}, each(s, allExports), enqueue.OnCreateOrDelete)).
		Complete(s.whileLeading(screen))
}

func allExports(cache *leadercache.Cache, _ *v1alpha1.ClusterSet) []reconcile.Request {
	return byName(cache.AllExports())
}

// screen refuses the malformed ones among the exports that go into no ResourceImport:
// shards, and any export under a wrong name. A valid one is never written to.
func screen(ctx context.Context, l leading, req reconcile.Request) (time.Duration, error) {
	published, err := kube.Peek[v1alpha1.ResourceExport](ctx, l, l.Key(req.Name))
	if published == nil || (published.Spec.Kind != v1alpha1.KindEndpoints && export.WellNamed(published)) {
		return 0, err
	}
	return 0, report.Refusal(ctx, l.reporter, published, export.Validate(published))
}
