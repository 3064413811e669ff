// Package leased gives an annotated Service its LeasedEndpoints as EndpointSlices. It needs no ClusterSet.
//
// It only connects three others: records caches and reaps them, internal/endpoints decides, and slicewriter writes.
package leased

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/member/slicewriter"
	"atoll.dev/atoll/controllers/registry/records"
	"atoll.dev/atoll/internal/endpoints"
	"atoll.dev/atoll/internal/export/origin"
	"atoll.dev/atoll/internal/kube/enqueue"
)

// +kubebuilder:rbac:groups=multicluster.atoll.dev,resources=leasedendpoints,verbs=get;list;watch;delete

// Setup adds the package's controllers to mgr.
func Setup(mgr manager.Manager, origins *origin.Finder) error {
	store, err := records.Setup(mgr, records.Controller)
	if err != nil {
		return err
	}
	return slicewriter.Setup(mgr, origins, slicewriter.Source{
		Name:       v1alpha1.ManagedByRegistry,
		Annotation: v1alpha1.AnnotationLeasedEndpoints,
		Find: func(_ context.Context, service *corev1.Service) (*endpoints.Wanted, error) {
			return endpoints.FromRecords(service, store.Find(service.Namespace, service.Name))
		},
		Watch:            watchRecords,
		ReplacesSelector: endpoints.OnlyLeased,
	})
}

func watchRecords(b *builder.Builder) {
	b.Watches(&v1alpha1.LeasedEndpoint{},
		enqueue.By(func(e *v1alpha1.LeasedEndpoint) []reconcile.Request {
			return enqueue.Service(records.ServiceOf(e))
		}),
		builder.WithPredicates(enqueue.When(endpoints.RecordChanged)))
}
