package importer

import (
	"context"
	"errors"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/builder"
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
	later enqueue.Callbacks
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
		WatchesRawSource(&g.later).
		Complete(g)
}

func (g *gateways) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	state, err := g.State(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	ids, err := g.clusters(ctx, state)
	var obstacles []*problem.Problem
	for _, id := range ids {
		obstacle, failed := problem.Split(g.importOne(ctx, state, id, g.later.For(req)))
		obstacles, err = append(obstacles, obstacle), errors.Join(err, failed)
	}
	if err != nil || state.Leader == nil {
		return reconcile.Result{}, state.Leader.UnlessEnded(err)
	}
	return reconcile.Result{}, report.Conditions(ctx, g.Reporter, state.Set, problem.Condition(v1alpha1.ConditionGatewaysImported, problem.Join(obstacles...)))
}

// clusters returns every ID that has an import or may need one.
func (g *gateways) clusters(ctx context.Context, state link.State) ([]string, error) {
	var standing v1alpha1.ClusterInfoImportList
	err := g.Local.List(ctx, &standing, client.InNamespace(g.Namespace), client.UnsafeDisableDeepCopy)
	ids := map[string]bool{}
	for i := range standing.Items {
		ids[standing.Items[i].Name] = true
	}
	if state.Set != nil {
		for _, peer := range state.Set.Status.Peers {
			ids[peer.ClusterID] = true
		}
	}
	return slices.Sorted(maps.Keys(ids)), err
}

func (g *gateways) importOne(ctx context.Context, state link.State, id string, call enqueue.Callback) error {
	key := client.ObjectKey{Namespace: g.Namespace, Name: id}
	writer := converge.For[v1alpha1.ClusterInfoImport](g.Local, converge.OwnedBy(v1alpha1.ManagedByMember))
	standing, err := writer.Read(ctx, key)
	if err != nil {
		return err
	}
	verdict, wanted, err := judgeGateway(ctx, state, id, standing, call)
	if err != nil || verdict == withdrawal.Retain {
		return err
	}
	_, err = writer.Converge(ctx, key, func(current *v1alpha1.ClusterInfoImport) *v1alpha1.ClusterInfoImport {
		if verdict == withdrawal.Drop {
			return nil
		}
		current = kube.OrNew(current)
		current.Annotations, current.Spec = labels.Merge(current.Annotations, wanted.Annotations), *wanted.Spec.DeepCopy()
		return current
	})
	return err
}

// judgeGateway returns what becomes of a peer's import and, for Use, its content.
func judgeGateway(ctx context.Context, state link.State, id string, standing *v1alpha1.ClusterInfoImport, call enqueue.Callback) (withdrawal.Verdict, *v1alpha1.ClusterInfoImport, error) {
	switch {
	case state.Set == nil || membership.PeerGone(&state.Set.Status, id):
		return withdrawal.Drop, nil, nil
	case state.Leader == nil:
		return withdrawal.Retain, nil, nil
	}
	leader, name := state.Leader, names.ClusterInfoExport(id)
	exp, noExport := kube.Peek[v1alpha1.ResourceExport](ctx, leader, leader.Key(name))
	agreed, noImport := kube.Peek[v1alpha1.ResourceImport](ctx, leader, leader.Key(names.ClusterInfoImport(id)))
	if err := errors.Join(noExport, noImport); err != nil || exp == nil && standing == nil {
		return withdrawal.Retain, nil, err
	}
	verdict := leader.Judge(id, name, withdrawal.Facts{
		Export: exp, Listed: agreed != nil && agreed.Spec.ClusterInfo != nil,
		Regresses: withdrawal.Regresses(exp, kube.OrNew(standing).Annotations[v1alpha1.AnnotationSource]),
	}, call)
	if verdict != withdrawal.Use {
		return verdict, nil, nil
	}
	if export.Validate(exp) != nil {
		return withdrawal.Retain, nil, nil // The leader is about to refuse it.
	}

	// The leader decides whose CIDRs count. It has no say in the gateway, so that
	// is taken from the export, and a failover does not need its controller.
	wanted := &v1alpha1.ClusterInfoImport{Spec: v1alpha1.ClusterInfoImportSpec{ClusterID: id, ClusterInfo: *agreed.Spec.ClusterInfo}}
	wanted.Spec.Gateways, wanted.Annotations = exp.Spec.ClusterInfo.Gateways, labels.Set{v1alpha1.AnnotationSource: withdrawal.SourceVersion(exp)}
	if clash, err := leftOutFor(ctx, leader, state.Set.Spec.ClusterID, &wanted.Spec.ClusterInfo); clash || err != nil {
		return withdrawal.Drop, nil, err
	}
	return withdrawal.Use, wanted, nil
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
