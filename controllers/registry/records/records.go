// Package records caches the LeasedEndpoints, and reaps those that expire. Every replica of the registry and of the
// member's controller does both. None has a timer that the others lack: each goes by the stored expiry, and a renewal
// always wins.
//
// It imports neither of the controllers that use it.
package records

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/kube/enqueue"
)

// reapers is how many expired records are deleted at once.
const reapers = 16

// Store is one process's access to the records.
type Store struct {
	*converge.Writer[v1alpha1.LeasedEndpoint, *v1alpha1.LeasedEndpoint]
	byService kube.Index[*v1alpha1.LeasedEndpoint]
	apiServer *apiServerProbe
}

// Setup adds the cache and the reaper to mgr.
func Setup(mgr manager.Manager) (*Store, error) {
	byService, err := kube.AddIndex(mgr.GetCache(), &v1alpha1.LeasedEndpoint{}, "service", indexKeys)
	if err != nil {
		return nil, err
	}
	s := &Store{
		Writer:    converge.For[v1alpha1.LeasedEndpoint](converge.NewCluster(mgr.GetClient(), mgr.GetAPIReader()), nil),
		byService: byService,
		apiServer: &apiServerProbe{live: mgr.GetAPIReader(), needed: byService.Any},
	}
	options := enqueue.EveryReplicaOptions()
	options.MaxConcurrentReconciles = reapers
	reaper := builder.ControllerManagedBy(mgr).Named("reaper").WithOptions(options).For(&v1alpha1.LeasedEndpoint{})
	return s, errors.Join(mgr.Add(s.apiServer), reaper.Complete(reconcile.Func(s.reap)))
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

// reap deletes a record that has expired, and requeues any other for its expiry.
func (s *Store) reap(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	kept, err := s.Converge(ctx, req.NamespacedName, func(current *v1alpha1.LeasedEndpoint) *v1alpha1.LeasedEndpoint {
		if current == nil || s.apiServer.mayReap(current.Spec.ExpiresAt.Time) {
			return nil
		}
		return current
	})
	if kept == nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: max(time.Until(kept.Spec.ExpiresAt.Time), probeInterval/2)}, err
}
