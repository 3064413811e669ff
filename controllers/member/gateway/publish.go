package gateway

import (
	"context"
	"slices"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/member/link"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/export/withdrawal"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/kube/report"
	"atoll.dev/atoll/internal/membership/clusterset"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/network"
	"atoll.dev/atoll/internal/network/election"
	"atoll.dev/atoll/internal/problem"
)

// publisher keeps the member's ClusterInfo export.
type publisher struct {
	*link.Link
	// hasServiceCIDRs tells whether the cluster serves that API, as from Kubernetes 1.33.
	hasServiceCIDRs bool
}

func setupPublisher(mgr manager.Manager, l *link.Link) error {
	b := watching(mgr, l, "gateway-export").
		WatchesRawSource(l.Watch(&v1alpha1.ResourceExport{}, enqueue.Singleton, enqueue.OfKind(v1alpha1.KindClusterInfo))).
		WatchesRawSource(l.Watch(&v1alpha1.MemberCluster{}, enqueue.Singleton))

	l.Ledger.Expect(enqueue.SingletonRequest)
	kind := networkingv1.SchemeGroupVersion.WithKind("ServiceCIDR")
	_, err := mgr.GetRESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
	if err == nil {
		b = b.Watches(&networkingv1.ServiceCIDR{}, enqueue.Singleton)
	} else if !meta.IsNoMatchError(err) {
		return err
	}
	return b.Complete(&publisher{Link: l, hasServiceCIDRs: err == nil})
}

// offer is what the member has to publish.
type offer struct {
	set                    *v1alpha1.ClusterSet
	gateway                *v1alpha1.ClusterGateway
	hasCandidates          bool
	podCIDRs, serviceCIDRs []string
	unknownCIDRs           *problem.Problem
}

func (p *publisher) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	state, err := p.State(ctx)
	if state.Set == nil {
		return reconcile.Result{}, err
	}
	o, err := p.gather(ctx, p.Local)
	if err != nil {
		return reconcile.Result{}, err
	}
	if err := report.Status(ctx, p.Reporter, state.Set, func(set *v1alpha1.ClusterSet) []metav1.Condition {
		o.record(&set.Status.PodCIDRs, &set.Status.ServiceCIDRs)
		return report.Set(&set.Status.Conditions, state.Set.Generation, problem.Condition(v1alpha1.ConditionCIDRsKnown, o.unknownCIDRs))
	}); err != nil {
		return reconcile.Result{}, err
	}
	linger, err := p.publish(ctx, state, req)
	if err := state.Leader.UnlessEnded(err); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: linger}, nil
}

// publish returns how long a withdrawn export has yet to stay.
func (p *publisher) publish(ctx context.Context, state link.State, req reconcile.Request) (time.Duration, error) {
	if ok, err := state.MayPublish(ctx); !ok {
		return 0, err
	}
	defer p.Ledger.Tried(state.Leader, req)
	var o offer
	id, lease := state.Set.Spec.ClusterID, state.Set.Status.Lease()
	writer := converge.For[v1alpha1.ResourceExport](state.Leader.Cluster, export.OwnerLabels(id))
	export, err := writer.ConvergeLive(ctx, state.Leader.Key(names.ClusterInfoExport(id)), func(live bool) (_ converge.Decide[v1alpha1.ResourceExport], err error) {
		if o, err = p.gather(ctx, p.Local.Reader(live)); err == nil && o.gateway == nil && !o.hasCandidates {
			p.Ledger.Want(req, nil)
		} else {
			p.Ledger.Want(req, []string{names.ClusterInfoExport(id)})
		}
		return func(current *v1alpha1.ResourceExport) *v1alpha1.ResourceExport {
			switch {
			case o.set == nil || o.set.UID != state.Set.UID:
				return current
			case o.gateway != nil:
				return export.Publish(current, o.spec(current))
			case o.hasCandidates:
				return current // The election is about to restore the ClusterGateway.
			}
			return withdrawal.Withdraw(current, lease, time.Now())
		}, err
	})
	obstacle, err := problem.Split(err)
	if err != nil || o.gateway == nil {
		return withdrawal.UntilRemoval(export, lease, time.Now()), err
	}
	if export != nil {
		obstacle = problem.From(export.Refusal())
	}
	return 0, report.Conditions(ctx, p.Reporter, o.gateway, problem.Condition(v1alpha1.ConditionPublished, obstacle))
}

func (p *publisher) gather(ctx context.Context, reader client.Reader) (o offer, err error) {
	if o.set, err = clusterset.Member(ctx, reader, p.Namespace); o.set == nil {
		return o, err
	}
	if o.gateway, err = kube.Get[v1alpha1.ClusterGateway](ctx, reader, activeKey(p.Link)); err != nil {
		return o, err
	}
	all, err := kube.ListNodes(ctx, reader)
	if err != nil {
		return o, err
	}
	var ranges networkingv1.ServiceCIDRList
	if p.hasServiceCIDRs {
		if err := reader.List(ctx, &ranges); err != nil {
			return o, err
		}
	}

	o.hasCandidates = len(election.Candidates(all, o.set.Spec.GatewayIPPrecedence)) > 0
	if o.gateway != nil && o.gateway.DeletionTimestamp != nil {
		o.gateway = nil
	}
	var noPods, noServices *problem.Problem
	o.podCIDRs, noPods = network.PodCIDRs(o.set.Spec.PodCIDRs, all)
	o.serviceCIDRs, noServices = network.ServiceCIDRs(o.set.Spec.ServiceCIDRs, ranges.Items)
	o.unknownCIDRs = problem.Join(noPods, noServices)
	return o, nil
}

// record keeps the CIDRs that were known where the cluster no longer tells any: unknown is not empty.
func (o offer) record(pods, services *[]string) {
	if o.podCIDRs != nil {
		*pods = slices.Clone(o.podCIDRs)
	}
	if o.serviceCIDRs != nil {
		*services = slices.Clone(o.serviceCIDRs)
	}
}

func (o offer) spec(current *v1alpha1.ResourceExport) v1alpha1.ResourceExportSpec {
	info := kube.OrNew(kube.OrNew(current).Spec.ClusterInfo.DeepCopy())
	info.Gateways, info.Network = []v1alpha1.Gateway{o.gateway.Spec.Gateway}, o.set.Spec.Network
	o.record(&info.PodCIDRs, &info.ServiceCIDRs)
	return v1alpha1.ResourceExportSpec{
		Kind: v1alpha1.KindClusterInfo, ClusterID: o.set.Spec.ClusterID, ClusterInfo: info,
		SourceUID: o.gateway.UID, SourceGeneration: o.gateway.Generation,
	}
}
