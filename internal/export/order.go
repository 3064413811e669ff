package export

import (
	"cmp"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"

	"atoll.dev/atoll/apis/v1alpha1"
)

// Write is one write to a shard, or to the slice that is made from one.
type Write struct {
	Name          string
	Before, After []discoveryv1.Endpoint
	// EndsTraffic is set if it takes traffic before, and none after.
	EndsTraffic bool
	// Interim is set on a write that a second one follows.
	Interim bool
}

// OrderWrites returns the writes in an order that adds before it removes: an endpoint
// that moves is in its new place before it leaves the old, and what stops taking
// traffic goes last. One that both gains and loses moving endpoints comes twice,
// first with all of them, so that two shards can swap.
func OrderWrites(changes []Write) []Write {
	if len(changes) < 2 {
		return changes
	}
	slices.SortFunc(changes, func(a, b Write) int { return cmp.Compare(a.Name, b.Name) })
	gained, lost := map[string]bool{}, map[string]bool{}
	for _, c := range changes {
		for _, e := range without(c.After, c.Before) {
			gained[e.Addresses[0]] = true
		}
		for _, e := range without(c.Before, c.After) {
			lost[e.Addresses[0]] = true
		}
	}

	var first, bridges, later, last []Write
	for _, c := range changes {
		leaving := slices.DeleteFunc(without(c.Before, c.After), func(e discoveryv1.Endpoint) bool { return !gained[e.Addresses[0]] })
		receives := slices.ContainsFunc(without(c.After, c.Before), func(e discoveryv1.Endpoint) bool { return lost[e.Addresses[0]] })
		switch {
		case c.EndsTraffic:
			last = append(last, c)
		case len(leaving) > 0:
			later = append(later, c)
		default:
			first = append(first, c)
			continue
		}
		if receives && len(c.After)+len(leaving) <= v1alpha1.MaxEndpoints {
			c.After, c.Interim = slices.Concat(c.After, leaving), true
			bridges = append(bridges, c)
		}
	}
	return slices.Concat(first, bridges, later, last)
}

// without returns the endpoints whose address is not among others.
func without(endpoints, others []discoveryv1.Endpoint) []discoveryv1.Endpoint {
	known := make(map[string]bool, len(others))
	for i := range others {
		known[others[i].Addresses[0]] = true
	}
	return slices.DeleteFunc(slices.Clone(endpoints), func(e discoveryv1.Endpoint) bool { return known[e.Addresses[0]] })
}
