// Package records caches the LeasedEndpoints, and reaps those that expire. Every
// replica of the registry and of the member's controller does both. None holds a
// timer that the others lack: each judges the stored expiry, and a renewal always wins.
package records

import (
	"context"
	"errors"
	"slices"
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

// Store is one process's access to the records.
type Store struct {
	*converge.Writer[v1alpha1.LeasedEndpoint, *v1alpha1.LeasedEndpoint]
	byService kube.Index[*v1alpha1.LeasedEndpoint]
	contact   *contact
}

// Setup adds the cache and the reaper to mgr.
func Setup(mgr manager.Manager) (_ *Store, err error) {
	s := &Store{Writer: converge.For[v1alpha1.LeasedEndpoint](converge.NewCluster(mgr.GetClient(), mgr.GetAPIReader()), nil)}
	if s.byService, err = kube.AddIndex(mgr.GetCache(), &v1alpha1.LeasedEndpoint{}, "service", func(e *v1alpha1.LeasedEndpoint) []string {
		return []string{ServiceOf(e).String(), types.NamespacedName{Namespace: e.Namespace}.String()}
	}); err != nil {
		return nil, err
	}
	s.contact = &contact{live: mgr.GetAPIReader(), needed: s.byService.Any}
	options := enqueue.EveryReplicaOptions()
	options.MaxConcurrentReconciles = enqueue.ServiceWorkers
	return s, errors.Join(mgr.Add(s.contact),
		builder.ControllerManagedBy(mgr).Named("reaper").WithOptions(options).For(&v1alpha1.LeasedEndpoint{}).Complete(reconcile.Func(s.reap)))
}

// Find returns the cache's own records of a Service or, for no name, of a Namespace. Some may have expired.
func (s *Store) Find(namespace, service string) []*v1alpha1.LeasedEndpoint {
	return s.byService.Get(types.NamespacedName{Namespace: namespace, Name: service}.String())
}

// ServiceOf returns a record's Service.
func ServiceOf(e *v1alpha1.LeasedEndpoint) types.NamespacedName {
	return types.NamespacedName{Namespace: e.Namespace, Name: e.Spec.Service}
}

// Changed reports whether an update is more than a renewal.
func Changed(before, after *v1alpha1.LeasedEndpoint) bool {
	return before.UID != after.UID || !before.DeletionTimestamp.Equal(after.DeletionTimestamp) || before.Spec.Service != after.Spec.Service ||
		!slices.Equal(before.Spec.Addresses, after.Spec.Addresses) || !slices.Equal(before.Spec.Ports, after.Spec.Ports)
}

func (s *Store) reap(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	var wait time.Duration
	_, err := s.Converge(ctx, req.NamespacedName, func(current *v1alpha1.LeasedEndpoint) *v1alpha1.LeasedEndpoint {
		if wait = 0; current == nil || s.contact.outlasts(current.Spec.ExpiresAt.Time) {
			return nil
		}
		wait = max(time.Until(current.Spec.ExpiresAt.Time), probeInterval/2)
		return current
	})
	return reconcile.Result{RequeueAfter: wait}, err
}
