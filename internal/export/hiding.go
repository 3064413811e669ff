package export

import (
	"net/netip"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/network"
)

// Hiding says which addresses a member with a proxy keeps to itself, since a peer would misroute them.
// It is comparable, and the zero value hides none.
type Hiding struct {
	// All is set if the member's addresses mean nothing elsewhere.
	All bool

	clusterID string
	// granted is nil unless the member offers both its proxy and its addresses.
	granted *network.Ranges
}

// HidingIn returns that of a member. It asks for every member's Pod CIDRs only if it needs them.
func HidingIn(set *v1alpha1.ClusterSet, granted func() *network.Ranges) Hiding {
	hiding := Hiding{All: set.ProxyOnly(), clusterID: set.Spec.ClusterID}
	if !hiding.All && set.Offers(v1alpha1.PathProxy) {
		hiding.granted = granted()
	}
	return hiding
}

// Hides reports whether an address is left out of its shard.
func (h Hiding) Hides(address string) bool {
	ip, _ := netip.ParseAddr(address) // No range contains the zero address.
	return h.All || h.granted.Foreign(h.clusterID, ip)
}
