package network

import (
	"slices"

	"go4.org/netipx"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/problem"
)

// Claim is what one member holds, and what it asks for.
type Claim struct {
	ClusterID string
	// Held is what the member was granted before.
	Held v1alpha1.Grant

	// PodCIDRs and Gateway are what it asks for now. Unknown is not empty: without them it asks for what it holds.
	PodCIDRs []string
	Gateway  *v1alpha1.Gateway
	// Version is the resourceVersion of the export that asks. Of two that ask for the same free thing, the one that
	// was written first gets it. So those who look later, or at different times, come to the same decision.
	Version string

	// Allowed bounds the Pod CIDRs. Empty is no bound.
	Allowed []string
	// Whole is set for a member that can do without. It gets its first Pod CIDRs all together or
	// not at all, since a part would be of no use to it, and may be where another's Nodes grow.
	Whole bool
	// Gone is set for a member that gives up all that it holds.
	Gone bool
}

// Decision is the answer to a Claim.
type Decision struct {
	Grant v1alpha1.Grant
	// RefusedCIDRs and RefusedGateway say why the Grant is less than was asked for.
	RefusedCIDRs, RefusedGateway *problem.Problem
}

// LeftOut reports whether the member asks for Pod CIDRs, and gets none.
func (d Decision) LeftOut() bool { return d.RefusedCIDRs != nil && len(d.Grant.PodCIDRs) == 0 }

// holder is a member, while its Claim is being decided.
type holder struct {
	Claim
	// heldPods are the addresses that it was granted before.
	heldPods *netipx.IPSet
	// pods and gateway are what it has been granted so far.
	pods    *netipx.IPSet
	gateway v1alpha1.Gateway

	refusedGateway *problem.Problem
}

// Grant decides on the claims of all members, and returns the decisions by cluster ID. First each keeps what it holds
// and still asks for. Only then does anyone get more, so no claim takes anything from another member.
//
// If two hold the same, as an earlier release allowed, the first in claims keeps it. defaultPort is the set's.
func Grant(claims []Claim, defaultPort int32) map[string]Decision {
	var holders []*holder
	for _, claim := range claims {
		h := newHolder(claim)
		h.keepPods(holders)
		h.keepGateway(holders, defaultPort)
		holders = append(holders, h)
	}

	slices.SortStableFunc(holders, byVersion)
	// Gateways go first. Otherwise a CIDR that was refused for containing
	// a member's gateway would be granted in the instant of its failover.
	for _, h := range holders {
		h.refusedGateway = h.gainGateway(h.othersIn(holders), defaultPort)
	}
	decisions := make(map[string]Decision, len(holders))
	for _, h := range holders {
		refusedCIDRs := h.gainPods(h.othersIn(holders))
		decisions[h.ClusterID] = Decision{
			Grant:          v1alpha1.Grant{PodCIDRs: cidrsOf(h.pods)}.WithGateway(h.gateway),
			RefusedCIDRs:   refusedCIDRs,
			RefusedGateway: h.refusedGateway,
		}
	}
	return decisions
}

// newHolder has been granted nothing yet. One that is gone asks for nothing, not even for what it holds.
func newHolder(claim Claim) *holder {
	h := &holder{Claim: claim, heldPods: AddressSet(claim.Held.PodCIDRs), pods: AddressSet()}
	if claim.Gone {
		h.Claim = Claim{ClusterID: claim.ClusterID}
	}
	return h
}

func (h *holder) othersIn(all []*holder) []*holder {
	return slices.DeleteFunc(slices.Clone(all), func(other *holder) bool { return other == h })
}

// byVersion puts a claim that has no version first.
func byVersion(a, b *holder) int {
	order, err := resourceversion.CompareResourceVersion(a.Version, b.Version)
	if err != nil {
		return len(a.Version) - len(b.Version)
	}
	return order
}
