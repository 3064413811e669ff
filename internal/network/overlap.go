package network

import (
	"cmp"
	"slices"
	"time"

	"go4.org/netipx"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/problem"
)

// CIDRClaim is a member's claim to its Pod CIDRs.
type CIDRClaim struct {
	ClusterID string
	JoinedAt  time.Time
	PodCIDRs  []string
}

// grant is a claim that holds.
type grant struct {
	clusterID string
	addresses *netipx.IPSet
}

// Overlaps returns the members that are left out, and why: each has Pod CIDRs
// that overlap those of a member that joined earlier and is not left out itself.
func Overlaps(claims []CIDRClaim) map[string]*problem.Problem {
	var granted []grant
	leftOut := map[string]*problem.Problem{}
	for _, claim := range slices.SortedFunc(slices.Values(claims), byJoinTime) {
		addresses := AddressSet(claim.PodCIDRs)
		i := slices.IndexFunc(granted, func(g grant) bool { return g.addresses.Overlaps(addresses) })
		if i < 0 {
			granted = append(granted, grant{claim.ClusterID, addresses})
			continue
		}
		own := addresses.Prefixes()
		leftOut[claim.ClusterID] = problem.New(v1alpha1.ReasonPodCIDROverlap,
			"the Pod CIDR %s of %s overlaps one of %s, which joined earlier, so %[2]s is left out: "+
				"give it another Pod network, or correct its spec.podCIDRs",
			own[slices.IndexFunc(own, granted[i].addresses.OverlapsPrefix)], claim.ClusterID, granted[i].clusterID)
	}
	return leftOut
}

func byJoinTime(a, b CIDRClaim) int {
	return cmp.Or(a.JoinedAt.Compare(b.JoinedAt), cmp.Compare(a.ClusterID, b.ClusterID))
}
