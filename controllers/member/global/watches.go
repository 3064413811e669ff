package global

import (
	"context"
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/member/link"
	"atoll.dev/atoll/internal/endpoints"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/serviceimport"
)

const workers = 8

// Setup adds the package's controller to mgr.
func Setup(mgr manager.Manager, l *link.Link) (*Reconciler, error) {
	r := &Reconciler{Link: l}
	var slicesErr, derivedErr error
	r.slices, slicesErr = kube.AddIndex(mgr.GetCache(), &discoveryv1.EndpointSlice{}, "global", keysBy(ofSlice))
	r.derived, derivedErr = kube.AddIndex(mgr.GetCache(), &corev1.Service{}, "global", keysBy(ofDerived))
	if err := errors.Join(slicesErr, derivedErr); err != nil {
		return nil, err
	}
	return r, builder.ControllerManagedBy(mgr).Named("global").WithOptions(enqueue.ElectedOptions(workers)).
		Watches(&corev1.Service{}, enqueue.By(r.afterService)).
		Watches(&mcs.ServiceImport{}, enqueue.By(ifConcerned)).
		Watches(&discoveryv1.EndpointSlice{}, enqueue.By(r.afterSlice)).
		Complete(converge.RetryingRejections(r))
}

func keysBy[T client.Object](nameOf func(T) string) func(T) []string {
	return func(obj T) []string {
		if name := nameOf(obj); name != "" {
			return []string{types.NamespacedName{Namespace: obj.GetNamespace(), Name: name}.String()}
		}
		return nil
	}
}

// ofSlice returns the Service for which Atoll has imported, copied or written a slice, or "".
func ofSlice(slice *discoveryv1.EndpointSlice) string {
	if serviceimport.IsGlobalCopy(slice) {
		service, _, _ := strings.Cut(slice.Name, ".") // Nobody can edit that.
		return service
	}
	if serviceimport.Marked(slice) {
		service, _ := serviceimport.Origin(slice)
		return service
	}
	if strings.HasSuffix(slice.Labels[discoveryv1.LabelManagedBy], v1alpha1.SliceManagerSuffix) {
		return slice.Labels[discoveryv1.LabelServiceName]
	}
	return ""
}

// ofDerived returns the Service that another was derived for, or "".
func ofDerived(service *corev1.Service) string { return service.Labels[v1alpha1.LabelService] }

// ifConcerned returns the request for a Service or a ServiceImport that is global, or says that it is not.
func ifConcerned(obj client.Object) []reconcile.Request {
	_, annotated := obj.GetAnnotations()[v1alpha1.AnnotationGlobal]
	if annotated || obj.GetLabels()[v1alpha1.LabelManagedBy] == v1alpha1.ManagedByGlobal {
		return enqueue.Service(client.ObjectKeyFromObject(obj))
	}
	return nil
}

// byName returns the request for a name under which the Service or the ServiceImport is concerned.
func (r *Reconciler) byName(key types.NamespacedName) []reconcile.Request {
	ctx := context.Background()
	service, _ := kube.Peek[corev1.Service](ctx, r.Local, key) // If either is not there yet, its own event follows.
	imported, _ := kube.Peek[mcs.ServiceImport](ctx, r.Local, key)
	return append(ifConcerned(kube.OrNew(service)), ifConcerned(kube.OrNew(imported))...)
}

func (r *Reconciler) afterService(service *corev1.Service) []reconcile.Request {
	if name := ofDerived(service); name != "" {
		return r.byName(types.NamespacedName{Namespace: service.Namespace, Name: name})
	}
	return append(ifConcerned(service), r.byName(client.ObjectKeyFromObject(service))...)
}

func (r *Reconciler) afterSlice(slice *discoveryv1.EndpointSlice) []reconcile.Request {
	key := types.NamespacedName{Namespace: slice.Namespace, Name: ofSlice(slice)}
	switch {
	case key.Name == "":
		return nil
	case serviceimport.IsGlobalCopy(slice), endpoints.YieldsPorts(slice) && !serviceimport.Marked(slice):
		return enqueue.Service(key) // It may be left from a Service that is no longer global.
	}
	return r.byName(key)
}
