package serviceimport

import (
	"net/netip"
	"slices"

	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/serviceimport/routing"
)

// SliceContent is what an imported EndpointSlice takes from its source. It shares memory with that.
type SliceContent struct {
	AddressType discoveryv1.AddressType
	Ports       []discoveryv1.EndpointPort
	Endpoints   []discoveryv1.Endpoint
}

// ContentOf returns what a slice has. It is zero for nil.
func ContentOf(slice *discoveryv1.EndpointSlice) SliceContent {
	if slice == nil {
		return SliceContent{}
	}
	return SliceContent{AddressType: slice.AddressType, Ports: slice.Ports, Endpoints: slice.Endpoints}
}

// Remote returns the content of a slice that is made from a valid shard. It leaves out
// endpoints in this cluster's own networks: a peer must not aim our traffic at our own Pods.
func (a *Agreement) Remote(
	from *v1alpha1.Contributor, shard *v1alpha1.Shard, ownNetworks *netipx.IPSet, existing *discoveryv1.EndpointSlice,
) SliceContent {
	isOwn := func(address string) bool { return ownNetworks.Contains(netip.MustParseAddr(address)) }
	endpoints := slices.DeleteFunc(export.DecodeEndpoints(shard), func(e discoveryv1.Endpoint) bool {
		return slices.ContainsFunc(e.Addresses, isOwn)
	})
	return SliceContent{
		AddressType: shard.AddressType,
		Ports:       a.ports(from, shard.Ports, existing),
		Endpoints:   a.withHints(endpoints),
	}
}

// Local returns the content of the copy of one of this cluster's own slices. It keeps the Nodes and Pods.
func (a *Agreement) Local(from *v1alpha1.Contributor, slice, existing *discoveryv1.EndpointSlice) SliceContent {
	return SliceContent{
		AddressType: slice.AddressType,
		Ports:       a.ports(from, slice.Ports, existing),
		Endpoints:   a.withHints(slices.Clone(slice.Endpoints)),
	}
}

// withHints replaces the endpoints' hints. kube-proxy follows
// trafficDistribution only through those, and the source's may be for another.
func (a *Agreement) withHints(endpoints []discoveryv1.Endpoint) []discoveryv1.Endpoint {
	for i := range endpoints {
		e := &endpoints[i]
		e.Hints, e.DeprecatedTopology = nil, nil
		if a.Service.TrafficDistribution != "" && ptr.Deref(e.Zone, "") != "" {
			e.Hints = &discoveryv1.EndpointHints{ForZones: []discoveryv1.ForZone{{Name: *e.Zone}}}
		}
	}
	return endpoints
}

// Serves reports whether the content could take traffic. Behind a ClusterSet IP that needs a port.
func (c SliceContent) Serves(headless bool) bool {
	ready := func(e discoveryv1.Endpoint) bool { return ptr.Deref(e.Conditions.Ready, true) }
	return (headless || len(c.Ports) > 0) && slices.ContainsFunc(c.Endpoints, ready)
}

// Fill gives slice a copy of the content.
func (c SliceContent) Fill(slice *discoveryv1.EndpointSlice) {
	copied := (&discoveryv1.EndpointSlice{Ports: c.Ports, Endpoints: c.Endpoints}).DeepCopy()
	slice.AddressType, slice.Ports, slice.Endpoints = c.AddressType, copied.Ports, copied.Endpoints
}

// SliceMeta are the labels and annotations that tell what an imported slice is for.
type SliceMeta struct {
	Service, ClusterID, Shard string
	// Source is the version of the slice that a shard was made from. The member's own have none.
	Source string
	// Headless hides the slice from kube-proxy. Every one that is not Routed has it too: kube-proxy ignores an
	// update that only takes the Service's name away, and would keep the endpoints for good.
	Headless bool
	routing.Access
}

// MetaOf returns the SliceMeta that a slice has. It is zero for nil.
func MetaOf(slice *discoveryv1.EndpointSlice) SliceMeta {
	if slice == nil {
		return SliceMeta{}
	}
	return SliceMeta{
		Service:   slice.Labels[v1alpha1.LabelService],
		ClusterID: slice.Labels[mcs.LabelSourceCluster],
		Shard:     slice.Annotations[v1alpha1.AnnotationShard],
		Source:    slice.Annotations[v1alpha1.AnnotationSource],
		Headless:  labels.Set(slice.Labels).Has(corev1.IsHeadlessService),
		Access: routing.Access{
			Named:  slice.Labels[mcs.LabelServiceName] != "",
			Routed: slice.Labels[discoveryv1.LabelServiceName] != "",
			Reason: routing.Reason(slice.Annotations[v1alpha1.AnnotationRoutingReason]),
		},
	}
}

// Put gives slice the SliceMeta, and keeps its other labels and annotations.
func (m SliceMeta) Put(slice *discoveryv1.EndpointSlice) {
	slice.Annotations = labels.Merge(slice.Annotations, labels.Set{v1alpha1.AnnotationShard: m.Shard})
	setIf(m.Source != "", slice.Annotations, v1alpha1.AnnotationSource, m.Source)
	setIf(m.Reason != "", slice.Annotations, v1alpha1.AnnotationRoutingReason, string(m.Reason))

	slice.Labels = labels.Merge(slice.Labels, labels.Set{
		discoveryv1.LabelManagedBy: v1alpha1.ImportedSliceManager,
		mcs.LabelSourceCluster:     m.ClusterID,
	})
	setIf(m.Headless, slice.Labels, corev1.IsHeadlessService, "")
	setIf(m.Named, slice.Labels, mcs.LabelServiceName, m.Service)
	setIf(m.Routed, slice.Labels, discoveryv1.LabelServiceName, names.DerivedService(m.Service))
}
