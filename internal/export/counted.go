package export

import (
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"

	"atoll.dev/atoll/apis/v1alpha1"
)

// SetEndpoints gives a shard its endpoints. Those that hides is true of, by their first address, are only counted.
// No reader of any release can take those for addresses that it could route to.
func SetEndpoints(
	shard *v1alpha1.Shard, endpoints []discoveryv1.Endpoint, unopened map[string]v1alpha1.Unopened,
	hides func(address string) bool,
) {
	var shown, hidden []discoveryv1.Endpoint
	for _, e := range endpoints {
		if hides(e.Addresses[0]) {
			hidden = append(hidden, e)
		} else {
			shown = append(shown, e)
		}
	}
	shard.Groups, shard.Counted = EncodeEndpoints(shown, unopened), Count(hidden)
}

// Count returns some endpoints without their addresses.
func Count(endpoints []discoveryv1.Endpoint) (counted []v1alpha1.CountedGroup) {
	for _, group := range EncodeEndpoints(endpoints, nil) {
		hostnames := slices.DeleteFunc(group.Hostnames, func(name string) bool { return name == "" })
		slices.Sort(hostnames)
		counted = append(counted, v1alpha1.CountedGroup{
			EndpointState: group.EndpointState,
			Count:         int32(len(group.Addresses)),
			Hostnames:     hostnames,
		})
	}
	return counted
}

// Counts are how many endpoints there are.
type Counts struct {
	Ready int
	// Terminating are those that still serve. They get traffic only while none is Ready.
	Terminating int
	Total       int
}

// Sum counts the endpoints of some groups.
func Sum(groups []v1alpha1.CountedGroup) (c Counts) {
	for _, group := range groups {
		c.Total += int(group.Count)
		switch {
		case group.Ready:
			c.Ready += int(group.Count)
		case group.Serving && group.Terminating:
			c.Terminating += int(group.Count)
		}
	}
	return c
}

// CountedIn counts the endpoints of a shard, which may be nil, that have no address.
func CountedIn(shard *v1alpha1.Shard) Counts {
	if shard == nil {
		return Counts{}
	}
	return Sum(shard.Counted)
}
