package ingress

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/access"
)

// limit is the rule of one Service that has an Opening.
type limit struct {
	service types.NamespacedName
	rule    *access.Rule
}

// Restriction keeps all peers but some from some openings.
type Restriction struct {
	Openings []Opening
	// From are the Pod CIDRs of the peers that are admitted.
	From []netip.Prefix
}

// Restrictions returns one for each group of peers that is admitted somewhere, in an order that does not vary.
// peers has each one's Pod CIDRs.
//
// A packet does not say which Service it is for. So an Opening that several have admits whom any of them does.
func (t *Table) Restrictions(set *v1alpha1.ClusterSet, peers map[string][]netip.Prefix) (all []Restriction) {
	if len(t.limits) == 0 {
		return nil
	}
	ids := slices.Sorted(maps.Keys(peers))
	byAdmitted := map[string][]Opening{}
	for o, limits := range t.limits {
		if len(limits) < t.holders[o] {
			continue
		}
		admitted := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !anyAdmits(limits, set, id) })
		key := strings.Join(admitted, " ")
		byAdmitted[key] = append(byAdmitted[key], o)
	}

	for _, admitted := range slices.Sorted(maps.Keys(byAdmitted)) {
		r := Restriction{Openings: byAdmitted[admitted]}
		slices.SortFunc(r.Openings, func(a, b Opening) int {
			return cmp.Or(a.Address.Compare(b.Address), cmp.Compare(a.Protocol, b.Protocol))
		})
		for id := range strings.FieldsSeq(admitted) {
			r.From = append(r.From, peers[id]...)
		}
		all = append(all, r)
	}
	return all
}

func anyAdmits(limits map[types.NamespacedName]limit, set *v1alpha1.ClusterSet, clusterID string) bool {
	for _, l := range limits {
		if l.rule.Admits(set, clusterID) {
			return true
		}
	}
	return false
}

// Restricting returns the Services whose rules restrict an Opening.
func (t *Table) Restricting(o Opening) (services []types.NamespacedName) {
	for _, l := range t.limits[o] {
		if !slices.Contains(services, l.service) {
			services = append(services, l.service)
		}
	}
	return services
}
