package catalog

import (
	"maps"
	"net/netip"
	"slices"

	"atoll.dev/atoll/apis/v1alpha1"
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
