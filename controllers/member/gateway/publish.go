package gateway

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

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
	"atoll.dev/atoll/internal/problem"
)

// publisher keeps the member's ClusterInfo export.
type publisher struct {
	*link.Link
	nodes *nodes
	// hasServiceCIDRs tells whether the cluster serves that API, as from Kubernetes 1.33.
	hasServiceCIDRs bool
	// toldRanges stand in for it, once the API server has been asked.
	toldRanges []networkingv1.ServiceCIDR
	// elected is set once this replica is.
	elected atomic.Bool
}

func setupPublisher(mgr manager.Manager, l *link.Link, n *nodes) error {
	p := &publisher{Link: l, nodes: n}
	b := newController(mgr, l, n, "gateway-export").
		WatchesRawSource(p.election(mgr.Elected())).
		Watches(&corev1.Service{}, enqueue.Singleton, named(l, names.Proxy)).
		Watches(&corev1.Secret{}, enqueue.Singleton, named(l, names.ProxySecret)).
		Watches(&coordinationv1.Lease{}, enqueue.Singleton, builder.WithPredicates(obstacleChanged)).
		WatchesRawSource(l.Watch(&v1alpha1.ResourceExport{}, enqueue.Singleton,
			enqueue.OfKind(v1alpha1.KindClusterInfo))).
		WatchesRawSource(l.Watch(&v1alpha1.MemberCluster{}, enqueue.Singleton))
	l.Ledger.Expect(enqueue.SingletonRequest)

	_, err := mgr.GetRESTMapper().RESTMapping(serviceCIDRKind.GroupKind(), serviceCIDRKind.Version)
	if err == nil {
		b = b.Watches(&networkingv1.ServiceCIDR{}, enqueue.Singleton)
	} else if !meta.IsNoMatchError(err) {
		return err
	}
	p.hasServiceCIDRs = err == nil
	return b.Complete(converge.RetryingRejections(p))
}

// election is a source with one event: that this replica is elected.
func (p *publisher) election(elected <-chan struct{}) source.Source {
	return source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		go func() {
			select {
			case <-ctx.Done():
			case <-elected:
				p.elected.Store(true)
				queue.Add(enqueue.SingletonRequest(ctx)[0])
			}
		}()
		return nil
	})
}

// localFacts are what the member's ClusterInfo is made from.
type localFacts struct {
	// set is nil in a cluster that is no member.
	set *v1alpha1.ClusterSet
	// elected is set on the one replica that may change Pod CIDRs. They come from a cache, and another's may be stale.
	elected bool
	// gateway is nil if there is none, or it is being deleted.
	gateway       *v1alpha1.ClusterGateway
	hasCandidates bool
	nodes         []corev1.Node
	unreached     []v1alpha1.UnreachedNode
	// A list of CIDRs is nil if it is unknown, and then unknownCIDRs says why.
	podCIDRs, serviceCIDRs []string
	unknownCIDRs           *problem.Problem
}

func (p *publisher) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	state, err := p.State(ctx)
	if state.Set == nil {
		return reconcile.Result{}, err
	}
	facts, err := p.gather(ctx, false)
	if err != nil {
		return reconcile.Result{}, err
	}
	var requeue enqueue.Soonest
	if err := p.declare(ctx, state, facts, &requeue); err != nil {
		return reconcile.Result{}, state.Leader.UnlessEnded(err)
	}
	untilRemoval, err := p.publish(ctx, state, req)
	if err := state.Leader.UnlessEnded(err); err != nil {
		return reconcile.Result{}, err
	}
	requeue.Within(untilRemoval)
	return reconcile.Result{RequeueAfter: requeue.After()}, nil
}

// publish writes or withdraws the export. It returns how long a withdrawn export has yet to stay.
func (p *publisher) publish(ctx context.Context, state link.State, req reconcile.Request) (time.Duration, error) {
	if ok, err := state.MayPublish(ctx); !ok {
		return 0, err
	}
	defer p.Ledger.Tried(state.Leader.Serial, req)

	var facts localFacts
	name := names.ClusterInfoExport(state.Set.Spec.ClusterID)
	decide := func(live bool) (_ converge.Decide[v1alpha1.ResourceExport], err error) {
		facts, err = p.gather(ctx, live)
		if err == nil && facts.offersNothing() {
			p.Ledger.Want(req, nil)
		} else {
			p.Ledger.Want(req, []string{name})
		}
		return func(current *v1alpha1.ResourceExport) *v1alpha1.ResourceExport {
			return facts.wantedExport(current, state.Set)
		}, err
	}
	stored, err := converge.For[v1alpha1.ResourceExport](
		state.Leader.Cluster, export.OwnerLabels(state.Set.Spec.ClusterID),
	).ConvergeLive(ctx, state.Leader.Key(name), decide)
	refusal, err := problem.Split(err)
	if err != nil || facts.gateway == nil || facts.offersNothing() {
		// Without a ClusterGateway, only the log can tell that the leader's API server rejects the export.
		if refusal != nil {
			err = refusal
		}
		return withdrawal.UntilRemoval(stored, state.Set.Status.Lease(), time.Now()), err
	}
	if stored != nil {
		refusal = problem.From(stored.Refusal())
	}
	return 0, p.reportAnswer(ctx, state, facts.gateway, refusal)
}

// reportAnswer tells on the ClusterGateway what the leader refuses: the whole export, or a part.
func (p *publisher) reportAnswer(
	ctx context.Context, state link.State, gateway *v1alpha1.ClusterGateway, refusal *problem.Problem,
) error {
	member, err := kube.Peek[v1alpha1.MemberCluster](ctx, state.Leader, state.Leader.Key(state.Set.Spec.ClusterID))
	if err != nil {
		return err
	}
	conditions := []metav1.Condition{problem.Condition(v1alpha1.ConditionPublished, refusal)}
	if refused := problem.From(kube.OrNew(member).RefusedCIDRs()); refused != nil {
		conditions = append(conditions, problem.Condition(v1alpha1.ConditionPodCIDRsGranted, refused))
	}
	if refused := problem.From(kube.OrNew(member).RefusedGateway()); refused != nil {
		conditions = append(conditions, problem.Condition(v1alpha1.ConditionGatewayGranted, refused))
	}
	return report.Status(ctx, p.Reporter, gateway, func(stored *v1alpha1.ClusterGateway) []metav1.Condition {
		report.Retire(stored.Conditions(), conditions,
			v1alpha1.ConditionPodCIDRsGranted, v1alpha1.ConditionGatewayGranted)
		return report.Set(stored.Conditions(), gateway.Generation, conditions...)
	})
}

// gather reads from the cache or, before a write, from the API server. To list all Nodes there is costly, and is
// needed only to see that none can be the gateway.
func (p *publisher) gather(ctx context.Context, live bool) (localFacts, error) {
	reader := p.Local.Reader(live)
	set, err := clusterset.Member(ctx, reader, p.Namespace)
	if set == nil {
		return localFacts{}, err
	}
	gateway, err := kube.Get[v1alpha1.ClusterGateway](ctx, reader, activeKey(p.Link))
	if err != nil {
		return localFacts{}, err
	}
	if gateway != nil && gateway.DeletionTimestamp != nil {
		gateway = nil
	}
	nodes, err := p.nodes.read(ctx, live && gateway == nil && set.Offers(v1alpha1.PathTunnel))
	if err != nil {
		return localFacts{}, err
	}
	ranges, err := p.serviceRanges(ctx, reader)
	if err != nil {
		return localFacts{}, err
	}

	podCIDRs, podProblem := network.PodCIDRs(set.Spec.PodCIDRs, nodes.podCIDRs)
	serviceCIDRs, serviceProblem := network.ServiceCIDRs(set.Spec.ServiceCIDRs, ranges)
	return localFacts{
		set:           set,
		elected:       p.elected.Load(),
		gateway:       gateway,
		hasCandidates: len(nodes.marked) > 0,
		nodes:         nodes.all,
		unreached:     unreachedNodes(gateway, nodes.all),
		podCIDRs:      podCIDRs,
		serviceCIDRs:  serviceCIDRs,
		unknownCIDRs:  problem.Join(podProblem, serviceProblem),
	}, nil
}

// unreachedNodes go out with the ClusterInfo, and not with each shard. So
// they cost one write, and do not need an elected replica, which may have been on one of them.
func unreachedNodes(gateway *v1alpha1.ClusterGateway, nodes []corev1.Node) (all []v1alpha1.UnreachedNode) {
	lost := sets.New(kube.OrNew(gateway).Status.UnreachedNodes...)
	for i := range nodes {
		if node := &nodes[i]; lost.Has(node.Name) && len(node.Spec.PodCIDRs) > 0 {
			all = append(all, v1alpha1.UnreachedNode{Name: node.Name, PodCIDRs: node.Spec.PodCIDRs})
		}
	}
	slices.SortFunc(all, func(a, b v1alpha1.UnreachedNode) int { return cmp.Compare(a.Name, b.Name) })
	return all[:min(len(all), v1alpha1.MaxUnreachedNodes)]
}

// wantedExport decides what becomes of the export. linked is the ClusterSet for which the link to the leader was made.
func (f localFacts) wantedExport(
	current *v1alpha1.ResourceExport, linked *v1alpha1.ClusterSet,
) *v1alpha1.ResourceExport {
	switch {
	case f.set == nil || f.set.UID != linked.UID:
		return current // The cluster has left the set since.
	case f.set.Offers(v1alpha1.PathProxy) && !f.hasProxy():
		return current // The status is about to say what the proxy is.
	case f.offersNothing():
		return withdrawal.Withdraw(current, linked.Status.Lease(), time.Now())
	case f.gateway != nil || f.needsNoGateway():
		return export.Publish(current, f.exportSpec(current))
	}
	return current // The election is about to restore the ClusterGateway.
}

func (f localFacts) exportSpec(current *v1alpha1.ResourceExport) v1alpha1.ResourceExportSpec {
	info := kube.OrNew(kube.OrNew(current).Spec.ClusterInfo.DeepCopy())
	info.Network, info.Proxy = f.set.Spec.Network, f.set.Status.Proxy.DeepCopy()
	f.copyKnownCIDRs(&info.PodCIDRs, &info.ServiceCIDRs)
	var origin metav1.Object = f.set
	switch {
	case !f.mayHaveGateway():
		info.Gateways, info.UnreachedNodes = nil, nil
	case f.gateway != nil: // Otherwise they stay, since the election is about to restore it.
		info.Gateways, info.UnreachedNodes = []v1alpha1.Gateway{f.gateway.Spec.Gateway}, f.unreached
		for _, standby := range f.gateway.Spec.Standbys {
			info.Gateways = append(info.Gateways, standby.Gateway)
		}
		origin = f.gateway
	}
	return v1alpha1.ResourceExportSpec{
		Kind:             v1alpha1.KindClusterInfo,
		ClusterID:        f.set.Spec.ClusterID,
		ClusterInfo:      info,
		SourceUID:        origin.GetUID(),
		SourceGeneration: origin.GetGeneration(),
	}
}

// mayHaveGateway reports whether the member offers tunnels, and has a gateway or is about to.
func (f localFacts) mayHaveGateway() bool {
	return f.set != nil && f.set.Offers(v1alpha1.PathTunnel) && (f.gateway != nil || f.hasCandidates)
}

func (f localFacts) offersNothing() bool { return !f.mayHaveGateway() && !f.needsNoGateway() }

// needsNoGateway reports whether there is a ClusterInfo without one. A member whose
// tunnel is ruled out must say so: of a peer that says nothing, some assume that it can be reached.
func (f localFacts) needsNoGateway() bool {
	return f.hasProxy() || f.set != nil && f.set.TunnelRuledOut()
}

func (f localFacts) hasProxy() bool { return f.set != nil && f.set.Status.Proxy != nil }

// copyKnownCIDRs leaves a list as it is where the cluster tells none: unknown is not empty.
func (f localFacts) copyKnownCIDRs(pods, services *[]string) {
	if f.podCIDRs != nil && (f.elected || len(*pods) == 0) {
		*pods = slices.Clone(f.podCIDRs)
	}
	if f.serviceCIDRs != nil {
		*services = slices.Clone(f.serviceCIDRs)
	}
}
