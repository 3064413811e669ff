package importer

import (
	"context"
	"errors"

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
		Watches(&v1alpha1.ClusterInfoImport{}, enqueue.Singleton).
		WatchesRawSource(l.Watch(&v1alpha1.ResourceExport{}, enqueue.Singleton, clusterInfo)).
		WatchesRawSource(l.Watch(&v1alpha1.ResourceImport{}, enqueue.Singleton, clusterInfo)).
		WatchesRawSource(l.Changes(enqueue.SingletonRequest)).
		WatchesRawSource(&g.callbacks).
		Complete(g)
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
	// One peer's failure must not hold up the others.
	var problems []*problem.Problem
	var failures []error
	judge := state.Leader.Judge(g.callbacks.For(req))
	for _, id := range ids {
		refusal, err := problem.Split(g.importOne(ctx, state, judge, id))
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

func (g *gateways) importOne(ctx context.Context, state link.State, judge withdrawal.Judge, id string) error {
	key := client.ObjectKey{Namespace: g.Namespace, Name: id}
	w := converge.For[v1alpha1.ClusterInfoImport](g.Local, converge.OwnedBy(v1alpha1.ManagedByMember))
	existing, err := w.Read(ctx, key)
	if err != nil {
		return err
	}
	decide, err := decideGateway(ctx, state, judge, id, existing)
	if decide == nil {
		return err
	}
	_, err = w.Converge(ctx, key, decide)
	return err
}

// decideGateway returns what becomes of a peer's import, or nil if it is retained.
func decideGateway(
	ctx context.Context, state link.State, judge withdrawal.Judge, id string, existing *v1alpha1.ClusterInfoImport,
) (converge.Decide[v1alpha1.ClusterInfoImport], error) {
	if state.Set == nil || membership.PeerGone(&state.Set.Status, id) {
		return converge.Remove, nil
	}
	leader := state.Leader
	if leader == nil {
		return nil, nil
	}
	name := names.ClusterInfoExport(id)
	published, err := kube.Peek[v1alpha1.ResourceExport](ctx, leader, leader.Key(name))
	if err != nil || published == nil && existing == nil {
		return nil, err
	}
	agreed, err := kube.Peek[v1alpha1.ResourceImport](ctx, leader, leader.Key(names.ClusterInfoImport(id)))
	if err != nil {
		return nil, err
	}

	switch judge.Export(id, name, withdrawal.Facts{
		Export:    published,
		Listed:    agreed != nil && agreed.Spec.ClusterInfo != nil,
		Regresses: withdrawal.Regresses(published, kube.OrNew(existing).Annotations[v1alpha1.AnnotationSource]),
	}) {
	case withdrawal.Retain:
		return nil, nil
	case withdrawal.Drop:
		return converge.Remove, nil
	}
	overlaps, err := leftOutFor(ctx, leader, state.Set.Spec.ClusterID, agreed.Spec.ClusterInfo)
	if err != nil {
		return nil, err
	}
	if overlaps {
		return converge.Remove, nil
	}

	// The leader decides whose CIDRs count. It has no say in the gateway, so that
	// is taken from the export, and a failover does not need its controller.
	spec := v1alpha1.ClusterInfoImportSpec{ClusterID: id, ClusterInfo: *agreed.Spec.ClusterInfo}
	spec.Gateways = published.Spec.ClusterInfo.Gateways
	source := withdrawal.SourceVersion(published)
	return func(current *v1alpha1.ClusterInfoImport) *v1alpha1.ClusterInfoImport {
		current = kube.OrNew(current)
		metav1.SetMetaDataAnnotation(&current.ObjectMeta, v1alpha1.AnnotationSource, source)
		current.Spec = *spec.DeepCopy()
		return current
	}, nil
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
