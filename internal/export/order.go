package export

import (
	"cmp"
	"maps"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"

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
func OrderWrites(writes []Write) []Write {
	if len(writes) < 2 {
		return writes
	}
	slices.SortFunc(writes, func(a, b Write) int { return cmp.Compare(a.Name, b.Name) })
	gained, lost := sets.New[string](), sets.New[string]()
	for _, w := range writes {
		before, after := addresses(w.Before), addresses(w.After)
		maps.Copy(gained, after.Difference(before))
		maps.Copy(lost, before.Difference(after))
	}

	var adding, interim, removing, ending []Write
	for _, w := range writes {
		leaving := moving(w.Before, w.After, gained)
		switch {
		case w.EndsTraffic:
			ending = append(ending, w)
		case len(leaving) > 0:
			removing = append(removing, w)
		default:
			adding = append(adding, w)
			continue
		}
		arriving := moving(w.After, w.Before, lost)
		if len(arriving) > 0 && len(w.After)+len(leaving) <= v1alpha1.MaxEndpoints {
			w.After = slices.Concat(w.After, leaving)
			w.Interim = true
			interim = append(interim, w)
		}
	}
	return slices.Concat(adding, interim, removing, ending)
}

// moving returns the endpoints that others lacks, and whose address is in elsewhere.
func moving(endpoints, others []discoveryv1.Endpoint, elsewhere sets.Set[string]) []discoveryv1.Endpoint {
	staying := addresses(others)
	return slices.DeleteFunc(slices.Clone(endpoints), func(e discoveryv1.Endpoint) bool {
		return staying.Has(e.Addresses[0]) || !elsewhere.Has(e.Addresses[0])
	})
}

func addresses(endpoints []discoveryv1.Endpoint) sets.Set[string] {
	all := make(sets.Set[string], len(endpoints))
	for i := range endpoints {
		all.Insert(endpoints[i].Addresses[0])
	}
	return all
}
