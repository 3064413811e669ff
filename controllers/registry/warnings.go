package registry

import (
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/registry/records"
	"atoll.dev/atoll/internal/endpoints"
	"atoll.dev/atoll/internal/keys"
	"atoll.dev/atoll/internal/kube"
)

// +kubebuilder:rbac:groups="",resources=services,verbs=list;watch

// CacheOptions returns what the manager's cache must and must not hold.
func CacheOptions() cache.Options {
	return cache.Options{
		NewInformer:      kube.NewInformer,
		DefaultTransform: cache.TransformStripManagedFields(),
		ByObject:         map[client.Object]cache.ByObject{&corev1.Service{}: {Transform: trimService}},
	}
}

// trimService drops the bulk of a Service, of which no warning tells.
func trimService(obj any) (any, error) {
	if service, ok := obj.(*corev1.Service); ok {
		unrelated := func(key, _ string) bool { return !keys.MeantForAtoll(key) }
		maps.DeleteFunc(service.Annotations, unrelated)
		maps.DeleteFunc(service.Labels, unrelated)
		service.ManagedFields, service.OwnerReferences, service.Status = nil, nil, corev1.ServiceStatus{}
	}
	return obj, nil
}

// warnings say why a stored record gives its Service no endpoint. They are no refusal, since a host may well start
// before its Service is made.
func (s *service) warnings(ctx context.Context, record *v1alpha1.LeasedEndpoint) (messages []string) {
	target, err := kube.Peek[corev1.Service](ctx, s.services, records.ServiceOf(record))
	if err != nil {
		return nil // The record is stored, so the call has not failed.
	}
	for _, p := range endpoints.WhyUnused(target, record) {
		messages = append(messages, p.Message)
	}
	return messages
}
