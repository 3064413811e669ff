// Package gateway has two controllers. The elector (elect.go) keeps a member's ClusterGateway, and the publisher
// (publish.go) exports it to the leader as a ClusterInfo, with the member's networks and its proxy (declare.go).
// They read and write; the rules that choose the Node are in package election.
//
// Both run on every replica: the replica that holds the leader lock may die with the gateway's Node, and a failover
// must not wait for that lock to expire.
package gateway

import (
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/member/link"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/enqueue"
)

// +kubebuilder:rbac:groups="",resources=nodes,verbs=get;list;watch
// +kubebuilder:rbac:groups=networking.k8s.io,resources=servicecidrs,verbs=list;watch
// +kubebuilder:rbac:namespace=atoll-system,groups=multicluster.atoll.dev,resources=clustergateways,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:namespace=atoll-system,groups=multicluster.atoll.dev,resources=clustergateways/status,verbs=update

// Setup adds the package's controllers to mgr.
func Setup(mgr manager.Manager, l *link.Link) error {
	n := &nodes{local: l.Local, cached: kube.FromNodes[nodeSummary]{Derive: summarize}}
	return errors.Join(setupElector(mgr, l, n), setupPublisher(mgr, l, n))
}

// newController starts a controller with the watches that both have.
func newController(mgr manager.Manager, l *link.Link, n *nodes, name string) *builder.Builder {
	return builder.ControllerManagedBy(mgr).
		Named(name).
		WithOptions(enqueue.EveryReplicaOptions()).
		Watches(&corev1.Node{}, n.cached.Forgetting(enqueue.SingletonRequest),
			builder.WithPredicates(enqueue.When(kube.NodeChanged))).
		Watches(&v1alpha1.ClusterSet{}, enqueue.Singleton).
		Watches(&v1alpha1.ClusterGateway{}, enqueue.Singleton).
		Watches(&appsv1.DaemonSet{}, enqueue.Singleton).
		WatchesRawSource(l.Changes(enqueue.SingletonRequest))
}

// named passes the events of one object in Atoll's own Namespace.
func named(l *link.Link, name string) builder.Predicates {
	return builder.WithPredicates(predicate.NewPredicateFuncs(func(obj client.Object) bool {
		return obj.GetNamespace() == l.Namespace && obj.GetName() == name
	}))
}

func activeKey(l *link.Link) client.ObjectKey {
	return client.ObjectKey{Namespace: l.Namespace, Name: v1alpha1.ActiveGatewayName}
}
