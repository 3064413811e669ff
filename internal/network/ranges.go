package network

import (
	"net/netip"
	"slices"

	"go4.org/netipx"
)

// Ranges tell whose an address is. A nil Ranges knows of none.
type Ranges struct {
	all       *netipx.IPSet
	byCluster map[string]*netipx.IPSet
}

// NewRanges takes each member's granted Pod CIDRs, by cluster ID.
func NewRanges(granted map[string][]string) *Ranges {
	r := &Ranges{byCluster: make(map[string]*netipx.IPSet, len(granted))}
	var all [][]string
	for id, cidrs := range granted {
		r.byCluster[id] = AddressSet(cidrs)
		all = append(all, cidrs)
	}
	r.all = AddressSet(slices.Concat(all...))
	return r
}

// Foreign reports whether an address is granted to a member other than clusterID, and not to that one.
func (r *Ranges) Foreign(clusterID string, address netip.Addr) bool {
	if r == nil || !r.all.Contains(address) {
		return false
	}
	own := r.byCluster[clusterID]
	return own == nil || !own.Contains(address)
}
