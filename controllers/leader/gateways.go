package leader

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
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
	id       string
	member   *v1alpha1.MemberCluster
	export   *v1alpha1.ResourceExport
	imported *v1alpha1.ResourceImport
}

// answer is what the leader makes of an offer.
type answer struct {
	grant v1alpha1.Grant
	// info is what the set agrees on. It is nil if the gateway is dropped or refused.
	info *v1alpha1.ClusterInfo
	// refusal is of the whole export. The others are of a part, in an export that is accepted without that.
	refusal, refusedCIDRs, refusedGateway *problem.Problem
}

// reconcileGateways decides on all members at once, since what one holds is refused to the others.
func reconcileGateways(ctx context.Context, l leading, _ reconcile.Request) (time.Duration, error) {
	offers, err := gatherOffers(ctx, l)
	if err != nil {
		return 0, err
	}
	var claims []network.Claim
	for _, o := range offers {
		claims = append(claims, o.claim())
	}
	decisions := network.Grant(claims, l.set.Spec.Tunnel.OrDefaults().Port)

	var failures error // One member's must not hold up the others.
	for _, o := range offers {
		failures = errors.Join(failures, o.write(ctx, l, o.answer(decisions[o.id])))
	}
	return 0, failures
}

// gatherOffers returns the offers in the order in which their members joined.
func gatherOffers(ctx context.Context, l leading) ([]offer, error) {
	ids := sets.KeySet(l.Grants())
	for _, member := range l.Members() {
		ids.Insert(member.Name)
	}
	exports := map[string]*v1alpha1.ResourceExport{}
	for _, published := range l.Exports(leadercache.ClusterInfos) {
		if export.WellNamed(published) {
			ids.Insert(published.Spec.ClusterID)
			exports[published.Spec.ClusterID] = published
		}
	}

	var offers []offer
	for _, id := range l.BySeniority(ids.UnsortedList()) {
		// These reads see our own last writes. From the bare cache, a range that was just granted could look free.
		member, err := converge.For[v1alpha1.MemberCluster](l.Cluster, nil).Read(ctx, l.Key(id))
		if err != nil {
			return nil, err
		}
		importKey := l.Key(names.ClusterInfoImport(id))
		imported, err := converge.For[v1alpha1.ResourceImport](l.Cluster, nil).Read(ctx, importKey)
		if err != nil {
			return nil, err
		}
		offers = append(offers, offer{id: id, member: member, export: exports[id], imported: imported})
	}
	return offers, nil
}

func (o offer) verdict() withdrawal.Verdict {
	return withdrawal.OnLeader(o.export, o.member, o.imported != nil)
}

// claim asks for what is held, unless there is an export to use. So a grant outlasts a gateway that is withdrawn.
func (o offer) claim() network.Claim {
	member := kube.OrNew(o.member)
	claim := network.Claim{
		ClusterID: o.id,
		Held:      leadercache.GrantOf(o.member, o.imported),
		Allowed:   member.Spec.AllowedPodCIDRs,
		Gone:      member.Status.State.Gone(),
	}
	// The two are written one after the other, and a range is held while either has it.
	claim.Held.PodCIDRs = slices.Concat(claim.Held.PodCIDRs, leadercache.GrantOf(nil, o.imported).PodCIDRs)
	if o.verdict() == withdrawal.Use && export.Validate(o.export) == nil {
		info := o.export.Spec.ClusterInfo
		claim.Version, claim.Whole = o.export.ResourceVersion, info.Proxy != nil
		if len(info.Gateways) > 0 {
			claim.Gateway = &info.Gateways[0]
		}
		if claim.Gateway != nil || info.Network != "" { // The Proxy path needs no range.
			claim.PodCIDRs = info.PodCIDRs
		}
	}
	return claim
}

func (o offer) answer(decision network.Decision) answer {
	a := answer{grant: decision.Grant}
	var offered *v1alpha1.ClusterInfo
	switch o.verdict() {
	case withdrawal.Drop:
		return a
	case withdrawal.Use:
		offered = o.export.Spec.ClusterInfo
		a.refusal = export.Validate(o.export)
	case withdrawal.Retain:
		// The claim is not known, so what was said of it stands.
		member := kube.OrNew(o.member)
		offered = o.imported.Info()
		a.refusedCIDRs, a.refusedGateway = problem.From(member.RefusedCIDRs()), problem.From(member.RefusedGateway())
		if offered == nil {
			a.refusal = problem.From(member.Refusal())
		}
	}

	hasProxy := kube.OrNew(offered).Proxy != nil
	switch refused := decision.RefusedCIDRs; {
	case decision.LeftOut() && !hasProxy:
		leftOut := problem.New(refused.Reason,
			"%s is left out, since %s, or offer the Proxy path", o.id, refused.Message)
		return answer{grant: decision.Grant, refusal: leftOut}
	case decision.LeftOut():
		a.refusedCIDRs = problem.New(refused.Reason,
			"%s has only the Proxy path, since %s, or leave only Proxy in its spec.paths", o.id, refused.Message)
	case refused != nil:
		a.refusedCIDRs = problem.New(refused.Reason, "%s is granted only %s, since %s",
			o.id, problem.Few(a.grant.PodCIDRs, ", "), refused.Message)
	}
	if hasProxy {
		a.refusedGateway = cmp.Or(decision.RefusedGateway, a.refusedGateway)
	} else {
		a.refusal = cmp.Or(a.refusal, decision.RefusedGateway)
	}
	if a.refusal == nil && offered != nil {
		a.info = a.accepted(offered)
	}
	return a
}

// accepted returns as much of a ClusterInfo as is granted.
func (a answer) accepted(offered *v1alpha1.ClusterInfo) *v1alpha1.ClusterInfo {
	info := offered.DeepCopy()
	info.PodCIDRs = a.grant.PodCIDRs
	info.UnreachedNodes = nil // Peers read those from the export, as they do the standbys.
	info.Gateways = info.Gateways[:min(len(info.Gateways), 1)]
	if info.Proxy != nil && (a.refusedGateway != nil || len(info.PodCIDRs) == 0) {
		info.Gateways = nil
	}
	return info
}

func (a answer) importOf(clusterID string) v1alpha1.ResourceImportSpec {
	spec := v1alpha1.ResourceImportSpec{
		Kind:     v1alpha1.KindClusterInfo,
		Clusters: []v1alpha1.Contributor{{ClusterID: clusterID}},
	}
	if len(kube.OrNew(a.info).Gateways) > 0 {
		spec.ClusterInfo = a.info
	} else {
		spec.WithoutGateway = a.info
	}
	return spec
}

func (o offer) write(ctx context.Context, l leading, a answer) error {
	blocked, err := l.writeImport(ctx, names.ClusterInfoImport(o.id), a.importOf(o.id))
	if o.export != nil {
		err = errors.Join(err, report.Refusal(ctx, l.reporter, o.export, a.refusal))
	}
	if o.member == nil {
		return err
	}

	var conditions []metav1.Condition
	// An import that cannot be written is no refusal of the export: peers would drop the gateway.
	if refusal := cmp.Or(a.refusal, blocked); refusal != nil {
		conditions = append(conditions, problem.Condition(v1alpha1.ConditionAccepted, refusal))
	}
	if a.refusedCIDRs != nil {
		conditions = append(conditions, problem.Condition(v1alpha1.ConditionPodCIDRsGranted, a.refusedCIDRs))
	}
	if a.refusedGateway != nil {
		conditions = append(conditions, problem.Condition(v1alpha1.ConditionGatewayGranted, a.refusedGateway))
	}
	record := func(stored *v1alpha1.MemberCluster) []metav1.Condition {
		stored.Status.Grant = a.grant
		report.Retire(stored.Conditions(), conditions,
			v1alpha1.ConditionAccepted, v1alpha1.ConditionPodCIDRsGranted, v1alpha1.ConditionGatewayGranted)
		return report.Set(stored.Conditions(), o.member.Generation, conditions...)
	}
	return errors.Join(err, report.Status(ctx, l.reporter, o.member, record))
}
