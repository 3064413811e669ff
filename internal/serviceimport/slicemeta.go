package serviceimport

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/serviceimport/routing"
)

// SliceMeta is what an imported slice is for, and what traffic it gets.
//
// A slice loses traffic by losing its ports, which every proxy obeys and DNS does not need. Its labels follow later.
// Some proxies ignore any update of a slice that lacks the Service's name, and would keep its endpoints for good.
type SliceMeta struct {
	Service, ClusterID, Shard string
	// Source is the version of the slice that a shard was made from. The member's own have none.
	Source string
	// Lacking counts the source's endpoints that are not in the slice.
	Lacking routing.Tally
	// Proxied is set if the slice leads through the proxies.
	Proxied *Proxied

	routing.Access
	// AttachedTo is the derived Service that its label names. It is set while it is Routed, and for a moment after.
	AttachedTo string
	// Headless hides the slice from kube-proxy. One that is not attached has it too.
	Headless bool
	// Closed is set if none of its ports is in use.
	Closed bool
}

// MetaOf returns the SliceMeta that a slice has. It is zero for nil.
func MetaOf(slice *discoveryv1.EndpointSlice) SliceMeta {
	if slice == nil {
		return SliceMeta{}
	}
	m := SliceMeta{
		Service:    slice.Labels[v1alpha1.LabelService],
		ClusterID:  slice.Labels[mcs.LabelSourceCluster],
		Shard:      slice.Annotations[v1alpha1.AnnotationShard],
		Source:     slice.Annotations[v1alpha1.AnnotationSource],
		Proxied:    ProxiedOn(slice),
		AttachedTo: slice.Labels[discoveryv1.LabelServiceName],
		Headless:   labels.Set(slice.Labels).Has(corev1.IsHeadlessService),
		Closed:     len(slice.Ports) == 0 && slice.Annotations[v1alpha1.AnnotationPorts] != "",
	}
	if text := slice.Annotations[v1alpha1.AnnotationLeftOut]; text != "" {
		_ = json.Unmarshal([]byte(text), &m.Lacking) // What someone has spoilt is written again.
	}
	m.Access = routing.Access{
		Named:  slice.Labels[mcs.LabelServiceName] != "",
		Routed: m.AttachedTo != "" && !m.Closed,
		Reason: routing.Reason(slice.Annotations[v1alpha1.AnnotationRoutingReason]),
	}
	for _, port := range allPorts(slice) {
		inUse := func(p discoveryv1.EndpointPort) bool { return ptr.Equal(p.Name, port.Name) }
		if m.Routed && !slices.ContainsFunc(slice.Ports, inUse) {
			m.YieldedPorts = append(m.YieldedPorts, ptr.Deref(port.Name, ""))
		}
	}
	return m
}

// LeftOut counts all endpoints of a slice's source that are left out or doubted. The slice itself has some.
func (m SliceMeta) LeftOut(endpoints int) routing.Tally {
	var all routing.Tally
	all.Add(m.Lacking...)
	if m.Proxied != nil {
		endpoints = m.Proxied.Counts().Total
	}
	if m.Reason != "" && endpoints > 0 {
		all.Add(routing.LeftOut{ClusterID: m.ClusterID, Reason: m.Reason, Endpoints: endpoints})
	}
	return all
}

// Put gives slice the SliceMeta, and keeps its other labels and annotations.
func (m SliceMeta) Put(slice *discoveryv1.EndpointSlice) {
	slice.Annotations = labels.Merge(slice.Annotations, labels.Set{v1alpha1.AnnotationShard: m.Shard})
	setUnlessEmpty(slice.Annotations, v1alpha1.AnnotationSource, m.Source)
	setUnlessEmpty(slice.Annotations, v1alpha1.AnnotationProxied, m.Proxied.String())
	lacking, _ := json.Marshal(m.Lacking) // Its types cannot fail.
	setIf(len(m.Lacking) > 0, slice.Annotations, v1alpha1.AnnotationLeftOut, string(lacking))
	setUnlessEmpty(slice.Annotations, v1alpha1.AnnotationRoutingReason, string(m.Reason))

	slice.Labels = labels.Merge(slice.Labels, labels.Set{
		discoveryv1.LabelManagedBy: v1alpha1.ImportedSliceManager,
		mcs.LabelSourceCluster:     m.ClusterID,
	})
	setIf(m.Reason != "" || len(m.Lacking) > 0, slice.Labels, v1alpha1.LabelLimited, "true")
	setIf(m.Headless, slice.Labels, corev1.IsHeadlessService, "")
	setIf(m.Named, slice.Labels, mcs.LabelServiceName, m.Service)
	setUnlessEmpty(slice.Labels, discoveryv1.LabelServiceName, m.AttachedTo)

	all := allPorts(slice)
	slice.Ports = slices.DeleteFunc(slices.Clone(all), func(p discoveryv1.EndpointPort) bool {
		return m.Closed || slices.Contains(m.YieldedPorts, ptr.Deref(p.Name, ""))
	})
	text, _ := json.Marshal(all) // Its types cannot fail.
	setIf(len(slice.Ports) < len(all), slice.Annotations, v1alpha1.AnnotationPorts, string(text))
}

// allPorts returns a slice's ports, with those that are out of use.
func allPorts(slice *discoveryv1.EndpointSlice) (ports []discoveryv1.EndpointPort) {
	if text := slice.Annotations[v1alpha1.AnnotationPorts]; text == "" || json.Unmarshal([]byte(text), &ports) != nil {
		return slice.Ports
	}
	return ports
}
