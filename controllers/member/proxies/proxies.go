// Package proxies looks after a member's proxies. It makes their key (key.go), turns what they say on their
// Leases into conditions (health.go), deletes the Leases of dead ones (expiry.go), and keeps the slices that list
// them equal to those that serve (refresh.go).
package proxies

import (
	"context"
	"errors"

	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/member/link"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/network/proxy/replicas"
)

// Setup adds the package's controllers to mgr.
func Setup(mgr manager.Manager, l *link.Link) error {
	return errors.Join(setupKey(mgr, l), setupHealth(mgr, l), setupRefresh(mgr, l))
}

// TheirLeases passes the events of the proxies' Leases.
var TheirLeases = predicate.NewPredicateFuncs(func(lease client.Object) bool {
	return lease.GetLabels()[v1alpha1.LabelManagedBy] == v1alpha1.ManagedByProxy
})

// Replicas returns what the member's proxies say of themselves.
func Replicas(ctx context.Context, l *link.Link) (replicas.Replicas, error) {
	all, err := leases(ctx, l)
	return replicas.Read(all), err
}

func leases(ctx context.Context, l *link.Link) ([]coordinationv1.Lease, error) {
	var list coordinationv1.LeaseList
	err := l.Local.List(ctx, &list, client.InNamespace(l.Namespace), client.UnsafeDisableDeepCopy,
		client.MatchingLabels(converge.OwnedBy(v1alpha1.ManagedByProxy)))
	return list.Items, err
}
