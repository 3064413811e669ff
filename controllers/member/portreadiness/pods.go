package portreadiness

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/internal/endpoints"
	"atoll.dev/atoll/internal/kube"
)

const byNode = "node"

// podCache caches the Pods of a Namespace for as long as a Service there has the annotation.
type podCache struct {
	client rest.Interface
	// servicesSelecting returns the Services in a Namespace that select a Pod or, for nil, any Pod.
	servicesSelecting func(namespace string, pod *corev1.Pod) []reconcile.Request

	// started is closed once ctx and queue are the controller's.
	started chan struct{}
	ctx     context.Context
	queue   workqueue.TypedRateLimitingInterface[reconcile.Request]

	mu          sync.Mutex
	byNamespace map[string]*podInformer
}

type podInformer struct {
	cache.SharedIndexInformer
	stop context.CancelFunc
}

// Start implements source.Source.
func (c *podCache) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	c.ctx, c.queue = ctx, queue
	close(c.started)
	return nil
}

// setNeeded starts or stops the informer of a Namespace.
func (c *podCache) setNeeded(namespace string, needed bool) {
	<-c.started // A controller starts its sources side by side, so a Service's event may come a moment early.
	c.mu.Lock()
	defer c.mu.Unlock()
	switch informer := c.byNamespace[namespace]; {
	case needed && informer == nil:
		c.byNamespace[namespace] = c.startInformer(namespace)
	case !needed && informer != nil:
		informer.stop()
		delete(c.byNamespace, namespace)
	}
}

func (c *podCache) startInformer(namespace string) *podInformer {
	enqueueServices := func(obj any) {
		// A Pod whose deletion was missed may have had other labels. It is nil here, which enqueues every Service.
		pod, _ := obj.(*corev1.Pod)
		for _, request := range c.servicesSelecting(namespace, pod) {
			c.queue.Add(request)
		}
	}
	source := cache.NewListWatchFromClient(c.client, "pods", namespace, fields.Everything())
	informer := kube.NewInformer(source, &corev1.Pod{}, 0, cache.Indexers{
		byNode: func(obj any) ([]string, error) { return []string{obj.(*corev1.Pod).Spec.NodeName}, nil },
	})
	// Neither call fails on an informer that has not started.
	utilruntime.Must(informer.SetTransform(func(obj any) (any, error) {
		return endpoints.TrimPod(obj.(*corev1.Pod)), nil
	}))
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: enqueueServices,
		UpdateFunc: func(before, after any) {
			if endpoints.PodChanged(before.(*corev1.Pod), after.(*corev1.Pod)) {
				enqueueServices(before)
				enqueueServices(after)
			}
		},
		DeleteFunc: enqueueServices,
	})
	utilruntime.Must(err)

	ctx, stop := context.WithCancel(c.ctx)
	go informer.RunWithContext(ctx)
	go func() {
		if cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
			enqueueServices(nil)
		}
	}()
	return &podInformer{informer, stop}
}

// servicesOn returns the Services that select a Pod on a Node.
func (c *podCache) servicesOn(node *corev1.Node) (requests []reconcile.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for namespace, informer := range c.byNamespace {
		pods, _ := informer.GetIndexer().ByIndex(byNode, node.Name) // It fails only for an index that does not exist.
		for _, pod := range pods {
			requests = append(requests, c.servicesSelecting(namespace, pod.(*corev1.Pod))...)
		}
	}
	return requests
}

// list returns the cache's own Pods of a Namespace. If they are not synced, its Services are enqueued once they are.
func (c *podCache) list(namespace string) (pods []*corev1.Pod, synced bool) {
	c.mu.Lock()
	informer := c.byNamespace[namespace]
	c.mu.Unlock()
	if informer == nil || !informer.HasSynced() {
		return nil, false
	}
	for _, obj := range informer.GetStore().List() {
		pods = append(pods, obj.(*corev1.Pod))
	}
	return pods, true
}
