package importer

import (
	"context"
	"errors"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/member/link"
	"atoll.dev/atoll/internal/export/withdrawal"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/kube/report"
	"atoll.dev/atoll/internal/leadercache"
	"atoll.dev/atoll/internal/membership"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/network"
	"atoll.dev/atoll/internal/problem"
)

// +kubebuilder:rbac:namespace=atoll-system,groups=multicluster.atoll.dev,resources=clusterinfoimports,verbs=get;list;watch;create;update;delete

// gateways keeps a ClusterInfoImport for each peer.
type gateways struct {
	*link.Link
	callbacks enqueue.Callbacks
}

func setupGateways(mgr manager.Manager, l *link.Link) error {
	g := &gateways{Link: l}
	clusterInfo := enqueue.OfKind(v1alpha1.KindClusterInfo)
	return builder.ControllerManagedBy(mgr).Named("gateway-import").WithOptions(enqueue.ElectedOptions(1)).
		Watches(&v1alpha1.ClusterSet{}, enqueue.Singleton).
		Watches(&v1alpha1.ClusterGateway{}, enqueue.Singleton).
		Watches(&v1alpha1.ClusterInfoImport{}, enqueue.Singleton).
		WatchesRawSource(l.Watch(&v1alpha1.MemberCluster{}, enqueue.Singleton)).
		WatchesRawSource(l.Watch(&v1alpha1.ResourceExport{}, enqueue.Singleton, clusterInfo)).
		WatchesRawSource(l.Watch(&v1alpha1.ResourceImport{}, enqueue.Singleton, clusterInfo)).
		WatchesRawSource(l.Changes(enqueue.SingletonRequest)).
		WatchesRawSource(&g.callbacks).
		Complete(converge.RetryingRejections(g))
}

func (g *gateways) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	state, err := g.State(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	ids, err := g.clusters(ctx, state)
	if err != nil {
		return reconcile.Result{}, err
	}
	peers := map[string]*peerGateway{}
	judge := state.Leader.Judge(g.callbacks.For(req))
	for _, id := range ids {
		peers[id], err = g.judgePeer(ctx, state, judge, id)
		if err != nil {
			return reconcile.Result{}, state.Leader.UnlessEnded(err)
		}
	}
	problems, err := g.dropCollisions(ctx, state, peers)
	if err != nil {
		return reconcile.Result{}, err
	}

	own, err := g.ownSide(ctx, state)
	if err != nil {
		return reconcile.Result{}, state.Leader.UnlessEnded(err)
	}

	// One peer's failure must not hold up the others.
	var failures []error
	for _, id := range ids {
		refusal, err := problem.Split(g.write(ctx, own, id, peers[id]))
		problems = append(problems, refusal)
		failures = append(failures, err)
	}
	if err := errors.Join(failures...); err != nil || state.Leader == nil {
		return reconcile.Result{}, state.Leader.UnlessEnded(err)
	}
	imported := problem.Condition(v1alpha1.ConditionGatewaysImported, problem.Join(problems...))
	return reconcile.Result{}, report.Conditions(ctx, g.Reporter, state.Set, imported)
}

// clusters returns every ID that has an import or may need one.
func (g *gateways) clusters(ctx context.Context, state link.State) ([]string, error) {
	var existing v1alpha1.ClusterInfoImportList
	err := g.Local.List(ctx, &existing, client.InNamespace(g.Namespace), client.UnsafeDisableDeepCopy)
	ids := sets.New[string]()
	for i := range existing.Items {
		ids.Insert(existing.Items[i].Name)
	}
	for _, peer := range kube.OrNew(state.Set).Status.Peers {
		ids.Insert(peer.ClusterID)
	}
	return sets.List(ids), err
}

// peerGateway is the verdict on one peer's import, with what it rests on.
type peerGateway struct {
	verdict withdrawal.Verdict
	// existing may be nil.
	existing *v1alpha1.ClusterInfoImport
	// published and info are set if the verdict is Use.
	published *v1alpha1.ResourceExport
	info      *v1alpha1.ClusterInfo
}

// granted returns a peer's ClusterInfo. The leader's controller decides only on what can be another's, so
// the rest is taken from the export. Neither a failover nor a new key then needs that controller.
func granted(published, agreed *v1alpha1.ClusterInfo) *v1alpha1.ClusterInfo {
	info, latest := agreed.DeepCopy(), published.DeepCopy()
	info.Proxy = latest.Proxy
	if len(info.Gateways) > 0 {
		info.Gateways, info.UnreachedNodes = latest.Gateways, latest.UnreachedNodes
	}
	return info
}

func (g *gateways) writer() *converge.Writer[v1alpha1.ClusterInfoImport, *v1alpha1.ClusterInfoImport] {
	return converge.For[v1alpha1.ClusterInfoImport](g.Local, converge.OwnedBy(v1alpha1.ManagedByMember)).
		OrMarked(func(obj metav1.Object) bool { return obj.GetAnnotations()[v1alpha1.AnnotationSource] != "" })
}

func (g *gateways) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: g.Namespace, Name: name}
}

func (g *gateways) judgePeer(
	ctx context.Context, state link.State, judge withdrawal.Judge, id string,
) (*peerGateway, error) {
	if state.Set == nil || membership.PeerGone(&state.Set.Status, id) {
		return &peerGateway{verdict: withdrawal.Drop}, nil
	}
	existing, err := g.writer().Read(ctx, g.key(id))
	peer := &peerGateway{verdict: withdrawal.Retain, existing: existing}
	leader := state.Leader
	if err != nil || leader == nil {
		return peer, err
	}
	name := names.ClusterInfoExport(id)
	peer.published, err = kube.Peek[v1alpha1.ResourceExport](ctx, leader, leader.Key(name))
	if err != nil || peer.published == nil && existing == nil {
		return peer, err
	}
	agreed, err := kube.Peek[v1alpha1.ResourceImport](ctx, leader, leader.Key(names.ClusterInfoImport(id)))
	if err != nil {
		return nil, err
	}

	peer.verdict = judge.Export(id, name, withdrawal.Facts{
		Export:    peer.published,
		Listed:    agreed.Info() != nil,
		Regresses: withdrawal.Regresses(peer.published, kube.OrNew(existing).Annotations[v1alpha1.AnnotationSource]),
	})
	if peer.verdict != withdrawal.Use {
		return peer, nil
	}
	peer.info = granted(peer.published.Spec.ClusterInfo, agreed.Info())
	overlaps, err := leftOutFor(ctx, leader, state.Set.Spec.ClusterID, peer.info)
	if overlaps {
		peer.verdict = withdrawal.Drop
	}
	return peer, err
}

// dropCollisions drops each gateway that is another's, or our own. If a peer has nothing else, it says why.
// It decides as the leader's controller will, which may be down, or too old to refuse it.
func (g *gateways) dropCollisions(
	ctx context.Context, state link.State, peers map[string]*peerGateway,
) ([]*problem.Problem, error) {
	if state.Set == nil || state.Leader == nil {
		return nil, nil
	}
	active, err := kube.Peek[v1alpha1.ClusterGateway](ctx, g.Local, g.key(v1alpha1.ActiveGatewayName))
	if err != nil {
		return nil, err
	}
	grants := state.Leader.Grants()
	own := network.Claim{ClusterID: state.Set.Spec.ClusterID, Held: grants[state.Set.Spec.ClusterID]}
	if active != nil {
		own.Held = own.Held.WithGateway(active.Spec.Gateway)
	}

	// What is in use here goes before what the leader has recorded, which may be from before a failover.
	inUse := []network.Claim{own}
	var recorded []network.Claim
	for _, id := range state.Leader.BySeniority(slices.Collect(maps.Keys(peers))) {
		peer := peers[id]
		claim := network.Claim{ClusterID: id, Held: grants[id]}
		if peer.verdict == withdrawal.Use && len(peer.info.Gateways) > 0 {
			claim.Gateway, claim.Version = &peer.info.Gateways[0], peer.published.ResourceVersion
		}
		if len(kube.OrNew(peer.existing).Spec.Gateways) > 0 && peer.verdict != withdrawal.Drop {
			claim.Held = claim.Held.WithGateway(peer.existing.Spec.Gateways[0])
			inUse = append(inUse, claim)
		} else {
			recorded = append(recorded, claim)
		}
	}

	var refusals []*problem.Problem
	for id, decision := range network.Grant(append(inUse, recorded...), state.Set.Status.Tunnel.OrDefaults().Port) {
		switch {
		case decision.RefusedGateway == nil:
		case peers[id].info.Proxy != nil:
			peers[id].info.Gateways = nil
		default:
			peers[id].verdict = withdrawal.Drop
			refusals = append(refusals, decision.RefusedGateway)
		}
	}
	return refusals, nil
}

// leftOutFor reports whether this member is left out because of the peer that has
// info. Importing that peer would route our own Pods' addresses away from them.
func leftOutFor(ctx context.Context, leader *leadercache.Cache, self string, info *v1alpha1.ClusterInfo) (bool, error) {
	own, err := kube.Peek[v1alpha1.ResourceExport](ctx, leader, leader.Key(names.ClusterInfoExport(self)))
	if own == nil || own.Refusal() == nil || own.Spec.ClusterInfo == nil {
		return false, err
	}
	return network.AddressSet(own.Spec.ClusterInfo.PodCIDRs).Overlaps(network.AddressSet(info.PodCIDRs)), nil
}
