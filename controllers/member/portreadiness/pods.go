package portreadiness

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/internal/endpoints"
	"atoll.dev/atoll/internal/kube"
)

// pods caches those of a Namespace for as long as a Service there asks for them.
type pods struct {
	client rest.Interface
	// selecting returns the Services that care for a Pod or, for nil, for any in a Namespace.
	selecting func(namespace string, pod *corev1.Pod) []reconcile.Request

	mu      sync.Mutex
	running map[string]*namespaced
	// ctx and queue are the controller's, once it has started. wanted waits for that.
	ctx    context.Context
	queue  workqueue.TypedRateLimitingInterface[reconcile.Request]
	wanted map[string]bool
}

type namespaced struct {
	cache.SharedIndexInformer
	stop context.CancelFunc
}

func newPods(config *rest.Config, selecting func(string, *corev1.Pod) []reconcile.Request) (*pods, error) {
	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeProtobuf
	core, err := coreclient.NewForConfig(config)
	return &pods{client: core.RESTClient(), selecting: selecting, running: map[string]*namespaced{}, wanted: map[string]bool{}}, err
}

// Start implements source.Source.
func (p *pods) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ctx, p.queue = ctx, queue
	for namespace := range p.wanted {
		p.run(namespace)
	}
	return nil
}

// keep starts or stops the cache of a Namespace.
func (p *pods) keep(namespace string, wanted bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch n := p.running[namespace]; {
	case !wanted:
		if n != nil {
			n.stop()
		}
		delete(p.running, namespace)
		delete(p.wanted, namespace)
	case p.ctx == nil:
		p.wanted[namespace] = true
	case n == nil:
		p.run(namespace)
	}
}

func (p *pods) run(namespace string) {
	wake := func(obj any) {
		pod, _ := obj.(*corev1.Pod) // Of one whose deletion was missed, the labels are not sure.
		for _, request := range p.selecting(namespace, pod) {
			p.queue.Add(request)
		}
	}
	informer := kube.NewInformer(cache.NewListWatchFromClient(p.client, "pods", namespace, fields.Everything()), &corev1.Pod{}, 0, nil)
	// Neither fails on an informer that has not started.
	utilruntime.Must(informer.SetTransform(func(obj any) (any, error) { return endpoints.TrimPod(obj.(*corev1.Pod)), nil }))
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: wake, DeleteFunc: wake, UpdateFunc: func(before, after any) {
		wake(before)
		wake(after)
	}})
	utilruntime.Must(err)

	ctx, stop := context.WithCancel(p.ctx)
	p.running[namespace] = &namespaced{informer, stop}
	go informer.RunWithContext(ctx)
	go func() {
		if cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
			wake(nil)
		}
	}()
}

// in returns the cache's own Pods. If they are not known yet, the Services are woken once they are.
func (p *pods) in(namespace string) (all []*corev1.Pod, synced bool) {
	p.mu.Lock()
	n := p.running[namespace]
	p.mu.Unlock()
	if n == nil || !n.HasSynced() {
		return nil, false
	}
	for _, obj := range n.GetStore().List() {
		all = append(all, obj.(*corev1.Pod))
	}
	return all, true
}
