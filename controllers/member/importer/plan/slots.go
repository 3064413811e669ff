package plan

import (
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/serviceimport"
)

// Slot is the place of one imported EndpointSlice: what is there, and what it is copied from.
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
}

// Slots returns, by name, a Slot for each of the copies that exist and for each source.
func (f *Facts) Slots(copies []*discoveryv1.EndpointSlice) map[string]*Slot {
	service := f.Published.Key
	slots := make(map[string]*Slot, len(copies))
	copyNames := make(map[string]string, len(copies)) // It saves hashing each shard's name again.
	slotFor := func(clusterID, shard string) *Slot {
		name, ok := copyNames[shard]
		if !ok {
			name = names.ImportedSlice(service.Name, clusterID, shard)
		}
		if slots[name] == nil {
			slots[name] = &Slot{Key: types.NamespacedName{Namespace: service.Namespace, Name: name}}
		}
		slots[name].clusterID, slots[name].shardName = clusterID, shard
		return slots[name]
	}

	for _, slice := range copies {
		_, clusterID := serviceimport.Origin(slice)
		shard := slice.Annotations[v1alpha1.AnnotationShard]
		copyNames[shard] = slice.Name
		slotFor(clusterID, shard).Existing = slice
	}
	for name, slice := range f.OwnSlices {
		slotFor(f.Set.Spec.ClusterID, name).own = slice
	}
	for name, shard := range f.Published.Shards {
		if shard.Spec.ClusterID != f.Set.Spec.ClusterID {
			slotFor(shard.Spec.ClusterID, name).Shard = shard
		}
	}
	return slots
}

// Versions returns the resourceVersion of the slot's source, beside that of a copy.
func (s *Slot) Versions(ofCopy string) export.Versions {
	v := export.Versions{Copy: ofCopy}
	if s.own != nil {
		v.Source = s.own.ResourceVersion
	}
	if s.Shard != nil {
		v.Source = s.Shard.ResourceVersion
	}
	return v
}
