package serviceimport

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"go4.org/netipx"
	"k8s.io/apimachinery/pkg/util/sets"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/network"
)

// NetworkChange tells which shards could be used otherwise after the NetworkFacts have changed.
// A Node that comes or goes thus costs only the Services with an address in its ranges.
type NetworkChange struct {
	// peers are those whose path has changed.
	peers     sets.Set[string]
	addresses *netipx.IPSet
}

// ChangeTo returns what differs in later facts.
func (f *NetworkFacts) ChangeTo(later *NetworkFacts) NetworkChange {
	var changed netipx.IPSetBuilder
	compare := func(before, after []string) {
		if !slices.Equal(before, after) {
			changed.AddSet(network.InOnlyOne(network.AddressSet(before), network.AddressSet(after)))
		}
	}
	compareEach := func(before, after map[string][]string) {
		for key := range sets.KeySet(before).Union(sets.KeySet(after)) {
			compare(before[key], after[key])
		}
	}
	compare(f.OwnCIDRs, later.OwnCIDRs)
	compare(f.ReachableCIDRs, later.ReachableCIDRs)
	compareEach(f.Granted, later.Granted)
	compareEach(f.Tunnelled, later.Tunnelled)
	compareEach(f.unreachedCIDRs(), later.unreachedCIDRs())
	for text := range sets.New(f.OwnNodes...).SymmetricDifference(sets.New(later.OwnNodes...)) {
		if address, err := netip.ParseAddr(text); err == nil { // The others are host names.
			changed.Add(address)
		}
	}

	c := NetworkChange{peers: sets.New(f.Direct...).SymmetricDifference(sets.New(later.Direct...))}
	maps.Copy(c.peers, sets.KeySet(f.Tunnelled).SymmetricDifference(sets.KeySet(later.Tunnelled)))
	c.addresses, _ = changed.IPSet() // Only an invalid address is an error.
	return c
}

// unreachedCIDRs returns the Pod CIDRs of each lost Node, under a key that no other has.
func (f *NetworkFacts) unreachedCIDRs() map[string][]string {
	all := map[string][]string{}
	for id, nodes := range f.Unreached {
		for _, node := range nodes {
			key := id + "/" + node.Name
			all[key] = append(all[key], node.PodCIDRs...)
		}
	}
	return all
}

// Touches reports whether the change may concern an export, which need not be a valid shard.
func (c NetworkChange) Touches(export *v1alpha1.ResourceExportSpec) bool {
	if export.Endpoints == nil {
		return false
	}
	hasChanged := func(addresses string) bool { return network.HasAny(c.addresses, strings.Split(addresses, " ")) }
	return c.peers.Has(export.ClusterID) || slices.ContainsFunc(export.Endpoints.Groups,
		func(group v1alpha1.EndpointGroup) bool { return slices.ContainsFunc(group.Addresses, hasChanged) })
}
