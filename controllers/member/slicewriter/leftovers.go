package slicewriter

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/internal/endpoints"
	"atoll.dev/atoll/internal/export/origin"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/kube/enqueue"
)

// This file removes the slices that Kubernetes wrote while a Service had a selector.
// They are the one exception to rule 4: the annotation hands them over to us.

// +kubebuilder:rbac:groups="",resources=endpoints,verbs=get;delete

// legacyEndpoints is the deprecated kind that Kubernetes still keeps beside its slices.
type legacyEndpoints = corev1.Endpoints //nolint:staticcheck // It is only deleted.

// replacesSelector reports whether the source has taken the place of a Service's selector. service may be nil.
func (r *reconciler) replacesSelector(service *corev1.Service) bool {
	return service != nil && len(service.Spec.Selector) == 0 && r.source.ReplacesSelector(service)
}

// ifLeftOver returns the request for the Service of a slice that is left over.
func (r *reconciler) ifLeftOver(slice *discoveryv1.EndpointSlice) []reconcile.Request {
	key, ok := origin.ServiceOf(slice)
	if !ok || !endpoints.OfSelector(slice) {
		return nil
	}
	service, _ := kube.Peek[corev1.Service](context.Background(), r.local, key) // Its own event would come too.
	if !r.replacesSelector(service) {
		return nil
	}
	return enqueue.Service(key)
}

func (r *reconciler) leftovers(service *corev1.Service) []*discoveryv1.EndpointSlice {
	if !r.replacesSelector(service) {
		return nil
	}
	return slices.DeleteFunc(r.origins.Slices(client.ObjectKeyFromObject(service)),
		func(slice *discoveryv1.EndpointSlice) bool { return !endpoints.OfSelector(slice) })
}

// clearLeftover deletes a slice. If some of its endpoints could not move to ours, it keeps just those.
// A mirror goes all the same while the selector's own slices stand, since those keep them.
func (r *reconciler) clearLeftover(
	ctx context.Context, leftover *discoveryv1.EndpointSlice, stranded []discoveryv1.Endpoint, onlyMirrors bool,
) error {
	if endpoints.MirrorsPods(leftover) {
		if len(stranded) > 0 && onlyMirrors {
			return nil // Kubernetes would undo the change.
		}
		stranded = nil
		service, _ := origin.ServiceOf(leftover)
		_, err := converge.For[legacyEndpoints](r.uncached, nil).Converge(ctx, service, converge.Remove)
		if err != nil {
			return err
		}
	}
	// The cache has only a part of others' slices.
	_, err := converge.For[discoveryv1.EndpointSlice](r.uncached, nil).Converge(ctx,
		client.ObjectKeyFromObject(leftover),
		func(current *discoveryv1.EndpointSlice) *discoveryv1.EndpointSlice {
			if current == nil || len(stranded) == 0 {
				return nil
			}
			current.Endpoints = stranded
			return current.DeepCopy()
		})
	return err
}
