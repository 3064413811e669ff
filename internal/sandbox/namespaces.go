package sandbox

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
)

// namespacePeriod is how often a cluster is searched for Namespaces that are being deleted.
const namespacePeriod = 500 * time.Millisecond

// startFinishingNamespaces stands in for kube-controller-manager, without which no Namespace ever goes.
func (s *Sandbox) startFinishingNamespaces() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for _, c := range s.Clusters {
		running.Go(func() {
			wait.UntilWithContext(ctx, func(ctx context.Context) {
				_ = c.finishNamespaces(ctx) // The user may have stopped the API server. The next round tries again.
			}, namespacePeriod)
		})
	}
	return func() {
		cancel()
		running.Wait()
	}
}

func (c *Cluster) finishNamespaces(ctx context.Context) error {
	var namespaces corev1.NamespaceList
	err := c.Client.List(ctx, &namespaces)
	for _, namespace := range namespaces.Items {
		if namespace.DeletionTimestamp != nil && len(namespace.Spec.Finalizers) > 0 {
			err = errors.Join(err, c.finishNamespace(ctx, &namespace))
		}
	}
	return err
}

// finishNamespace lets a Namespace go once it is empty. What it held would otherwise be back with the next of its name.
func (c *Cluster) finishNamespace(ctx context.Context, namespace *corev1.Namespace) error {
	if namespace.Name == c.Role.Namespace() {
		for _, p := range c.Own() {
			p.Kill() // It stands for a Pod there, and would fail for ever without its ServiceAccount.
		}
	}
	empty, err := c.emptyNamespace(ctx, namespace.Name)
	if err != nil || !empty {
		return err
	}
	namespace.Spec.Finalizers = nil
	return c.Client.SubResource("finalize").Update(ctx, namespace)
}

// emptyNamespace deletes all that a Namespace holds, and reports whether it has gone. A finalizer may keep some.
func (c *Cluster) emptyNamespace(ctx context.Context, namespace string) (bool, error) {
	config := rest.CopyConfig(c.Config)
	config.WarningHandler, config.Timeout = rest.NoWarnings{}, probeTimeout // Some kinds are deprecated.
	resources, err := deletableResources(config)
	if err != nil {
		return false, err
	}
	objects, err := metadata.NewForConfig(config)
	if err != nil {
		return false, err
	}
	empty := true
	atOnce := *metav1.NewDeleteOptions(0) // No kubelet would end a Pod.
	for resource := range resources {
		inside := objects.Resource(resource).Namespace(namespace)
		if err := inside.DeleteCollection(ctx, atOnce, metav1.ListOptions{}); err != nil {
			return false, err
		}
		left, err := inside.List(ctx, metav1.ListOptions{Limit: 1})
		if err != nil {
			return false, err
		}
		empty = empty && len(left.Items) == 0
	}
	return empty, nil
}

func deletableResources(config *rest.Config) (map[schema.GroupVersionResource]struct{}, error) {
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	all, err := server.ServerPreferredNamespacedResources()
	if err != nil {
		return nil, err
	}
	deletable := discovery.SupportsAllVerbs{Verbs: []string{"list", "deletecollection"}}
	return discovery.GroupVersionResources(discovery.FilteredBy(deletable, all))
}
