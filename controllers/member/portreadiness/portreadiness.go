// Package portreadiness writes the EndpointSlices of a Service that is annotated
// with a Pod selector, so that each port is ready by itself. It needs no set.
package portreadiness

import (
	"context"
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/member/slicewriter"
	"atoll.dev/atoll/internal/endpoints"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/network"
	"atoll.dev/atoll/internal/problem"
)

// +kubebuilder:rbac:groups="",resources=pods,verbs=list;watch

// anywhere is the key under which the index has every Service that asks.
const anywhere = ""

type finder struct {
	local client.Reader
	// asking has the annotated Services, by Namespace.
	asking kube.Index[*corev1.Service]
	pods   *pods
}

// Setup adds the package's controller to mgr.
func Setup(mgr manager.Manager) (err error) {
	f := &finder{local: mgr.GetClient()}
	source := slicewriter.Source{Name: v1alpha1.ManagedByReadiness, Annotation: v1alpha1.AnnotationPodSelector, Find: f.find}
	if f.asking, err = kube.AddIndex(mgr.GetCache(), &corev1.Service{}, source.Name, func(service *corev1.Service) []string {
		if source.IfAsking(service) == nil {
			return nil
		}
		return []string{service.Namespace, anywhere}
	}); err != nil {
		return err
	}
	if f.pods, err = newPods(mgr.GetConfig(), f.selecting); err != nil {
		return err
	}
	return slicewriter.Setup(mgr, source, func(b *builder.Builder) *builder.Builder {
		return b.WatchesRawSource(f.pods).
			Watches(&corev1.Service{}, enqueue.By(func(service *corev1.Service) []reconcile.Request {
				f.pods.keep(service.Namespace, len(f.asking.Get(service.Namespace)) > 0)
				return nil
			})).
			Watches(&corev1.Node{}, enqueue.By(func(*corev1.Node) []reconcile.Request { return f.selecting(anywhere, nil) }), builder.WithPredicates(enqueue.When(nodeChanged)))
	})
}

func nodeChanged(before, after *corev1.Node) bool {
	return network.NodeReady(before) != network.NodeReady(after) || before.Labels[corev1.LabelTopologyZone] != after.Labels[corev1.LabelTopologyZone]
}

func selectorOf(service *corev1.Service) (labels.Selector, error) {
	text := strings.TrimSpace(service.Annotations[v1alpha1.AnnotationPodSelector])
	if text == "" {
		return nil, errors.New("it is empty")
	}
	return labels.Parse(text)
}

// selecting returns the Services in a Namespace that select a Pod or, for nil, any.
func (f *finder) selecting(namespace string, pod *corev1.Pod) (requests []reconcile.Request) {
	for _, service := range f.asking.Get(namespace) {
		if selector, err := selectorOf(service); err == nil && (pod == nil || selector.Matches(labels.Set(pod.Labels))) {
			requests = append(requests, enqueue.Service(client.ObjectKeyFromObject(service))...)
		}
	}
	return requests
}

func (f *finder) find(ctx context.Context, service *corev1.Service) (*endpoints.Wanted, error) {
	selector, err := selectorOf(service)
	if err != nil {
		return nil, problem.New(v1alpha1.ReasonInvalidAnnotation,
			"%s is no label selector (%v): write it as for kubectl, such as app=db,tier in (hot). Until then its slices stay as they are", v1alpha1.AnnotationPodSelector, err)
	}
	all, synced := f.pods.in(service.Namespace)
	if !synced {
		return nil, nil
	}
	wanted := endpoints.For(service)
	for _, pod := range all {
		if !selector.Matches(labels.Set(pod.Labels)) {
			continue
		}
		node, err := kube.Peek[corev1.Node](ctx, f.local, client.ObjectKey{Name: pod.Spec.NodeName})
		if err != nil {
			return nil, err
		}
		endpoints.AddPod(wanted, service, pod, node)
	}
	return wanted, nil
}
