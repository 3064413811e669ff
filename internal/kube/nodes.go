package kube

import (
	"context"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/apis/v1alpha1"
)

var nodeLabels = []string{v1alpha1.GatewayCandidate, corev1.LabelTopologyZone, corev1.LabelOSStable}

// TrimNode is the cache's transform for Nodes. It keeps only what Atoll
// reads: the rest is most of a Node's size, and all of its churn.
func TrimNode(obj any) (any, error) {
	node, ok := obj.(*corev1.Node)
	if !ok {
		return obj, nil
	}
	trimmed := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name:              node.Name,
			UID:               node.UID,
			ResourceVersion:   node.ResourceVersion,
			DeletionTimestamp: node.DeletionTimestamp,
			Labels:            pick(node.Labels, nodeLabels...),
			Annotations:       pick(node.Annotations, v1alpha1.GatewayCandidate, v1alpha1.AnnotationGatewayIP),
		},
		Spec:   corev1.NodeSpec{PodCIDRs: node.Spec.PodCIDRs, Unschedulable: node.Spec.Unschedulable},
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

// NodeChanged reports whether two versions of a trimmed Node differ in more than their resourceVersion.
func NodeChanged(before, after *corev1.Node) bool {
	old := *before
	old.ResourceVersion = after.ResourceVersion
	return !equality.Semantic.DeepEqual(&old, after)
}

// ListNodes returns every Node. They may be a cache's own, and must not be changed.
func ListNodes(ctx context.Context, reader client.Reader) ([]corev1.Node, error) {
	var nodes corev1.NodeList
	err := reader.List(ctx, &nodes, client.UnsafeDisableDeepCopy)
	return nodes.Items, err
}

// FromNodes keeps what a controller works out from all the Nodes in a cache, until one of them changes.
type FromNodes[T any] struct {
	Derive func([]corev1.Node) T

	mu    sync.Mutex
	value *T
}

// Get returns what must not be changed.
func (f *FromNodes[T]) Get(ctx context.Context, cached client.Reader) (value T, _ error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.value == nil {
		nodes, err := ListNodes(ctx, cached)
		if err != nil {
			return value, err
		}
		f.value = new(f.Derive(nodes))
	}
	return *f.value, nil
}

// Forgetting is for the handler of the Nodes' events. It forgets the value before it returns the requests.
func (f *FromNodes[T]) Forgetting(requests func(context.Context) []reconcile.Request) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, _ client.Object) []reconcile.Request {
		f.mu.Lock()
		f.value = nil
		f.mu.Unlock()
		return requests(ctx)
	})
}
