// Package consul keeps a Consul catalog equal to the set's exported Services. It runs beside the
// leader, decides on exports with the same code as a member's importer, and imports no other controller.
package consul

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/consul/remote"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/kube/report"
	"atoll.dev/atoll/internal/leadercache"
	"atoll.dev/atoll/internal/membership/clusterset"
	"atoll.dev/atoll/internal/problem"
)

// +kubebuilder:rbac:namespace=atoll-leader,groups=multicluster.atoll.dev,resources=clustersets,verbs=get;list;watch
// +kubebuilder:rbac:namespace=atoll-leader,groups=multicluster.atoll.dev,resources=clustersets/status,verbs=update
// +kubebuilder:rbac:namespace=atoll-leader,groups=multicluster.atoll.dev,resources=memberclusters;resourceexports;resourceimports,verbs=list;watch
// +kubebuilder:rbac:namespace=atoll-leader,groups=coordination.k8s.io,resources=leases,verbs=list;create
// +kubebuilder:rbac:namespace=atoll-leader,groups=coordination.k8s.io,resources=leases,resourceNames=consul-sync.atoll.dev,verbs=get;update
// +kubebuilder:rbac:namespace=atoll-leader,groups=events.k8s.io,resources=events,verbs=create;patch

// retry is how soon what failed is tried again, if nothing else happens.
const retry = 5 * time.Second

// Options say what is synced, and where.
type Options struct {
	Consul    *remote.Client
	Namespace string
	// Allow and Deny are Namespaces, or "*". An empty Allow is all, and Deny wins.
	Allow, Deny []string
}

func (o Options) allows(namespace string) bool {
	has := func(list []string) bool { return slices.Contains(list, namespace) || slices.Contains(list, "*") }
	return (len(o.Allow) == 0 || has(o.Allow)) && !has(o.Deny)
}

// syncer plans for the whole set at once, since names are shared across Services. followup.go has the exception.
type syncer struct {
	*planner
	events events.EventRecorder
	later  enqueue.Callbacks
	gauges *gauges

	// watched is the set whose nodes are watched, until unwatch is called.
	watched string
	unwatch context.CancelFunc
	// changedAt is when the first change came that no plan has seen.
	changedAt atomic.Pointer[time.Time]
	// logged are the problems of the last round.
	logged   problemSet
	stale    staleChanges
	baseline baseline
}

// problemSet has each Problem once, under its own value.
type problemSet map[problem.Problem]*problem.Problem

// Setup adds the sync to mgr.
func Setup(mgr manager.Manager, o Options) error {
	s := &syncer{
		planner: newPlanner(mgr.GetConfig(), o),
		events:  mgr.GetEventRecorder("atoll-consul-sync"),
		gauges:  newGauges(),
		unwatch: func() {},
	}
	noteChange := predicate.NewPredicateFuncs(func(client.Object) bool {
		s.changedAt.CompareAndSwap(nil, new(time.Now()))
		return true
	})
	b := builder.ControllerManagedBy(mgr).Named("consul-sync").WithOptions(enqueue.ElectedOptions(1))
	for _, source := range s.sources(noteChange) {
		b.WatchesRawSource(source)
	}
	return errors.Join(
		mgr.Add(&s.caches),
		b.WatchesRawSource(s.caches.Changes(enqueue.SingletonRequest)).WatchesRawSource(&s.later).Complete(s),
	)
}

func (s *syncer) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	if req == followUpRequest {
		return s.followUp(ctx), nil
	}
	s.baseline = baseline{}
	cache := s.caches.Current()
	leader, err := leaderOf(ctx, cache)
	if leader == nil {
		s.gauges.diverge()
		return reconcile.Result{}, err
	}
	requeue := s.later.For(req)
	s.watch(ctx, leader.Name)
	problems, converged, err := s.round(ctx, cache, leader, requeue)
	if err != nil {
		s.mirror.forget()
		s.gauges.errors.WithLabelValues("request").Inc()
		cause, err := problem.Split(err)
		if err != nil {
			return reconcile.Result{}, cache.UnlessEnded(err)
		}
		problems = append(problems, cause)
	}
	var again enqueue.Soonest
	if !converged {
		s.gauges.diverge()
		again.Within(retry)
	}
	for _, peer := range kube.OrNew(s.members).Peers {
		again.Within(time.Until(kube.OrNew(peer.HeldUntil).Time))
	}
	if err := s.report(ctx, cache, leader, problems); err != nil {
		s.baseline = baseline{}
		return reconcile.Result{}, cache.UnlessEnded(err)
	}
	return reconcile.Result{RequeueAfter: again.After()}, nil
}

// round plans and applies once. It has converged if Consul took all of the plan.
func (s *syncer) round(
	ctx context.Context, cache *leadercache.Cache, leader *v1alpha1.ClusterSet, requeue enqueue.Callback,
) (_ []*problem.Problem, converged bool, _ error) {
	changedAt := s.changedAt.Swap(nil)
	s.changed.take()
	s.mirror.takeReread()
	first := s.members == nil // Its changes may be as old as the standby that we were, so they tell nothing of the lag.
	p, err := s.plan(ctx, cache, leader, requeue)
	var outcome remote.Outcome
	if err == nil {
		existing := s.mirror.Catalog
		outcome, err = s.apply(ctx, p)
		s.gauges.countInstances(p, existing)
	}
	s.observeLag(changedAt, err == nil, len(outcome.Done) > 0 && !first)
	problems := slices.Concat(p.Problems, outcome.Refusals, s.stale.update(outcome.Stale, time.Now()))
	converged = err == nil && len(outcome.Done) == len(p.changes)
	if converged {
		s.gauges.diverged.Store(nil)
	}
	if converged && !purging(leader) {
		s.baseline = baseline{cache: cache, flawless: len(problems) == 0 && p.Retained == 0}
	}
	if converged && purging(leader) {
		problems = append(problems, problem.New(v1alpha1.ReasonPurged,
			"the set's entries were removed from Consul, as asked: to register them again, "+
				"take the annotation %s off the leader's ClusterSet", v1alpha1.AnnotationConsulPurge))
	}
	return problems, converged, err
}

func (s *syncer) apply(ctx context.Context, p plan) (remote.Outcome, error) {
	outcome, err := s.Consul.Apply(ctx, s.mirror.Catalog, p.changes)
	s.mirror.wrote(outcome.Done)
	s.gauges.countOperations(outcome)
	if len(outcome.Done) > 0 {
		log.FromContext(ctx).V(1).Info("Changed the catalog", "changes", len(outcome.Done))
	}
	if len(outcome.Stale) > 0 {
		s.markStale()
	}
	if err != nil {
		s.mirror.forget() // A write may have gone through without our knowing.
	}
	return outcome, err
}

// observeLag takes what a round has taken from changedAt. The lag runs on until one is done with the change.
func (s *syncer) observeLag(changedAt *time.Time, done, wrote bool) {
	switch {
	case changedAt == nil:
	case !done:
		s.changedAt.Store(changedAt)
	case wrote:
		s.gauges.lag.Observe(time.Since(*changedAt).Seconds())
	}
}

// markStale has the catalog read again.
func (s *syncer) markStale() {
	s.mirror.markStale()
	s.later.For(followUpRequest).Enqueue()
}

// watch follows the changes to a set's nodes in Consul. ctx is the controller's, and outlasts the reconcile.
func (s *syncer) watch(ctx context.Context, set string) {
	if s.watched == set {
		return
	}
	s.unwatch()
	s.watched = set
	ctx, s.unwatch = context.WithCancel(ctx)
	go s.Consul.Watch(ctx, set, s.markStale)
}

// report logs each problem once, since the condition has room for only a few.
func (s *syncer) report(
	ctx context.Context, cache *leadercache.Cache, leader *v1alpha1.ClusterSet, problems []*problem.Problem,
) error {
	current := problemSet{}
	for _, p := range problems {
		if current[*p] == nil && s.logged[*p] == nil {
			log.FromContext(ctx).Info("Not synced", "reason", p.Reason, "message", p.Message)
		}
		current[*p] = p
	}
	s.logged = current
	s.gauges.problems.Set(float64(len(current)))
	synced := problem.Condition(v1alpha1.ConditionConsulSynced, problem.Join(slices.Collect(maps.Values(current))...))
	reporter := report.Reporter{Cluster: cache.Cluster, Events: s.events, Namespace: s.Namespace}
	return report.Status(ctx, reporter, leader, func(stored *v1alpha1.ClusterSet) []metav1.Condition {
		stored.Status.ConsulEmpty = s.mirror.Catalog != nil && len(s.mirror.Own()) == 0
		return report.Set(stored.Conditions(), leader.Generation, synced)
	})
}

// leaderOf returns nil without a synced cache and a ClusterSet. Nothing is known then, so nothing is written.
func leaderOf(ctx context.Context, cache *leadercache.Cache) (*v1alpha1.ClusterSet, error) {
	if cache == nil {
		return nil, nil
	}
	return clusterset.Leader(ctx, cache, cache.Namespace)
}
