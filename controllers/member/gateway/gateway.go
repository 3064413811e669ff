// Package gateway elects a member's gateway, and publishes it as a ClusterInfo
// export. Both run on every replica: the elected one may die with the gateway's
// Node, and a failover must not wait for its Lease to run out.
package gateway

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/member/link"
	"atoll.dev/atoll/internal/wake"
)

// +kubebuilder:rbac:groups="",resources=nodes,verbs=get;list;watch
// +kubebuilder:rbac:groups=networking.k8s.io,resources=servicecidrs,verbs=list;watch
// +kubebuilder:rbac:namespace=atoll-system,groups=multicluster.atoll.dev,resources=clustergateways,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:namespace=atoll-system,groups=multicluster.atoll.dev,resources=clustergateways/status,verbs=update

// Setup adds the package's controllers to mgr.
func Setup(mgr manager.Manager, l *link.Link) error {
	return errors.Join(watching(mgr, l, "gateway-election").Complete(&elector{l}), setupPublisher(mgr, l))
}

// watching starts a controller with the sources that both have.
func watching(mgr manager.Manager, l *link.Link, name string) *builder.Builder {
	return builder.ControllerManagedBy(mgr).Named(name).WithOptions(wake.EveryReplica()).
		Watches(&corev1.Node{}, wake.Always, builder.WithPredicates(wake.When(nodeChanged))).
		Watches(&v1alpha1.ClusterSet{}, wake.Always).
		Watches(&v1alpha1.ClusterGateway{}, wake.Always).
		WatchesRawSource(l.Changes(wake.Only))
}

// TrimNode is the cache's transform for Nodes. It keeps only what this package
// reads: the rest is most of a Node's size, and all of its churn.
func TrimNode(obj any) (any, error) {
	node, ok := obj.(*corev1.Node)
	if !ok {
		return obj, nil
	}
	trimmed := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: node.Name, UID: node.UID, ResourceVersion: node.ResourceVersion, DeletionTimestamp: node.DeletionTimestamp,
			Labels:      pick(node.Labels, v1alpha1.GatewayCandidate),
			Annotations: pick(node.Annotations, v1alpha1.GatewayCandidate, v1alpha1.AnnotationGatewayIP),
		},
		Spec:   corev1.NodeSpec{PodCIDRs: node.Spec.PodCIDRs},
		Status: corev1.NodeStatus{Addresses: node.Status.Addresses},
	}
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady {
			trimmed.Status.Conditions = []corev1.NodeCondition{{Type: c.Type, Status: c.Status}}
		}
	}
	return trimmed, nil
}

func pick(from map[string]string, keys ...string) map[string]string {
	picked := map[string]string{}
	for key, value := range from {
		if slices.Contains(keys, key) {
			picked[key] = value
		}
	}
	return picked
}

func nodeChanged(before, after *corev1.Node) bool {
	old := *before
	old.ResourceVersion = after.ResourceVersion
	return !equality.Semantic.DeepEqual(&old, after)
}

func listNodes(ctx context.Context, reader client.Reader) ([]corev1.Node, error) {
	var nodes corev1.NodeList
	err := reader.List(ctx, &nodes, client.UnsafeDisableDeepCopy)
	return nodes.Items, err
}

func activeKey(l *link.Link) client.ObjectKey {
	return client.ObjectKey{Namespace: l.Namespace, Name: v1alpha1.ActiveGatewayName}
}
