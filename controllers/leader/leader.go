// Package leader has the controllers of a set's leader. They hold no credential for any member, work in one
// Namespace, and import no other controller.
//
//   - membership.go: each member's state, from its Lease.
//   - services.go: one ResourceImport for each Service, merged from its exports.
//   - gateways.go: one ResourceImport for each member's gateway.
//   - screening.go: the refusal of malformed exports that neither of those two reads.
//   - quota.go: which members have reached their quota.
//   - sets.go: which ClusterSet is served.
package leader

import (
	"context"
	"errors"
	"time"

	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/kube/report"
	"atoll.dev/atoll/internal/leadercache"
	"atoll.dev/atoll/internal/membership/clusterset"
)

// +kubebuilder:rbac:namespace=atoll-leader,groups=multicluster.atoll.dev,resources=clustersets;memberclusters,verbs=get;list;watch
// +kubebuilder:rbac:namespace=atoll-leader,groups=multicluster.atoll.dev,resources=clustersets/status;memberclusters/status;resourceexports/status,verbs=update
// +kubebuilder:rbac:namespace=atoll-leader,groups=multicluster.atoll.dev,resources=resourceexports,verbs=get;list;watch;delete
// +kubebuilder:rbac:namespace=atoll-leader,groups=multicluster.atoll.dev,resources=resourceimports,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:namespace=atoll-leader,groups=coordination.k8s.io,resources=leases,verbs=list;watch;create
// +kubebuilder:rbac:namespace=atoll-leader,groups=coordination.k8s.io,resources=leases,resourceNames=leader.atoll.dev,verbs=get;update
// +kubebuilder:rbac:namespace=atoll-leader,groups=events.k8s.io,resources=events,verbs=create;patch

// What members may do on the leader.
//
// +kubebuilder:rbac:namespace=atoll-leader,roleName=atoll-member-access,groups=multicluster.atoll.dev,resources=clustersets;resourceimports,verbs=list;watch
// +kubebuilder:rbac:namespace=atoll-leader,roleName=atoll-member-access,groups=multicluster.atoll.dev,resources=memberclusters,verbs=get;list;watch;update
// +kubebuilder:rbac:namespace=atoll-leader,roleName=atoll-member-access,groups=multicluster.atoll.dev,resources=resourceexports,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:namespace=atoll-leader,roleName=atoll-member-access,groups=coordination.k8s.io,resources=leases,verbs=get;list;create;update

// Setup adds the leader's controllers to mgr, whose election Lease is renewed every renewal.
func Setup(mgr manager.Manager, namespace string, renewal time.Duration) error {
	s := &store{
		InCluster: leadercache.InCluster{Config: mgr.GetConfig(), Namespace: namespace},
		events:    mgr.GetEventRecorder("atoll-leader"),
	}
	registerMetrics(s)
	return errors.Join(
		mgr.Add(s),
		setupSets(mgr, s),
		setupMembership(mgr, s, renewal),
		setupGateways(mgr, s),
		setupServices(mgr, s),
		setupScreening(mgr, s),
		setupQuotas(mgr, s),
	)
}

// store is the leader's own Namespace, as its controllers share it.
type store struct {
	leadercache.InCluster
	events events.EventRecorder
	meter  export.Meter
}

// each queues the requests that an object maps to, with the help of the latest leader cache.
func each[T client.Object](s *store, requests func(*leadercache.Cache, T) []reconcile.Request) handler.EventHandler {
	return enqueue.By(func(obj T) []reconcile.Request { return requests(s.Latest(), obj) })
}

// byName returns a request for each of some objects.
func byName[T client.Object](objects []T) (requests []reconcile.Request) {
	for _, obj := range objects {
		requests = append(requests, enqueue.Named(obj.GetName())...)
	}
	return requests
}

// leading is what every reconcile starts from.
type leading struct {
	*leadercache.Cache
	set      *v1alpha1.ClusterSet
	reporter report.Reporter
}

// reconciler returns how soon to requeue the request, or zero.
type reconciler func(context.Context, leading, reconcile.Request) (time.Duration, error)

// whileLeading runs do only with a synced cache and a ClusterSet. Without either
// nothing is known, so nothing is written; the next cache replays every object.
func (s *store) whileLeading(do reconciler) reconcile.Func {
	return converge.RetryingRejections(reconcile.Func(func(
		ctx context.Context, req reconcile.Request,
	) (reconcile.Result, error) {
		cache := s.Current()
		if cache == nil {
			return reconcile.Result{}, nil
		}
		set, err := clusterset.Leader(ctx, cache, s.Namespace)
		if set == nil {
			return reconcile.Result{}, err
		}
		after, err := do(ctx, leading{
			Cache:    cache,
			set:      set,
			reporter: report.Reporter{Cluster: cache.Cluster, Events: s.events, Namespace: s.Namespace},
		}, req)
		if err != nil {
			return reconcile.Result{}, cache.UnlessEnded(err)
		}
		return reconcile.Result{RequeueAfter: after}, nil
	}))
}
