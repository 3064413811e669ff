package serviceimport

import (
	"net/netip"

	"go4.org/netipx"

	"atoll.dev/atoll/internal/network"
)

// Networks tell an importer which addresses cannot be a peer's endpoints. A peer must not aim the importer's
// traffic at the importer's own Pods, Services or Nodes, nor at a third member's Pods.
type Networks struct {
	own     *netipx.IPSet
	granted *network.Ranges
}

// NewNetworks takes the importer's CIDRs, the addresses of its Nodes, and each member's granted Pod CIDRs.
func NewNetworks(ownCIDRs, ownNodes []string, granted map[string][]string) *Networks {
	var own netipx.IPSetBuilder
	own.AddSet(network.AddressSet(ownCIDRs))
	for _, text := range ownNodes {
		if address, err := netip.ParseAddr(text); err == nil { // The others are host names.
			own.Add(address)
		}
	}
	set, _ := own.IPSet() // Only an invalid address is an error.
	return &Networks{own: set, granted: network.NewRanges(granted)}
}

// foreign reports whether an address of a valid shard belongs to another than the cluster that exports it.
func (n *Networks) foreign(clusterID, address string) bool {
	ip := netip.MustParseAddr(address)
	return n.own.Contains(ip) || n.granted.Foreign(clusterID, ip)
}
