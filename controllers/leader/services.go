package leader

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/export/withdrawal"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/kube/report"
	"atoll.dev/atoll/internal/leadercache"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/serviceimport"
)

func setupServices(mgr manager.Manager, s *store) error {
	service := enqueue.OfKind(v1alpha1.KindService)
	return builder.ControllerManagedBy(mgr).Named("services").
		WithOptions(enqueue.ServiceOptions(s.hasImport)).
		WatchesRawSource(s.Watch(&v1alpha1.ResourceExport{}, enqueue.ExportedService, service)).
		WatchesRawSource(s.Watch(&v1alpha1.ResourceImport{}, enqueue.ImportedService, service)).
		WatchesRawSource(s.Watch(&v1alpha1.MemberCluster{}, each(s, servicesOfMember), enqueue.When(admissionChanged))).
		WatchesRawSource(s.Watch(&v1alpha1.ClusterSet{}, each(s, allServices), enqueue.OnCreateOrDelete)).
		Complete(s.whileLeading(reconcileService))
}

func (s *store) hasImport(req reconcile.Request) bool {
	cache := s.Latest()
	return cache != nil && len(cache.Imports(leadercache.OfService(req.NamespacedName))) > 0
}

func servicesOfMember(cache *leadercache.Cache, member *v1alpha1.MemberCluster) []reconcile.Request {
	return enqueue.ServicesOf(cache.Exports(leadercache.OfCluster(member.Name)))
}

func allServices(cache *leadercache.Cache, _ *v1alpha1.ClusterSet) []reconcile.Request {
	return enqueue.ServicesOf(cache.AllExports())
}

// admissionChanged leaves out the change between Ready and Unreachable, so that it costs one write.
func admissionChanged(before, after *v1alpha1.MemberCluster) bool {
	return before.Generation != after.Generation ||
		before.Status.State.Gone() != after.Status.State.Gone() ||
		!before.Status.JoinedAt.Equal(after.Status.JoinedAt) ||
		before.WithoutPodCIDRs() != after.WithoutPodCIDRs() ||
		!equality.Semantic.DeepEqual(before.Refusal(), after.Refusal())
}

// reconcileService merges the exports that exist. It retains none that has
// vanished: members do that, and they have what they derived from it.
func reconcileService(ctx context.Context, l leading, req reconcile.Request) (time.Duration, error) {
	name := names.ServiceImport(req.NamespacedName)
	// It holds the order of the exports, so it must have our last write.
	existing, err := converge.For[v1alpha1.ResourceImport](l.Cluster, nil).Read(ctx, l.Key(name))
	if err != nil {
		return 0, err
	}
	var (
		accepted []*v1alpha1.ResourceExport
		spec     v1alpha1.ResourceImportSpec
		failures error // A refusal that cannot be reported must not hold up the import.
	)
	for _, published := range l.Exports(leadercache.OfService(req.NamespacedName)) {
		if published.Spec.Kind != v1alpha1.KindService || !export.WellNamed(published) {
			continue
		}
		member, err := kube.Peek[v1alpha1.MemberCluster](ctx, l, l.Key(published.Spec.ClusterID))
		if err != nil {
			return 0, err
		}
		listed := existing.Contributor(published.Spec.ClusterID) != nil
		if withdrawal.OnLeader(published, member, listed) != withdrawal.Use {
			continue
		}
		refusal := export.Validate(published)
		if refusal == nil && member != nil {
			refusal = serviceimport.Admit(member, &published.Spec)
		}
		failures = errors.Join(failures, report.Refusal(ctx, l.reporter, published, refusal))
		if refusal == nil {
			accepted = append(accepted, published)
		}
	}

	existing, err = withoutFormerMembers(ctx, l, existing, accepted)
	if err != nil {
		return 0, err
	}
	if len(accepted) > 0 {
		spec = serviceimport.Merge(accepted, existing)
	}
	// Its exporters report an import that cannot be written: they see that they are not in it.
	_, err = l.writeImport(ctx, name, spec)
	return 0, errors.Join(failures, err)
}

// withoutFormerMembers takes from a ResourceImport's order the absent exporters that have left the set.
// One that joins again is a newcomer. imported may be nil.
func withoutFormerMembers(
	ctx context.Context, l leading, imported *v1alpha1.ResourceImport, accepted []*v1alpha1.ResourceExport,
) (*v1alpha1.ResourceImport, error) {
	if imported == nil {
		return nil, nil
	}
	rest := imported.DeepCopy()
	for _, exporter := range imported.Spec.Seen {
		id := exporter.ClusterID
		member, err := kube.Peek[v1alpha1.MemberCluster](ctx, l, l.Key(id))
		if err != nil {
			return nil, err
		}
		isItsExport := func(e *v1alpha1.ResourceExport) bool { return e.Spec.ClusterID == id }
		isItsPlace := func(e v1alpha1.Exporter) bool { return e.ClusterID == id }
		if (member == nil || member.Status.State.Gone()) && !slices.ContainsFunc(accepted, isItsExport) {
			rest.Spec.Seen = slices.DeleteFunc(rest.Spec.Seen, isItsPlace)
		}
	}
	return rest, nil
}
