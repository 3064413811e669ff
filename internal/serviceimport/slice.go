package serviceimport

import (
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/endpoints"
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
	return SliceContent{AddressType: slice.AddressType, Ports: endpoints.AllPorts(slice), Endpoints: slice.Endpoints}
}

// Local returns the content of the copy of one of this cluster's own slices. It keeps the Nodes and Pods.
func (a *Agreement) Local(from *v1alpha1.Contributor, slice, existing *discoveryv1.EndpointSlice) SliceContent {
	return SliceContent{
		AddressType: slice.AddressType,
		Ports:       a.ports(from, slice.Ports, ContentOf(existing).Ports),
		Endpoints:   a.withHints(slices.Clone(slice.Endpoints)),
	}
}

// withHints replaces the endpoints' hints. kube-proxy follows
// trafficDistribution only through those, and the source's may be for another.
func (a *Agreement) withHints(all []discoveryv1.Endpoint) []discoveryv1.Endpoint {
	for i := range all {
		e := &all[i]
		e.Hints, e.DeprecatedTopology = nil, nil
		if a.Service.TrafficDistribution != "" && ptr.Deref(e.Zone, "") != "" {
			e.Hints = &discoveryv1.EndpointHints{ForZones: []discoveryv1.ForZone{{Name: *e.Zone}}}
		}
	}
	return all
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
	delete(slice.Annotations, v1alpha1.AnnotationPorts)
}
