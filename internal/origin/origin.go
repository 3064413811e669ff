// Package origin finds what a member itself offers under a Service's name. The
// exporter publishes that, and the importer copies it without the round trip.
package origin

import (
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/converge"
	"atoll.dev/atoll/internal/index"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/problem"
)

// Origin is a ServiceExport and what it exports. Its objects are the cache's own.
type Origin struct {
	// Export is nil if the Service is not exported.
	Export *mcs.ServiceExport
	// Invalid says why Export exports nothing.
	Invalid *problem.Problem

	// Service and Slices are set for a valid Export. Slices are by the name of their shard.
	Service *corev1.Service
	Slices  map[string]*discoveryv1.EndpointSlice
}

// Wanted returns the names of the exports that the member wants for it.
func (o Origin) Wanted(clusterID string) []string {
	if o.Service == nil {
		return nil
	}
	return slices.AppendSeq([]string{names.ServiceExport(clusterID, client.ObjectKeyFromObject(o.Service))}, maps.Keys(o.Slices))
}

// Finder reads the manager's cache.
type Finder struct {
	reader client.Reader
	slices index.Index[*discoveryv1.EndpointSlice]
}

// NewFinder prepares the manager's cache.
func NewFinder(mgr manager.Manager) (*Finder, error) {
	bySource, err := index.In(mgr.GetCache(), &discoveryv1.EndpointSlice{}, "origin", func(slice *discoveryv1.EndpointSlice) []string {
		if service, ok := ServiceOf(slice); ok {
			return []string{service.String()}
		}
		return nil
	})
	return &Finder{reader: mgr.GetClient(), slices: bySource}, err
}

// ServiceOf returns the Service that a slice would be exported with. One that
// came from another cluster, through Atoll or anything else, has none.
func ServiceOf(slice *discoveryv1.EndpointSlice) (types.NamespacedName, bool) {
	name := slice.Labels[discoveryv1.LabelServiceName]
	imported := slice.Labels[mcs.LabelSourceCluster] != "" || slice.Labels[v1alpha1.LabelService] != ""
	return types.NamespacedName{Namespace: slice.Namespace, Name: name}, name != "" && !imported && slice.AddressType != discoveryv1.AddressTypeFQDN
}

// Find returns what the member of set offers under a name.
func (f *Finder) Find(ctx context.Context, set *v1alpha1.ClusterSet, key types.NamespacedName) (Origin, error) {
	export, err := converge.Peek[mcs.ServiceExport](ctx, f.reader, key)
	if export == nil || export.DeletionTimestamp != nil {
		return Origin{}, err
	}
	service, err := converge.Peek[corev1.Service](ctx, f.reader, key)
	o := Origin{Export: export, Invalid: Check(set, key, service)}
	if o.Invalid == nil {
		found := f.slices.Get(key.String())
		o.Service, o.Slices = service, make(map[string]*discoveryv1.EndpointSlice, len(found))
		for _, slice := range found {
			o.Slices[names.Shard(set.Spec.ClusterID, key, slice.Name, slice.AddressType)] = slice
		}
	}
	return o, err
}

// Check says why a Service, which is nil if there is none, cannot be exported.
func Check(set *v1alpha1.ClusterSet, key types.NamespacedName, service *corev1.Service) *problem.Problem {
	switch {
	case set.Reserves(key.Namespace):
		return problem.New(v1alpha1.ReasonReservedNamespace, "nothing is exported from Namespace %s: move the Service to another", key.Namespace)
	case service == nil:
		return problem.New(mcs.ServiceExportReasonNoService, "there is no Service %s: create it, or unexport it", key)
	case service.Spec.Type == corev1.ServiceTypeExternalName:
		return problem.New(mcs.ServiceExportReasonInvalidServiceType, "an ExternalName Service has no endpoints to export: create it in each cluster instead")
	case service.Labels[v1alpha1.LabelService] != "":
		return problem.New(mcs.ServiceExportReasonInvalidServiceType,
			"%s belongs to the import %s, and what was imported is never exported again", key, service.Labels[v1alpha1.LabelService])
	}
	return nil
}

// Trim is the cache's transform for Services and EndpointSlices. Atoll's own
// stay whole, since an update sends back what was read.
func Trim(obj any) (any, error) {
	trimmed, ok := obj.(client.Object)
	if !ok {
		return obj, nil
	}
	if trimmed.SetManagedFields(nil); trimmed.GetLabels()[v1alpha1.LabelService] != "" || trimmed.GetLabels()[v1alpha1.LabelManagedBy] != "" {
		return obj, nil
	}
	var ours map[string]string
	for key, value := range trimmed.GetAnnotations() {
		if strings.HasPrefix(key, v1alpha1.Prefix) {
			ours = converge.OrEmpty(ours)
			ours[key] = value
		}
	}
	trimmed.SetAnnotations(ours)
	trimmed.SetOwnerReferences(nil)
	if service, ok := obj.(*corev1.Service); ok {
		if service.Labels, service.Status = nil, (corev1.ServiceStatus{}); ours == nil {
			service.Spec.Selector = nil
		}
	}
	return obj, nil
}
