package plan

import (
	"fmt"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/serviceimport"
	"atoll.dev/atoll/internal/serviceimport/routing"
)

// Slot is the place of one imported EndpointSlice: what is there, and what it is copied from.
//
// A peer's shard has one for the endpoints that are reached at their own addresses.
// If the pair has the Proxy path, it has a second for those that go by the proxies.
// A weighted Service also has one for each splitter, which has no source.
type Slot struct {
	Key      types.NamespacedName
	Existing *discoveryv1.EndpointSlice
	// Unwritable is set once the API server has refused to write it.
	Unwritable bool
	// JustClosed is set for a moment after it has lost its ports.
	JustClosed bool

	clusterID, shardName string
	// The source is a peer's Shard, or one of this member's own slices, or absent.
	Shard *v1alpha1.ResourceExport
	own   *discoveryv1.EndpointSlice
	way   routing.Way

	// proxied is set in the second Slot, and in a splitter's. Its family is empty if it is no longer the shard's.
	proxied bool
	family  discoveryv1.AddressType
	// second is the shard's second Slot, or nil.
	second *Slot
}

// Slots returns, by name, a Slot for each of the copies that exist and for each source.
func (p Plan) Slots(copies []*discoveryv1.EndpointSlice) map[string]*Slot {
	f := p.facts
	service := f.Published.Key
	slots := make(map[string]*Slot, len(copies))
	slotAt := func(name, clusterID, shard string) *Slot {
		if slots[name] == nil {
			slots[name] = &Slot{Key: types.NamespacedName{Namespace: service.Namespace, Name: name}}
		}
		slot := slots[name]
		slot.clusterID, slot.shardName, slot.way = clusterID, shard, f.Ways[clusterID]
		return slot
	}
	copyNames := make(map[string]string, len(copies)) // It saves hashing each shard's name again.
	firstSlot := func(clusterID, shard string) *Slot {
		name, ok := copyNames[shard]
		if !ok {
			name = names.ImportedSlice(service.Name, clusterID, shard)
		}
		return slotAt(name, clusterID, shard)
	}

	for _, slice := range copies {
		_, clusterID := serviceimport.Origin(slice)
		shard := slice.Annotations[v1alpha1.AnnotationShard]
		slot := slotAt(slice.Name, clusterID, shard)
		slot.Existing = slice
		switch {
		case slot.isSplitter():
			slot.proxied, slot.family = true, slice.AddressType
		case metav1.HasAnnotation(slice.ObjectMeta, v1alpha1.AnnotationProxied):
			slot.proxied, slot.Shard = true, f.Published.Shards[shard]
		default:
			copyNames[shard] = slice.Name
		}
	}
	if p.wantsSplit() {
		for _, family := range []discoveryv1.AddressType{discoveryv1.AddressTypeIPv4, discoveryv1.AddressTypeIPv6} {
			splitter := slotAt(names.Splitter(service.Name, family), serviceimport.SplitterCluster, "")
			splitter.proxied, splitter.family = true, family
		}
	}
	for name, slice := range f.OwnSlices {
		firstSlot(f.Set.Spec.ClusterID, name).own = slice
	}
	for name, shard := range f.Published.Shards {
		clusterID := shard.Spec.ClusterID
		if clusterID == f.Set.Spec.ClusterID {
			continue
		}
		first := firstSlot(clusterID, name)
		first.Shard = shard
		if first.way.CanProxy && shard.Spec.Endpoints != nil && p.Agreement != nil {
			family := p.proxiedFamily(shard.Spec.Endpoints.AddressType)
			second := slotAt(names.ProxiedSlice(service.Name, clusterID, name, family), clusterID, name)
			second.Shard, second.proxied, second.family = shard, true, family
			first.second, second.second = second, second
		}
	}
	return slots
}

func (s *Slot) isSplitter() bool { return s.clusterID == serviceimport.SplitterCluster }

// wasProxied reports whether some endpoints of the slot's shard go by the proxies already.
func (s *Slot) wasProxied() bool { return s.second != nil && s.second.Existing != nil }

// Versions returns the version of all that the slot's content is made from, beside the resourceVersion of a copy.
func (s *Slot) Versions(ofCopy string) export.Versions {
	v := export.Versions{Copy: ofCopy}
	if s.own != nil {
		v.Source = s.own.ResourceVersion
	}
	if s.Shard != nil {
		v.Source = s.Shard.ResourceVersion
	}
	if s.second != nil {
		v.Source += fmt.Sprint("/", s.way.AllProxied, s.wasProxied())
	}
	return v
}
