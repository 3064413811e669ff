package importer

import (
	"context"
	"errors"
	"maps"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/member/link"
	"atoll.dev/atoll/internal/cidrs"
	"atoll.dev/atoll/internal/converge"
	"atoll.dev/atoll/internal/exports"
	"atoll.dev/atoll/internal/hold"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/peers"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/report"
	"atoll.dev/atoll/internal/view"
	"atoll.dev/atoll/internal/wake"
)

// +kubebuilder:rbac:namespace=atoll-system,groups=multicluster.atoll.dev,resources=clusterinfoimports,verbs=get;list;watch;create;update;delete

// gateways keeps a ClusterInfoImport for each peer.
type gateways struct{ *link.Link }

func setupGateways(mgr manager.Manager, l *link.Link) error {
	clusterInfo := wake.OfKind(v1alpha1.KindClusterInfo)
	return builder.ControllerManagedBy(mgr).Named("gateway-import").WithOptions(wake.Elected(1)).
		Watches(&v1alpha1.ClusterSet{}, wake.Always).
		Watches(&v1alpha1.ClusterInfoImport{}, wake.Always).
		WatchesRawSource(l.Watch(&v1alpha1.ResourceExport{}, wake.Always, clusterInfo)).
		WatchesRawSource(l.Watch(&v1alpha1.ResourceImport{}, wake.Always, clusterInfo)).
		WatchesRawSource(l.Changes(wake.Only)).
		Complete(&gateways{l})
}

func (g *gateways) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	state, err := g.State(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	ids, err := g.clusters(ctx, state)
	var obstacles []*problem.Problem
	for _, id := range ids {
		obstacle, failed := problem.Split(g.importOne(ctx, state, id))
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

func (g *gateways) importOne(ctx context.Context, state link.State, id string) error {
	verdict, info, err := judgeGateway(ctx, state, id)
	if err != nil || verdict == hold.Keep {
		return err
	}
	writer := converge.For[v1alpha1.ClusterInfoImport](g.Local, converge.OwnedBy(v1alpha1.ManagedByMember))
	_, err = writer.Converge(ctx, client.ObjectKey{Namespace: g.Namespace, Name: id}, func(current *v1alpha1.ClusterInfoImport) *v1alpha1.ClusterInfoImport {
		if verdict == hold.Drop {
			return nil
		}
		wanted := converge.OrNew(current)
		wanted.Spec = v1alpha1.ClusterInfoImportSpec{ClusterID: id, ClusterInfo: *info}
		return wanted
	})
	return err
}

// judgeGateway returns what becomes of a peer's import and, for Use, its content.
func judgeGateway(ctx context.Context, state link.State, id string) (hold.Verdict, *v1alpha1.ClusterInfo, error) {
	switch {
	case state.Set == nil || peers.Gone(&state.Set.Status, id):
		return hold.Drop, nil, nil
	case state.Leader == nil:
		return hold.Keep, nil, nil
	}
	leader := state.Leader
	export, err := converge.Get[v1alpha1.ResourceExport](ctx, leader, leader.Key(names.ClusterInfoExport(id)))
	if err != nil {
		return hold.Keep, nil, err
	}
	agreed, err := converge.Get[v1alpha1.ResourceImport](ctx, leader, leader.Key(names.ClusterInfoImport(id)))
	if err != nil {
		return hold.Keep, nil, err
	}
	listed := agreed != nil && agreed.Spec.ClusterInfo != nil
	if verdict := hold.Judge(export, listed, false); verdict != hold.Use {
		return verdict, nil, nil
	}
	if exports.Validate(export) != nil {
		return hold.Keep, nil, nil // The leader is about to refuse it.
	}

	// The leader decides whose CIDRs count. It has no say in the gateway, so that
	// is taken from the export, and a failover does not need its controller.
	info := agreed.Spec.ClusterInfo
	info.Gateways = export.Spec.ClusterInfo.Gateways
	if clash, err := leftOutFor(ctx, leader, state.Set.Spec.ClusterID, info); clash || err != nil {
		return hold.Drop, nil, err
	}
	return hold.Use, info, nil
}

// leftOutFor reports whether this member is left out because of the peer that has
// info. Importing that peer would route our own Pods' addresses away from them.
func leftOutFor(ctx context.Context, leader *view.View, self string, info *v1alpha1.ClusterInfo) (bool, error) {
	own, err := converge.Peek[v1alpha1.ResourceExport](ctx, leader, leader.Key(names.ClusterInfoExport(self)))
	if own == nil || own.Refusal() == nil || own.Spec.ClusterInfo == nil {
		return false, err
	}
	return cidrs.Set(own.Spec.ClusterInfo.PodCIDRs).Overlaps(cidrs.Set(info.PodCIDRs)), nil
}
