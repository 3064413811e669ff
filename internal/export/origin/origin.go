// Package origin finds what a member itself offers under a Service's name. The
// exporter publishes that, the agents open it, and the importer copies it without the round trip.
package origin

import (
	"cmp"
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
	"atoll.dev/atoll/internal/endpoints"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/keys"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/serviceimport"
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
	ofService := names.ServiceExport(clusterID, client.ObjectKeyFromObject(o.Service))
	return slices.AppendSeq([]string{ofService}, maps.Keys(o.Slices))
}

// ExportChanged passes the changes of a ServiceExport that could change its Origin.
var ExportChanged = enqueue.When(func(before, after *mcs.ServiceExport) bool {
	return before.Generation != after.Generation || (export.Unclear(before) == nil) != (export.Unclear(after) == nil)
})

// Finder reads the manager's cache.
type Finder struct {
	reader  client.Reader
	slices  kube.Index[*discoveryv1.EndpointSlice]
	exports kube.Index[*mcs.ServiceExport]
}

// NewFinder prepares the manager's cache.
func NewFinder(mgr manager.Manager) (*Finder, error) {
	byService := func(slice *discoveryv1.EndpointSlice) []string {
		if service, ok := ServiceOf(slice); ok {
			return []string{service.String()}
		}
		return nil
	}
	index, err := kube.AddIndex(mgr.GetCache(), &discoveryv1.EndpointSlice{}, "origin", byService)
	if err != nil {
		return nil, err
	}
	exports, err := kube.NewStore(mgr.GetCache(), &mcs.ServiceExport{})
	return &Finder{reader: mgr.GetClient(), slices: index, exports: exports}, err
}

// IsExported reports whether a Service has a ServiceExport, valid or not.
func (f *Finder) IsExported(service types.NamespacedName) bool { return f.exports.Has(service) }

// Exports returns every ServiceExport, in no order.
func (f *Finder) Exports() []*mcs.ServiceExport { return f.exports.All() }

// ServiceOf returns the Service that a slice would be exported with. One that
// came from another cluster, through Atoll or anything else, has none.
func ServiceOf(slice *discoveryv1.EndpointSlice) (types.NamespacedName, bool) {
	name := slice.Labels[discoveryv1.LabelServiceName]
	imported := slice.Labels[mcs.LabelSourceCluster] != "" || serviceimport.Marked(slice) ||
		serviceimport.IsGlobalCopy(slice)
	exportable := name != "" && !imported && slice.AddressType != discoveryv1.AddressTypeFQDN
	return types.NamespacedName{Namespace: slice.Namespace, Name: name}, exportable
}

// Find returns what the member of set offers under a name.
func (f *Finder) Find(ctx context.Context, set *v1alpha1.ClusterSet, key types.NamespacedName) (Origin, error) {
	o, err := f.withoutSlices(ctx, set, key)
	if o.Service != nil {
		o.Slices = map[string]*discoveryv1.EndpointSlice{}
		for _, slice := range f.Slices(key) {
			o.Slices[names.Shard(set.Spec.ClusterID, key, slice.Name, slice.AddressType)] = slice
		}
	}
	return o, err
}

func (f *Finder) withoutSlices(
	ctx context.Context, set *v1alpha1.ClusterSet, key types.NamespacedName,
) (Origin, error) {
	serviceExport, err := kube.Peek[mcs.ServiceExport](ctx, f.reader, key)
	if serviceExport == nil || serviceExport.DeletionTimestamp != nil {
		return Origin{}, err
	}
	service, err := kube.Peek[corev1.Service](ctx, f.reader, key)
	invalid := cmp.Or(export.CheckService(set, key, service), export.Unclear(serviceExport))
	o := Origin{Export: serviceExport, Invalid: invalid}
	if o.Invalid == nil {
		o.Service = service
	}
	return o, err
}

// Slices returns those that a Service is exported with, or would be.
func (f *Finder) Slices(service types.NamespacedName) []*discoveryv1.EndpointSlice {
	all := f.slices.Get(service.String())
	for i := range all {
		all[i] = endpoints.WithAllPorts(all[i]) // What is exported is never what is routed.
	}
	return all
}

// Outdated reports whether the member's shards among a Service's exports were made from other slices than it now
// offers. It compares only versions, so it is quick.
func (f *Finder) Outdated(clusterID string, key types.NamespacedName, exports []*v1alpha1.ResourceExport) bool {
	published, offered := map[types.UID]int64{}, map[types.UID]int64{}
	for _, e := range exports {
		if e.Spec.Kind == v1alpha1.KindEndpoints && e.Spec.ClusterID == clusterID && !e.Spec.Withdrawn {
			published[e.Spec.SourceUID] = e.Spec.SourceGeneration
		}
	}
	if f.IsExported(key) {
		for _, slice := range f.slices.Get(key.String()) {
			offered[slice.UID] = slice.Generation
		}
	}
	return !maps.Equal(published, offered)
}

// ExportOf returns the ServiceExport by which the member of set exports a slice, if it does. Both may be nil.
func (f *Finder) ExportOf(
	ctx context.Context, set *v1alpha1.ClusterSet, slice *discoveryv1.EndpointSlice,
) (*mcs.ServiceExport, error) {
	service, exportable := ServiceOf(kube.OrNew(slice))
	if set == nil || !exportable {
		return nil, nil
	}
	o, err := f.withoutSlices(ctx, set, service)
	if o.Service == nil {
		return nil, err
	}
	return o.Export, err
}

// Trim is the cache's transform for Services and EndpointSlices. Atoll's own
// stay whole, since an update sends back what was read.
func Trim(obj any) (any, error) {
	trimmed, ok := obj.(client.Object)
	if !ok {
		return obj, nil
	}
	trimmed.SetManagedFields(nil)
	labels := trimmed.GetLabels()
	written := labels[v1alpha1.LabelManagedBy] != "" ||
		strings.HasSuffix(labels[discoveryv1.LabelManagedBy], v1alpha1.SliceManagerSuffix)
	if written || serviceimport.Marked(trimmed) {
		return obj, nil
	}
	var ours map[string]string
	for key, value := range trimmed.GetAnnotations() {
		if keys.MeantForAtoll(key) || strings.HasPrefix(key, v1alpha1.ConsulAnnotationPrefix) {
			ours = kube.OrEmpty(ours)
			ours[key] = value
		}
	}
	trimmed.SetAnnotations(ours)
	trimmed.SetOwnerReferences(nil)
	if service, ok := obj.(*corev1.Service); ok {
		if service.Name != names.Proxy {
			service.Status = corev1.ServiceStatus{}
		}
		if ours == nil { // Only the slices that Atoll writes itself need these.
			service.Spec.Selector = nil
			maps.DeleteFunc(service.Labels, func(key, _ string) bool { return !keys.MeantForAtoll(key) })
			if len(service.Labels) == 0 {
				service.Labels = nil
			}
		}
	}
	return obj, nil
}
