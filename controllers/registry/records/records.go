// Package records caches the LeasedEndpoints, and reaps those that expire. Every replica of the registry and of the
// member's controller does both, each by itself, and a renewal always wins.
//
// A record expires when its deadline has passed (deadlines.go), unless its owner could not renew:
// because nobody could (outages.go), or because the API server refuses that record (trials.go).
//
// It imports neither of the controllers that use it.
package records

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/kube/enqueue"
)

// reapers is how many expired records are deleted at once.
const reapers = 16

// Reaper is a kind of process that reaps.
type Reaper int

// The values of Reaper.
const (
	// Registry is a replica of the registry. While it runs, owners can renew.
	Registry Reaper = iota
	// Controller steps in when it has seen no sign of a replica for OrphanAfter.
	Controller
)

// OrphanAfter is how long past its TTL a record stays while no replica of the registry runs,
// or while its renewals are refused.
const OrphanAfter = 10 * time.Minute

// Store is one process's access to the records.
type Store struct {
	*converge.Writer[v1alpha1.LeasedEndpoint, *v1alpha1.LeasedEndpoint]
	reaper    Reaper
	deletes   *deleteCounter
	byService kube.Index[*v1alpha1.LeasedEndpoint]
	deadlines deadlines
	outages   *outages
	trials    trials
	apiServer *apiServerProbe
}

// Setup adds the cache and the reaper to mgr.
func Setup(mgr manager.Manager, reaper Reaper) (*Store, error) {
	byService, err := kube.AddIndex(mgr.GetCache(), &v1alpha1.LeasedEndpoint{}, "service", indexKeys)
	if err != nil {
		return nil, err
	}
	deletes := &deleteCounter{Client: mgr.GetClient()}
	s := &Store{
		Writer:    converge.For[v1alpha1.LeasedEndpoint](converge.NewCluster(deletes, mgr.GetAPIReader()), nil),
		reaper:    reaper,
		deletes:   deletes,
		byService: byService,
		deadlines: deadlines{byKey: map[client.ObjectKey]deadline{}},
		outages:   newOutages(time.Now()),
		trials:    trials{writer: mgr.GetClient(), byNamespace: map[string]*trialQueue{}},
	}
	s.apiServer = &apiServerProbe{
		live:    mgr.GetAPIReader(),
		outages: s.outages,
		needed:  func() bool { return reaper == Registry || byService.Any() },
	}
	options := enqueue.EveryReplicaOptions()
	options.MaxConcurrentReconciles = reapers
	b := builder.ControllerManagedBy(mgr).Named("reaper").WithOptions(options).For(&v1alpha1.LeasedEndpoint{})
	return s, errors.Join(mgr.Add(s.apiServer), b.Complete(reconcile.Func(s.reap)))
}

// indexKeys files a record under its Service, and under its Namespace with no name.
func indexKeys(e *v1alpha1.LeasedEndpoint) []string {
	return []string{ServiceOf(e).String(), types.NamespacedName{Namespace: e.Namespace}.String()}
}

// ServiceOf returns a record's Service.
func ServiceOf(e *v1alpha1.LeasedEndpoint) types.NamespacedName {
	return types.NamespacedName{Namespace: e.Namespace, Name: e.Spec.Service}
}

// Find returns the cache's own records of a Service or, for no name, of a Namespace. Some may have expired.
func (s *Store) Find(namespace, service string) []*v1alpha1.LeasedEndpoint {
	return s.byService.Get(types.NamespacedName{Namespace: namespace, Name: service}.String())
}

// Live reports whether a record has neither expired nor been deleted.
func (s *Store) Live(e *v1alpha1.LeasedEndpoint) bool {
	expired := s.outages.passed(s.deadline(e), e.TTL()) && !s.awaitsTrial(e)
	return e.DeletionTimestamp == nil && !expired && !s.refusedTooLong(e)
}

// refusedTooLong reports whether a record has outstayed the limit on refusals. An outage has no such limit.
func (s *Store) refusedTooLong(e *v1alpha1.LeasedEndpoint) bool {
	return s.reaper == Registry && e.TTL() > 0 && s.outages.passed(s.deadlines.limitOf(e, time.Now()), e.TTL())
}

// awaitsTrial reports whether a record cannot expire until a trial shows that it could have been renewed.
func (s *Store) awaitsTrial(e *v1alpha1.LeasedEndpoint) bool {
	return s.reaper == Registry && e.TTL() > 0 && !s.deadlines.passedTrial(e)
}

// due returns when a record is next to be tried, or to expire.
func (s *Store) due(e *v1alpha1.LeasedEndpoint) time.Time {
	if !s.awaitsTrial(e) {
		return s.deadline(e)
	}
	trial := s.deadline(e).Add(-lastChance(e.TTL()))
	if limit := s.deadlines.limitOf(e, time.Now()); limit.Before(trial) {
		return limit
	}
	return trial
}

// NextCheck returns how long a live record is sure to stay so.
func (s *Store) NextCheck(e *v1alpha1.LeasedEndpoint) time.Duration {
	overdue := time.Since(s.due(e))
	if overdue < 0 {
		return -overdue
	}
	// In an outage thousands are overdue, and must not take the time that their renewals need.
	return min(max(overdue/4, probeInterval/4), time.Second)
}

func (s *Store) deadline(e *v1alpha1.LeasedEndpoint) time.Time {
	if s.reaper == Controller && e.TTL() > 0 {
		return s.deadlines.orphanedAt(e, time.Now())
	}
	return s.deadlines.of(e, time.Now())
}

// Heard notes a renewal that could not be stored. Its owner lives all the same.
func (s *Store) Heard(key client.ObjectKey) { s.deadlines.extend(key, time.Now()) }

// NoteOutage notes a failure that any owner could have met.
func (s *Store) NoteOutage() { s.outages.note(time.Now()) }

// APIServerStarting reports whether the API server was down a moment ago. It may then refuse what it will allow.
func (s *Store) APIServerStarting() bool { return s.apiServer.starting() }

// reap deletes a record that has expired, and requeues any other for its deadline.
func (s *Store) reap(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	kept, err := s.Converge(ctx, req.NamespacedName, func(current *v1alpha1.LeasedEndpoint) *v1alpha1.LeasedEndpoint {
		s.deadlines.observe(req.NamespacedName, current, time.Now())
		if current == nil || !s.Live(current) {
			return nil
		}
		return current
	})
	if kept == nil {
		return reconcile.Result{}, err
	}
	s.tryIfDue(ctx, kept)
	return reconcile.Result{RequeueAfter: s.NextCheck(kept)}, err
}

// tryIfDue starts a record's trial in the background. After an outage the real renewals go first.
func (s *Store) tryIfDue(ctx context.Context, e *v1alpha1.LeasedEndpoint) {
	due := s.awaitsTrial(e) && time.Now().After(s.due(e)) && s.outages.repaid(e.TTL())
	if !due || !s.deadlines.beginTrial(e) {
		return
	}
	go func() {
		err := s.trials.try(context.WithoutCancel(ctx), e)
		s.deadlines.endTrial(e, err == nil, time.Now())
	}()
}
