// Package routing decides which imported EndpointSlices get traffic. It is pure,
// and looks only at a member's own objects, so it works with the leader out of reach.
package routing

import (
	"math"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/membership"
)

// Slice is what routing needs to know of an imported EndpointSlice.
type Slice struct {
	ClusterID   string
	AddressType discoveryv1.AddressType
	// Ports are under their agreed names.
	Ports []discoveryv1.EndpointPort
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

// field is the best that some ready slices offer.
type field struct {
	best, bestProven rank
	alive, proven    bool
}

var empty = field{best: never, bestProven: never}

func (f field) join(other field) field {
	return field{f.best.min(other.best), f.bestProven.min(other.bestProven), f.alive || other.alive, f.proven || other.proven}
}

func fieldOf(s Slice, r rank) field {
	f := empty
	if !s.Ready || r.standing == excluded {
		return f
	}
	f.alive, f.proven = r.standing < unreachable, r.standing < unreachable && !s.Unproven
	if r.place != unlisted {
		if f.best = r; !s.Unproven {
			f.bestProven = r
		}
	}
	return f
}

// lane is what slices compete for. Each IP family has a ClusterSet IP of its own, and
// a ready peer port is no reason to take the client port from the one cluster that has it.
type lane struct {
	family discoveryv1.AddressType
	port   string
}

// anyPort is the lane of a slice without ports, and every slice competes in it.
const anyPort = "*"

func (s Slice) lanes() (lanes []lane) {
	for _, port := range s.Ports {
		lanes = append(lanes, lane{s.AddressType, ptr.Deref(port.Name, "")})
	}
	return append(lanes, lane{s.AddressType, anyPort})
}

// Route returns the Access of each slice of one Service, in the member of set. A slice
// has one Access for all its ports, so it yields to any better one that shares a port with it.
func Route(set *v1alpha1.ClusterSet, preference Preference, all []Slice) []Access {
	fields, ranks, lanes := map[lane]field{}, make([]rank, len(all)), make([][]lane, len(all))
	for i, s := range all {
		ranks[i], lanes[i] = rank{standing(set, s), preference.place(s.ClusterID, set.Spec.ClusterID)}, s.lanes()
		for _, l := range lanes[i] {
			f, known := fields[l]
			if !known {
				f = empty
			}
			fields[l] = f.join(fieldOf(s, ranks[i]))
		}
	}

	access := make([]Access, len(all))
	for i, s := range all {
		f, r := empty, ranks[i]
		if r.standing == excluded {
			continue
		}
		for _, l := range lanes[i][:max(len(s.Ports), 1)] {
			f = f.join(fields[l])
		}
		routed := r.place != unlisted && (r.atMost(f.best) || s.Was.Routed && r.atMost(f.bestProven))
		access[i] = Access{Routed: routed, Named: routed || r.standing != unreachable || !f.alive || s.Was.Named && !f.proven}
	}
	return access
}

func standing(set *v1alpha1.ClusterSet, s Slice) int {
	peer := membership.FindPeer(&set.Status, s.ClusterID)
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
