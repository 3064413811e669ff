// Package portreadiness writes the EndpointSlices of a Service that is annotated with a Pod selector, so that each
// port is ready by itself. It needs no ClusterSet.
//
// It owns the cache of those Pods. internal/endpoints decides which ports are ready, and slicewriter writes.
package portreadiness

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/member/slicewriter"
	"atoll.dev/atoll/internal/endpoints"
	"atoll.dev/atoll/internal/export/origin"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/enqueue"
)

// +kubebuilder:rbac:groups="",resources=pods,verbs=list;watch

// finder finds the endpoints of annotated Services among the Pods.
type finder struct {
	local client.Reader
	// annotated has each annotated Service under its Namespace.
	annotated kube.Index[*corev1.Service]
	pods      *podCache
}

// Setup adds the package's controller to mgr.
func Setup(mgr manager.Manager, origins *origin.Finder) error {
	annotated, err := kube.AddIndex(mgr.GetCache(), &corev1.Service{}, v1alpha1.ManagedByReadiness, indexKeys)
	if err != nil {
		return err
	}
	podClient, err := apiutil.RESTClientForGVK(corev1.SchemeGroupVersion.WithKind("Pod"), false, false,
		mgr.GetConfig(), serializer.NewCodecFactory(mgr.GetScheme()), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	f := &finder{local: mgr.GetClient(), annotated: annotated}
	f.pods = &podCache{
		client:            podClient,
		servicesSelecting: f.servicesSelecting,
		started:           make(chan struct{}),
		byNamespace:       map[string]*podInformer{},
	}
	return slicewriter.Setup(mgr, origins, slicewriter.Source{
		Name:             v1alpha1.ManagedByReadiness,
		Annotation:       v1alpha1.AnnotationPodSelector,
		Find:             f.find,
		Watch:            f.watch,
		ReplacesSelector: isAnnotated,
	})
}

func isAnnotated(service *corev1.Service) bool {
	return metav1.HasAnnotation(service.ObjectMeta, v1alpha1.AnnotationPodSelector)
}

func indexKeys(service *corev1.Service) []string {
	if !isAnnotated(service) {
		return nil
	}
	return []string{service.Namespace}
}

func (f *finder) watch(b *builder.Builder) {
	b.WatchesRawSource(f.pods).
		Watches(&corev1.Service{}, enqueue.By(func(service *corev1.Service) []reconcile.Request {
			f.pods.setNeeded(service.Namespace, len(f.annotated.Get(service.Namespace)) > 0)
			return nil // slicewriter enqueues the Service itself.
		})).
		Watches(&corev1.Node{}, enqueue.By(f.pods.servicesOn),
			builder.WithPredicates(enqueue.When(endpoints.NodeChanged)))
}

// servicesSelecting returns the Services in a Namespace that select a Pod or, for nil, any Pod.
func (f *finder) servicesSelecting(namespace string, pod *corev1.Pod) (requests []reconcile.Request) {
	for _, service := range f.annotated.Get(namespace) {
		selector, _ := endpoints.PodSelector(service) // find reports a mistyped one.
		if pod == nil || selector.Matches(labels.Set(pod.Labels)) {
			requests = append(requests, enqueue.Service(client.ObjectKeyFromObject(service))...)
		}
	}
	return requests
}

func (f *finder) find(ctx context.Context, service *corev1.Service) (*endpoints.Wanted, error) {
	pods, synced := f.pods.list(service.Namespace)
	if !synced {
		return nil, nil
	}
	selector, mistyped := endpoints.PodSelector(service)
	wanted := endpoints.For(service)
	wanted.Placeholders = len(service.Spec.Selector) == 0
	nodes := map[string]*corev1.Node{}
	for _, pod := range pods {
		if !selector.Matches(labels.Set(pod.Labels)) {
			continue
		}
		name := pod.Spec.NodeName
		if _, known := nodes[name]; !known {
			node, err := kube.Peek[corev1.Node](ctx, f.local, client.ObjectKey{Name: name})
			if err != nil {
				return nil, err
			}
			nodes[name] = node
		}
		wanted.AddPod(pod, nodes[name])
	}
	wanted.NoAdditions = mistyped != nil
	return wanted, mistyped
}
