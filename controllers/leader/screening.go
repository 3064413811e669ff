package leader

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/converge"
	"atoll.dev/atoll/internal/exports"
	"atoll.dev/atoll/internal/report"
	"atoll.dev/atoll/internal/view"
	"atoll.dev/atoll/internal/wake"
)

func setupScreening(mgr manager.Manager, s *store) error {
	return builder.ControllerManagedBy(mgr).Named("screening").WithOptions(wake.Elected(1)).
		WatchesRawSource(s.Watch(&v1alpha1.ResourceExport{}, &handler.EnqueueRequestForObject{})).
		WatchesRawSource(s.Watch(&v1alpha1.ClusterSet{}, each(s, func(v *view.View, _ *v1alpha1.ClusterSet) (requests []reconcile.Request) {
			for _, export := range v.AllExports() {
				requests = append(requests, wake.Named(export.Name)...)
			}
			return requests
		}), wake.Appears)).
		Complete(s.whileLeading(screen))
}

// screen refuses the malformed ones among the exports that no aggregation looks
// at: shards, and strays under a wrong name. A sound one is never written to.
func screen(ctx context.Context, l leading, req reconcile.Request) (time.Duration, error) {
	export, err := converge.Peek[v1alpha1.ResourceExport](ctx, l, l.Key(req.Name))
	if export == nil || export.Spec.Kind != v1alpha1.KindEndpoints && exports.WellNamed(export) {
		return 0, err
	}
	return 0, report.Refusal(ctx, l.reporter, export, exports.Validate(export))
}
