package leader

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/converge"
	"atoll.dev/atoll/internal/exports"
	"atoll.dev/atoll/internal/hold"
	"atoll.dev/atoll/internal/merge"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/report"
	"atoll.dev/atoll/internal/view"
	"atoll.dev/atoll/internal/wake"
)

func setupServices(mgr manager.Manager, s *store) error {
	service := wake.OfKind(v1alpha1.KindService)
	return builder.ControllerManagedBy(mgr).Named("services").WithOptions(wake.Elected(wake.ServiceWorkers)).
		WatchesRawSource(s.Watch(&v1alpha1.ResourceExport{}, wake.ExportedService, service)).
		WatchesRawSource(s.Watch(&v1alpha1.ResourceImport{}, wake.ImportedService, service)).
		WatchesRawSource(s.Watch(&v1alpha1.MemberCluster{}, each(s, func(v *view.View, member *v1alpha1.MemberCluster) []reconcile.Request {
			return wake.ServicesOf(v.Exports(view.OfCluster(member.Name)))
		}), wake.When(admissionChanged))).
		WatchesRawSource(s.Watch(&v1alpha1.ClusterSet{}, each(s, func(v *view.View, _ *v1alpha1.ClusterSet) []reconcile.Request {
			return wake.ServicesOf(v.AllExports())
		}), wake.Appears)).
		Complete(s.whileLeading(reconcileService))
}

// admissionChanged leaves out the change between Ready and Unreachable, so that it costs one write.
func admissionChanged(before, after *v1alpha1.MemberCluster) bool {
	return before.Generation != after.Generation || before.Status.State.Gone() != after.Status.State.Gone() ||
		!before.Status.JoinedAt.Equal(after.Status.JoinedAt) || !equality.Semantic.DeepEqual(before.Refusal(), after.Refusal())
}

// reconcileService merges the exports that stand. It holds none that has
// vanished: members do that, and they have what they derived from it.
func reconcileService(ctx context.Context, l leading, req reconcile.Request) (time.Duration, error) {
	key := l.Key(names.ServiceImport(req.NamespacedName))
	standing, err := converge.Peek[v1alpha1.ResourceImport](ctx, l, key)
	if err != nil {
		return 0, err
	}
	var accepted []*v1alpha1.ResourceExport
	for _, export := range l.Exports(view.OfService(req.NamespacedName)) {
		if export.Spec.Kind != v1alpha1.KindService || !exports.WellNamed(export) {
			continue
		}
		member, unknown := converge.Peek[v1alpha1.MemberCluster](ctx, l, l.Key(export.Spec.ClusterID))
		if unknown != nil {
			return 0, unknown
		}
		if judge(export, member, standing.Contributor(export.Spec.ClusterID) != nil) != hold.Use {
			continue
		}
		refusal := exports.Validate(export)
		if refusal == nil && member != nil {
			refusal = merge.Admit(member, req.Namespace)
		}
		if err = errors.Join(err, report.Refusal(ctx, l.reporter, export, refusal)); refusal == nil {
			accepted = append(accepted, export)
		}
	}

	_, failed := imports(l).Converge(ctx, key, func(current *v1alpha1.ResourceImport) *v1alpha1.ResourceImport {
		if len(accepted) == 0 {
			return nil
		}
		wanted := converge.OrNew(current)
		wanted.Spec = merge.Service(accepted)
		return wanted
	})
	// Its exporters report an import that cannot be written: they see that they are not in it.
	_, failed = problem.Split(failed)
	return 0, errors.Join(err, failed)
}
