package status

import (
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/endpoints"
	"atoll.dev/atoll/internal/problem"
)

// Records are LeasedEndpoints, by their Service.
type Records map[types.NamespacedName][]*v1alpha1.LeasedEndpoint

// ReadRecords returns those of one Namespace, or of all for "". Those that are being deleted are left out.
func ReadRecords(ctx context.Context, reader client.Reader, namespace string) (Records, error) {
	var list v1alpha1.LeasedEndpointList
	if err := reader.List(ctx, &list, client.InNamespace(namespace)); err != nil && !meta.IsNoMatchError(err) {
		return nil, err
	}
	records := Records{}
	for _, record := range list.Items {
		if record.DeletionTimestamp == nil {
			key := types.NamespacedName{Namespace: record.Namespace, Name: record.Spec.Service}
			records[key] = append(records[key], &record)
		}
	}
	return records, nil
}

// Names lists the first few of a Service's records.
func (r Records) Names(service types.NamespacedName) string {
	var names []string
	for _, record := range r[service] {
		names = append(names, record.Name)
	}
	return problem.Few(names, ", ")
}

// gatherLeased adds a problem for each Service and reason for which records give no endpoint.
func (s *Set) gatherLeased(ctx context.Context, reader client.Reader) error {
	records, err := ReadRecords(ctx, reader, metav1.NamespaceAll)
	if apierrors.IsForbidden(err) {
		return nil // The registry is optional, so a role for looking at the set may leave its records out.
	}
	if len(records) == 0 {
		return err
	}
	var list corev1.ServiceList
	if err := reader.List(ctx, &list); err != nil {
		return err
	}
	services := map[types.NamespacedName]*corev1.Service{}
	for _, service := range list.Items {
		services[client.ObjectKeyFromObject(&service)] = &service
	}
	byName := func(a, b types.NamespacedName) int { return strings.Compare(a.String(), b.String()) }
	for _, key := range slices.SortedFunc(maps.Keys(records), byName) {
		named := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
		for _, p := range endpoints.WhyUnused(services[key], records[key]...) {
			s.addProblem(named, p.Reason, "it has leased records (%s), but %s", records.Names(key), p.Message)
		}
	}
	return nil
}
