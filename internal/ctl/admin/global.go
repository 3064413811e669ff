package admin

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/endpoints"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/membership/about"
)

// removeGlobal gives each global Service its own endpoints back, and then takes the peers' away.
func (a Admin) removeGlobal(ctx context.Context) error {
	failures := errors.Join(
		a.restorePorts(ctx, v1alpha1.ManagedByReadiness),
		a.restorePorts(ctx, v1alpha1.ManagedByRegistry),
		a.removeAll(ctx, &discoveryv1.EndpointSliceList{},
			client.MatchingLabels{discoveryv1.LabelManagedBy: v1alpha1.GlobalSliceManager}),
	)
	var made corev1.ServiceList
	failures = errors.Join(failures, a.Client.List(ctx, &made, managedBy(v1alpha1.ManagedByGlobal)))
	for _, service := range made.Items {
		if export.MadeForImport(&service) {
			failures = errors.Join(failures, a.remove(ctx, &service))
		}
	}
	return failures
}

func (a Admin) restorePorts(ctx context.Context, manager string) error {
	var written discoveryv1.EndpointSliceList
	failures := a.Client.List(ctx, &written, managedBy(manager))
	for _, slice := range written.Items {
		if a.DryRun || !endpoints.YieldsPorts(&slice) {
			continue
		}
		_, err := writer[discoveryv1.EndpointSlice](a.Client, nil).Converge(ctx, client.ObjectKeyFromObject(&slice),
			func(current *discoveryv1.EndpointSlice) *discoveryv1.EndpointSlice {
				if current != nil {
					endpoints.SetPorts(current, endpoints.AllPorts(current), nil)
				}
				return current
			})
		failures = errors.Join(failures, err)
	}
	return failures
}

// removeProperties deletes the ClusterProperties that the controller wrote. Who may not leaves them to it.
func (a Admin) removeProperties(ctx context.Context) (failures error) {
	ours := writer[about.ClusterProperty](a.Client, converge.OwnedBy(v1alpha1.ManagedByMember))
	for _, name := range []string{about.ClusterID, about.ClusterSet} {
		property, err := kube.Get[about.ClusterProperty](ctx, a.Client, client.ObjectKey{Name: name})
		if property != nil && ours.Owns(property) {
			err = a.remove(ctx, property)
		}
		if !apierrors.IsForbidden(err) {
			failures = errors.Join(failures, ignoreNoCRD(err))
		}
	}
	return failures
}
