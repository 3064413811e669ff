package catalog

import (
	"maps"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export/withdrawal"
	"atoll.dev/atoll/internal/network"
	"atoll.dev/atoll/internal/problem"
)

// foreign collects, by the cluster that exports them, one Service's addresses that lie in another member's Pod CIDRs.
type foreign struct {
	ranges  *network.Ranges
	dropped map[string][]string
}

func newForeign(ranges *network.Ranges) foreign {
	return foreign{ranges: ranges, dropped: map[string][]string{}}
}

// drop returns the instances that their cluster may export, and notes the rest.
func (f foreign) drop(instances []*Instance) []*Instance {
	return slices.DeleteFunc(instances, func(i *Instance) bool {
		address, _ := netip.ParseAddr(i.Address) // A shard in use is valid.
		isForeign := f.ranges.Foreign(i.Cluster(), address)
		if isForeign {
			f.dropped[i.Cluster()] = append(f.dropped[i.Cluster()], i.Address)
		}
		return isForeign
	})
}

func (f foreign) problems(s *Service) (all []*problem.Problem) {
	for _, id := range slices.Sorted(maps.Keys(f.dropped)) {
		all = append(all, problem.New(v1alpha1.ReasonForeignAddress,
			"%s exports Service %s with addresses in another member's Pod CIDRs, which are not registered (%s): "+
				"correct its EndpointSlices, or its Pod network",
			id, s.Key, problem.Few(slices.Sorted(slices.Values(f.dropped[id])), ", ")))
	}
	return all
}

// withoutAddresses tells of the clusters that have published some of a Service's endpoints only as a count.
func (s *Service) withoutAddresses() (all []*problem.Problem) {
	clusters := sets.New[string]()
	for _, shard := range s.Shards {
		if shard.Verdict == withdrawal.Use && !s.keepsOut(shard.Cluster) &&
			len(shard.Export.Spec.Endpoints.Counted) > 0 {
			clusters.Insert(shard.Cluster)
		}
	}
	for _, id := range sets.List(clusters) {
		all = append(all, problem.New(v1alpha1.ReasonAmbiguousAddress,
			"%s exports Service %s with addresses that could be another member's too, which are not registered: "+
				"give it Pod CIDRs of its own and a spec.network, or set %s to false on its Service",
			id, s.Key, v1alpha1.AnnotationConsulSync))
	}
	return all
}
