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

// ContentOf returns what a slice has.
func ContentOf(slice *discoveryv1.EndpointSlice) SliceContent {
	return SliceContent{AddressType: slice.AddressType, Ports: slice.Ports, Endpoints: slice.Endpoints}
}

// Remote returns the content of a slice that is made from a valid shard. It leaves out
// endpoints in this cluster's own networks: a peer must not aim our traffic at our own Pods.
func (a *Agreement) Remote(from *v1alpha1.Contributor, shard *v1alpha1.Shard, own *netipx.IPSet, standing *discoveryv1.EndpointSlice) SliceContent {
	endpoints := slices.DeleteFunc(export.DecodeEndpoints(shard), func(e discoveryv1.Endpoint) bool {
		return slices.ContainsFunc(e.Addresses, func(address string) bool { return own.Contains(netip.MustParseAddr(address)) })
	})
	return a.adapt(from, SliceContent{AddressType: shard.AddressType, Ports: shard.Ports, Endpoints: endpoints}, standing)
}

// Local returns the content of the copy of one of this cluster's own slices. It keeps the Nodes and Pods.
func (a *Agreement) Local(from *v1alpha1.Contributor, slice, standing *discoveryv1.EndpointSlice) SliceContent {
	c := ContentOf(slice)
	c.Endpoints = slices.Clone(c.Endpoints)
	return a.adapt(from, c, standing)
}

func (a *Agreement) adapt(from *v1alpha1.Contributor, c SliceContent, standing *discoveryv1.EndpointSlice) SliceContent {
	c.Ports = a.ports(from, c.Ports, standing)
	// kube-proxy follows trafficDistribution only through hints, and the source's may be for another.
	for i := range c.Endpoints {
		e := &c.Endpoints[i]
		if e.Hints, e.DeprecatedTopology = nil, nil; a.Service.TrafficDistribution != "" && ptr.Deref(e.Zone, "") != "" {
			e.Hints = &discoveryv1.EndpointHints{ForZones: []discoveryv1.ForZone{{Name: *e.Zone}}}
		}
	}
	return c
}

// Serves reports whether the content could take traffic. Behind a ClusterSet IP that needs a port.
func (c SliceContent) Serves(headless bool) bool {
	return (headless || len(c.Ports) > 0) && slices.ContainsFunc(c.Endpoints, func(e discoveryv1.Endpoint) bool { return ptr.Deref(e.Conditions.Ready, true) })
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
	// Headless hides the slice from kube-proxy. Every one that is not Routed has it too.
	Headless bool
	routing.Access
}

// MetaOf returns the marks that a slice has.
func MetaOf(slice *discoveryv1.EndpointSlice) SliceMeta {
	_, headless := slice.Labels[corev1.IsHeadlessService]
	return SliceMeta{
		Service: slice.Labels[v1alpha1.LabelService], ClusterID: slice.Labels[mcs.LabelSourceCluster], Shard: slice.Annotations[v1alpha1.AnnotationShard],
		Source: slice.Annotations[v1alpha1.AnnotationSource], Headless: headless,
		Access: routing.Access{Named: slice.Labels[mcs.LabelServiceName] != "", Routed: slice.Labels[discoveryv1.LabelServiceName] != ""},
	}
}

// Put gives slice the marks, and keeps its other labels.
func (m SliceMeta) Put(slice *discoveryv1.EndpointSlice) {
	slice.Annotations = labels.Merge(slice.Annotations, labels.Set{v1alpha1.AnnotationShard: m.Shard})
	if m.Source != "" {
		slice.Annotations[v1alpha1.AnnotationSource] = m.Source
	}
	slice.Labels = labels.Merge(slice.Labels, labels.Set{
		discoveryv1.LabelManagedBy: v1alpha1.ImportedSliceManager, mcs.LabelSourceCluster: m.ClusterID, mcs.LabelServiceName: m.Service,
		discoveryv1.LabelServiceName: names.DerivedService(m.Service), corev1.IsHeadlessService: "",
	})
	if !m.Headless {
		delete(slice.Labels, corev1.IsHeadlessService)
	}
	if !m.Named {
		delete(slice.Labels, mcs.LabelServiceName)
	}
	if !m.Routed {
		delete(slice.Labels, discoveryv1.LabelServiceName)
	}
}
