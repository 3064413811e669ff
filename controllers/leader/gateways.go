package leader

import (
	"context"
	"errors"
	"time"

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

func setupGateways(mgr manager.Manager, s *store) error {
	clusterInfo := wake.OfKind(v1alpha1.KindClusterInfo)
	return builder.ControllerManagedBy(mgr).Named("gateways").WithOptions(wake.Elected(1)).
		WatchesRawSource(s.Watch(&v1alpha1.ResourceExport{}, wake.Always, clusterInfo)).
		WatchesRawSource(s.Watch(&v1alpha1.ResourceImport{}, wake.Always, clusterInfo)).
		WatchesRawSource(s.Watch(&v1alpha1.MemberCluster{}, wake.Always)).
		WatchesRawSource(s.Watch(&v1alpha1.ClusterSet{}, wake.Always)).
		Complete(s.whileLeading(reconcileGateways))
}

// offer is all that the leader has on one member's gateway. Any part may be nil.
type offer struct {
	member   *v1alpha1.MemberCluster
	export   *v1alpha1.ResourceExport
	standing *v1alpha1.ResourceImport

	// info is what the set should agree on, unless there is a refusal.
	info    *v1alpha1.ClusterInfo
	refusal *problem.Problem
}

// reconcileGateways decides on all members at once, since one's Pod CIDRs can leave another out.
func reconcileGateways(ctx context.Context, l leading, _ reconcile.Request) (_ time.Duration, err error) {
	offers := gatherOffers(l)
	var claims []merge.Claim
	for id, o := range offers {
		if o.decide(); o.info != nil {
			claims = append(claims, merge.Claim{ClusterID: id, JoinedAt: o.joinedAt(), PodCIDRs: o.info.PodCIDRs})
		}
	}
	for id, overlap := range merge.Overlaps(claims) {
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
		offers[id] = converge.OrNew(offers[id])
		return offers[id]
	}
	for _, member := range l.Members() {
		of(member.Name).member = member
	}
	for _, standing := range l.Imports(view.Gateways) {
		if id := standing.Spec.Clusters[0].ClusterID; standing.Name == names.ClusterInfoImport(id) {
			of(id).standing = standing
		}
	}
	for _, export := range l.Exports(view.Gateways) {
		if exports.WellNamed(export) {
			of(export.Spec.ClusterID).export = export
		}
	}
	return offers
}

func (o *offer) decide() {
	switch judge(o.export, o.member, o.standing != nil) {
	case hold.Use:
		if o.refusal = exports.Validate(o.export); o.refusal == nil {
			o.info = o.export.Spec.ClusterInfo
		}
	case hold.Keep:
		if o.standing != nil {
			o.info = o.standing.Spec.ClusterInfo
		} else if o.member != nil {
			o.refusal = problem.From(o.member.Refusal())
		}
	case hold.Drop:
	}
}

// joinedAt ranks a member whose MemberCluster has gone missing first: it is in the set already.
func (o *offer) joinedAt() time.Time {
	if o.member == nil || o.member.Status.JoinedAt == nil {
		return time.Time{}
	}
	return o.member.Status.JoinedAt.Time
}

func (o *offer) write(ctx context.Context, l leading, id string) error {
	_, err := imports(l).Converge(ctx, l.Key(names.ClusterInfoImport(id)), func(current *v1alpha1.ResourceImport) *v1alpha1.ResourceImport {
		if o.info == nil {
			return nil
		}
		wanted := converge.OrNew(current)
		wanted.Spec = v1alpha1.ResourceImportSpec{
			Kind: v1alpha1.KindClusterInfo, Clusters: []v1alpha1.Contributor{{ClusterID: id}}, ClusterInfo: o.info.DeepCopy(),
		}
		return wanted
	})
	blocked, err := problem.Split(err)
	if o.export != nil {
		err = errors.Join(err, report.Refusal(ctx, l.reporter, o.export, o.refusal))
	}
	// An import that cannot be written is no refusal of the export: peers would drop the gateway.
	if o.member != nil {
		err = errors.Join(err, report.Refusal(ctx, l.reporter, o.member, problem.Join(o.refusal, blocked)))
	}
	return err
}
