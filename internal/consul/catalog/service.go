package catalog

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export/withdrawal"
)

// Service is all that is known of one Service, with the verdicts on its exports.
type Service struct {
	Key types.NamespacedName
	// Proposal may be nil.
	Proposal *v1alpha1.ResourceImport
	// Shards are by the name of their export.
	Shards map[string]*Shard

	// registered are the clusters that have an instance.
	registered sets.Set[string]
	// complete is set if Proposal may change what is in the catalog.
	complete bool
	// profile is nil if the Service is not synced, and former if it has no instance.
	profile, former *profile
}

// Shard is one EndpointSlice of one cluster.
type Shard struct {
	Cluster string
	// Export is nil if it is absent.
	Export *v1alpha1.ResourceExport
	// Existing are its instances in the catalog.
	Existing []*Instance

	Verdict withdrawal.Verdict
	// Unconfirmed is as in routing.Slice.
	Unconfirmed bool
}

// NewService sets a Service's exports beside its instances in the catalog, and has judge give the verdicts.
func NewService(
	published withdrawal.Published, registered []*Instance, peers *v1alpha1.ClusterSetStatus, judge withdrawal.Judge,
) *Service {
	s := &Service{Key: published.Key, Proposal: published.Proposal, Shards: map[string]*Shard{}}
	clusters := sets.New[string]()
	s.registered = clusters
	for _, instance := range registered {
		shard := s.shard(instance.Cluster(), instance.Meta[metaShard])
		shard.Existing = append(shard.Existing, instance)
		clusters.Insert(shard.Cluster)
	}
	if len(registered) > 0 {
		s.former = recorded(slices.MaxFunc(registered, olderFirst))
	}
	for name, export := range published.Shards {
		s.shard(export.Spec.ClusterID, name).Export = export
	}

	offers := judge.Service(published, withdrawal.Local{Peers: peers, Copied: clusters})
	s.complete = offers.Complete(s.Proposal, maps.Keys(clusters))
	for name, shard := range s.Shards {
		shard.Verdict = judge.Shard(offers, shard.Cluster, name, withdrawal.Facts{
			Export:    shard.Export,
			Listed:    s.Proposal.Contributor(shard.Cluster) != nil,
			Regresses: shard.regresses(),
		})
		if offers[shard.Cluster].Verdict != withdrawal.Drop { // To ask is to be requeued when the owner confirms.
			shard.Unconfirmed = shard.Export == nil || judge.Unconfirmed(shard.Export)
		}
	}
	return s
}

func olderFirst(a, b *Instance) int {
	return cmp.Or(cmp.Compare(a.ModifyIndex, b.ModifyIndex), cmp.Compare(a.ID, b.ID))
}

func (s *Service) shard(clusterID, name string) *Shard {
	if s.Shards[name] == nil {
		s.Shards[name] = &Shard{Cluster: clusterID}
	}
	return s.Shards[name]
}

// regresses reports whether the export could be older than one that an instance was made from.
func (s *Shard) regresses() bool {
	return slices.ContainsFunc(s.Existing, func(i *Instance) bool {
		return withdrawal.Regresses(s.Export, i.Meta[metaSource])
	})
}
