// Package routing decides which imported EndpointSlices get traffic. It is pure,
// and looks only at a member's own objects, so it works with the leader out of reach.
package routing

import (
	"math"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/peers"
)

// Slice is what routing needs to know of an imported EndpointSlice.
type Slice struct {
	ClusterID   string
	AddressType discoveryv1.AddressType
	// Ready is set if it has a ready endpoint.
	Ready bool
	// Unproven is set if that may be old news from a restored backup. It then takes traffic from no other slice.
	Unproven bool
	// Cut is set if the tunnel to its cluster is down.
	Cut bool
	// Was is what it gets now.
	Was Access
}

// Access is what a slice gets.
type Access struct {
	// Named puts it into DNS. A slice that is not Named is withheld.
	Named bool
	// Routed puts it behind the ClusterSet IP.
	Routed bool
}

// A cluster's standing counts before its place in a Preference.
const (
	healthy = iota
	drained
	unreachable
	excluded
)

// rank orders clusters: the lowest with a ready endpoint gets the traffic.
type rank struct{ standing, place int }

var never = rank{excluded, math.MaxInt}

func (r rank) atMost(other rank) bool {
	return r.standing < other.standing || r.standing == other.standing && r.place <= other.place
}

func (r rank) min(other rank) rank {
	if r.atMost(other) {
		return r
	}
	return other
}

// Route returns the Access of each slice of one Service, in the member of set.
func Route(set *v1alpha1.ClusterSet, preference Preference, all []Slice) []Access {
	// Each IP family has a ClusterSet IP of its own.
	type family struct {
		best, bestProven rank
		alive, proven    bool
	}
	families := map[discoveryv1.AddressType]*family{}
	ranks := make([]rank, len(all))
	for i, s := range all {
		if families[s.AddressType] == nil {
			families[s.AddressType] = &family{best: never, bestProven: never}
		}
		f, r := families[s.AddressType], rank{standing(set, s), preference.place(s.ClusterID, set.Spec.ClusterID)}
		if ranks[i] = r; !s.Ready || r.standing == excluded {
			continue
		}
		if r.standing < unreachable {
			f.alive, f.proven = true, f.proven || !s.Unproven
		}
		if r.place != unlisted {
			if f.best = f.best.min(r); !s.Unproven {
				f.bestProven = f.bestProven.min(r)
			}
		}
	}

	access := make([]Access, len(all))
	for i, s := range all {
		f, r := families[s.AddressType], ranks[i]
		if r.standing == excluded {
			continue
		}
		routed := r.place != unlisted && (r.atMost(f.best) || s.Was.Routed && r.atMost(f.bestProven))
		access[i] = Access{Routed: routed, Named: routed || r.standing != unreachable || !f.alive || s.Was.Named && !f.proven}
	}
	return access
}

func standing(set *v1alpha1.ClusterSet, s Slice) int {
	peer := peers.Find(&set.Status, s.ClusterID)
	switch {
	case slices.Contains(set.Spec.ExcludedClusters, s.ClusterID):
		return excluded
	case s.Cut || peer != nil && peer.State == v1alpha1.MemberUnreachable:
		return unreachable
	case peer != nil && peer.Drained || s.ClusterID == set.Spec.ClusterID && set.Status.Drained:
		return drained
	}
	return healthy
}
