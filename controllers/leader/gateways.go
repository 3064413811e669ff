package leader

import (
	"context"
	"errors"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/export/withdrawal"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/kube/report"
	"atoll.dev/atoll/internal/leadercache"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/network"
	"atoll.dev/atoll/internal/problem"
)

func setupGateways(mgr manager.Manager, s *store) error {
	clusterInfo := enqueue.OfKind(v1alpha1.KindClusterInfo)
	return builder.ControllerManagedBy(mgr).Named("gateways").WithOptions(enqueue.ElectedOptions(1)).
		WatchesRawSource(s.Watch(&v1alpha1.ResourceExport{}, enqueue.Singleton, clusterInfo)).
		WatchesRawSource(s.Watch(&v1alpha1.ResourceImport{}, enqueue.Singleton, clusterInfo)).
		WatchesRawSource(s.Watch(&v1alpha1.MemberCluster{}, enqueue.Singleton)).
		WatchesRawSource(s.Watch(&v1alpha1.ClusterSet{}, enqueue.Singleton)).
		Complete(s.whileLeading(reconcileGateways))
}

// offer is all that the leader has on one member's gateway. Any part may be nil.
type offer struct {
	member   *v1alpha1.MemberCluster
	export   *v1alpha1.ResourceExport
	imported *v1alpha1.ResourceImport

	// info is what the set should agree on, unless there is a refusal.
	info    *v1alpha1.ClusterInfo
	refusal *problem.Problem
}

// reconcileGateways decides on all members at once, since one's Pod CIDRs can leave another out.
func reconcileGateways(ctx context.Context, l leading, _ reconcile.Request) (_ time.Duration, err error) {
	offers := gatherOffers(l)
	var claims []network.CIDRClaim
	for id, o := range offers {
		o.decide()
		if o.info != nil {
			claims = append(claims, network.CIDRClaim{
				ClusterID: id, JoinedAt: o.joinedAt(), PodCIDRs: o.info.PodCIDRs,
			})
		}
	}
	for id, overlap := range network.Overlaps(claims) {
		offers[id].info, offers[id].refusal = nil, overlap
	}
	// Removals go first, so that no two imports overlap even for a moment.
	for _, removals := range []bool{true, false} {
		for id, o := range offers {
			if (o.info == nil) == removals {
				err = errors.Join(err, o.write(ctx, l, id))
			}
		}
	}
	return 0, err
}

// gatherOffers returns the offers by cluster ID.
func gatherOffers(l leading) map[string]*offer {
	offers := map[string]*offer{}
	of := func(id string) *offer {
		offers[id] = kube.OrNew(offers[id])
		return offers[id]
	}
	for _, member := range l.Members() {
		of(member.Name).member = member
	}
	for _, imported := range l.Imports(leadercache.ClusterInfos) {
		if id := imported.Spec.Clusters[0].ClusterID; imported.Name == names.ClusterInfoImport(id) {
			of(id).imported = imported
		}
	}
	for _, published := range l.Exports(leadercache.ClusterInfos) {
		if export.WellNamed(published) {
			of(published.Spec.ClusterID).export = published
		}
	}
	return offers
}

// decide sets info or refusal. It sets neither if the gateway is dropped.
func (o *offer) decide() {
	switch verdictOn(o.export, o.member, o.imported != nil) {
	case withdrawal.Use:
		o.refusal = export.Validate(o.export)
		if o.refusal == nil {
			o.info = o.export.Spec.ClusterInfo
		}
	case withdrawal.Retain:
		if o.imported != nil {
			o.info = o.imported.Spec.ClusterInfo
		} else if o.member != nil {
			o.refusal = problem.From(o.member.Refusal())
		}
	}
}

// joinedAt ranks a member whose MemberCluster has gone missing first: it is in the set already.
func (o *offer) joinedAt() time.Time {
	return kube.OrNew(kube.OrNew(o.member).Status.JoinedAt).Time
}

func (o *offer) write(ctx context.Context, l leading, id string) error {
	blocked, err := l.writeImport(ctx, names.ClusterInfoImport(id), v1alpha1.ResourceImportSpec{
		Kind:        v1alpha1.KindClusterInfo,
		Clusters:    []v1alpha1.Contributor{{ClusterID: id}},
		ClusterInfo: o.info,
	})
	if o.export != nil {
		err = errors.Join(err, report.Refusal(ctx, l.reporter, o.export, o.refusal))
	}
	// An import that cannot be written is no refusal of the export: peers would drop the gateway.
	if o.member != nil {
		err = errors.Join(err, report.Refusal(ctx, l.reporter, o.member, problem.Join(o.refusal, blocked)))
	}
	return err
}
