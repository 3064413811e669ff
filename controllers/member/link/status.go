package link

import (
	"context"
	"errors"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/kube/report"
	"atoll.dev/atoll/internal/leadercache"
	"atoll.dev/atoll/internal/membership"
	"atoll.dev/atoll/internal/membership/clusterset"
	"atoll.dev/atoll/internal/problem"
)

// status writes what the link knows into the member's ClusterSet.
type status struct {
	*Link
	removals  leadercache.Removals
	callbacks enqueue.Callbacks
}

func setupStatus(mgr manager.Manager, l *Link) error {
	s := &status{Link: l}
	current := func() *leadercache.Cache { return l.outcome.Load().leader }
	return builder.ControllerManagedBy(mgr).Named("link-status").WithOptions(enqueue.ElectedOptions(1)).
		Watches(&v1alpha1.ClusterSet{}, enqueue.Singleton).
		WatchesRawSource(l.Watch(&v1alpha1.ClusterSet{}, enqueue.Singleton)).
		WatchesRawSource(l.Watch(&v1alpha1.MemberCluster{}, s.removals.Handler(current))).
		WatchesRawSource(&s.callbacks).
		WatchesRawSource(l.Changes(enqueue.SingletonRequest)).
		Complete(s)
}

func (s *status) Reconcile(ctx context.Context, req reconcile.Request) (result reconcile.Result, err error) {
	state, err := s.State(ctx)
	if state.Set == nil {
		return result, err
	}
	if state.Leader != nil {
		result.RequeueAfter, err = s.remember(ctx, state, s.callbacks.For(req))
		if err != nil {
			return reconcile.Result{}, state.Leader.UnlessEnded(err)
		}
	}
	if state.Leader != nil || state.Down != nil {
		err = s.reportConnected(ctx, state.Set, state.Down)
	}
	return result, errors.Join(err, s.reportDuplicates(ctx, state.Set), restoreLimits(ctx, state))
}

// restoreLimits gives a new MemberCluster the limits of the last. The leader lets a member only add limits.
func restoreLimits(ctx context.Context, state State) error {
	if state.Leader == nil {
		return nil
	}
	_, err := converge.For[v1alpha1.MemberCluster](state.Leader.Cluster, nil).Converge(ctx,
		state.Leader.Key(state.Set.Spec.ClusterID),
		func(current *v1alpha1.MemberCluster) *v1alpha1.MemberCluster {
			if current != nil {
				current.Spec = membership.WithKeptLimits(&state.Set.Status, current)
			}
			return current.DeepCopy() // The answer is decoded into it, and the status is the cache's own.
		})
	return state.Leader.UnlessEnded(err)
}

// remember stores the set's settings and the peers' states. It returns when to look again.
func (s *status) remember(ctx context.Context, state State, again enqueue.Callback) (time.Duration, error) {
	leader, err := clusterset.Leader(ctx, state.Leader, state.Leader.Namespace)
	if leader == nil {
		return 0, err
	}
	facts := state.Leader.Peers(state.Set.Spec.ClusterID, leader, &s.removals, again)
	var requeue enqueue.Soonest
	writer := converge.For[v1alpha1.ClusterSet](s.Local, nil)
	_, err = writer.Status(ctx, client.ObjectKeyFromObject(state.Set), func(set *v1alpha1.ClusterSet) {
		if set.UID == state.Set.UID {
			membership.UpdatePeers(&set.Status, facts)
		}
		for _, peer := range set.Status.Peers {
			requeue.Within(time.Until(kube.OrNew(peer.HeldUntil).Time))
		}
	})
	return requeue.After(), err
}

func (s *status) reportDuplicates(ctx context.Context, active *v1alpha1.ClusterSet) error {
	sets, err := clusterset.List(ctx, s.Local, s.Namespace)
	for i := range sets {
		if sets[i].UID != active.UID {
			err = errors.Join(err, s.reportConnected(ctx, &sets[i], clusterset.Duplicate(active)))
		}
	}
	return err
}

func (s *status) reportConnected(ctx context.Context, set *v1alpha1.ClusterSet, down *problem.Problem) error {
	return report.Conditions(ctx, s.Reporter, set, problem.Condition(v1alpha1.ConditionConnected, down))
}
