package serviceimport

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/endpoints"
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
	// Weight is set if it is Routed through a splitter. It is Closed then, and the proxies give it its traffic.
	Weight int
	// AttachedTo is the derived Service that its label names. It is set while it is Attached, and for a moment after.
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
	var weighted split
	if text := slice.Annotations[v1alpha1.AnnotationSplit]; text != "" {
		_ = json.Unmarshal([]byte(text), &weighted) // What someone has spoilt is written again.
	}
	switch {
	case weighted.Weight > 0:
		m.Routed, m.Weight, m.YieldedPorts = true, weighted.Weight, weighted.YieldedPorts
	case m.Routed:
		m.YieldedPorts = endpoints.YieldedPorts(slice)
	}
	return m
}

// LeftOut counts all endpoints of a slice's source that are left out or doubted. The slice itself has some.
func (m SliceMeta) LeftOut(listed int) routing.Tally {
	var all routing.Tally
	all.Add(m.Lacking...)
	if m.Proxied != nil {
		listed = m.Proxied.Counts().Total
	}
	if m.Reason != "" && listed > 0 {
		all.Add(routing.LeftOut{ClusterID: m.ClusterID, Reason: m.Reason, Endpoints: listed})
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

	weighted, _ := json.Marshal(split{m.Weight, m.YieldedPorts}) // Its types cannot fail.
	setIf(m.Weight > 0, slice.Annotations, v1alpha1.AnnotationSplit, string(weighted))
	all, yielded := endpoints.AllPorts(slice), m.YieldedPorts
	if m.Closed {
		yielded = endpoints.PortNames(all)
	}
	endpoints.SetPorts(slice, all, yielded)
}

// split is what the proxies need to know of a slice whose traffic comes through a splitter.
type split struct {
	Weight       int      `json:"weight"`
	YieldedPorts []string `json:"yieldedPorts,omitempty"`
}

// SplitterCluster stands in place of a cluster ID on a splitter: the slice that
// leads a weighted Service's traffic to the proxies. No member can have that ID.
const SplitterCluster = "local"

// IsSplitter reports whether the slice is one.
func (m SliceMeta) IsSplitter() bool { return m.ClusterID == SplitterCluster }

// Attached reports whether kube-proxy itself sends traffic to the slice.
func (m SliceMeta) Attached() bool { return m.Routed && m.Weight == 0 }
