package routing

import (
	"cmp"
	"slices"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/membership"
)

// health is how fit a cluster is for traffic, from best to worst.
type health int

const (
	healthy health = iota
	drained
	unreachable
	// withheld gets no traffic, not even as a last resort.
	withheld
)

// rank orders slices. Health counts before the place in a Preference, and that before the weight.
type rank struct {
	health health
	// reason says why it is not healthy.
	reason Reason
	place  int
	// weight is 0 or 1 where the proxies split the traffic, since all that have one then share it.
	weight      int
	unconfirmed bool
}

func rankOf(set *v1alpha1.ClusterSet, service Service, s Slice) rank {
	r := rank{unconfirmed: s.Unconfirmed}
	r.health, r.reason = healthOf(set, s)
	if !service.Headless {
		r.place = service.Preference.place(s.ClusterID, set.Spec.ClusterID)
		r.weight = service.Weights.Of(s.ClusterID, set.Spec.ClusterID)
	}
	if service.Split {
		r.weight = min(r.weight, 1)
	}
	return r
}

func healthOf(set *v1alpha1.ClusterSet, s Slice) (health, Reason) {
	peer := membership.FindPeer(&set.Status, s.ClusterID)
	switch {
	case slices.Contains(set.Spec.ExcludedClusters, s.ClusterID):
		return withheld, Excluded
	case s.NoPath != "":
		return withheld, s.NoPath
	case peer != nil && peer.State == v1alpha1.MemberUnreachable:
		return unreachable, Unreachable
	case peer != nil && peer.Drained, s.ClusterID == set.Spec.ClusterID && set.Status.Drained:
		return drained, Drained
	}
	return healthy, ""
}

// wins reports whether no rival ranks before r. A cluster that the Preference leaves out is not in the running.
func (r rank) wins(rivals []rank) bool {
	ranksBefore := func(rival rank) bool {
		order := cmp.Or(cmp.Compare(rival.health, r.health), rival.place-r.place, r.weight-rival.weight)
		return order < 0 && rival.place != unlisted
	}
	return r.place != unlisted && !slices.ContainsFunc(rivals, ranksBefore)
}

// whyBeaten is for a rank that does not win.
func (r rank) whyBeaten(rivals []rank) Reason {
	r.weight = MaxWeight
	switch {
	case r.reason != "":
		return r.reason
	case r.wins(rivals):
		return Outweighed
	}
	return NotPreferred
}

func anyReachable(ranks []rank) bool {
	return slices.ContainsFunc(ranks, func(r rank) bool { return r.health < unreachable })
}
