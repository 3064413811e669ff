//go:build slow

package chaos

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

var (
	memberIDs    = []string{"east", "west", "north"}
	serviceNames = []string{"cart", "pay", "stock"}
)

// place is a Service in one cluster.
type place struct{ member, service string }

// offer is what a cluster has of a Service.
type offer struct {
	exportedAt time.Time // zero if it is not exported
	// slices has the addresses of each EndpointSlice that exists.
	slices map[string][]string
	// extraPort is the number of a second port, or 0.
	extraPort int32
}

// model is what the users have asked for.
type model struct {
	joined, drained map[string]bool
	offers          map[place]*offer
}

// exporters returns the members that export a Service, oldest first.
func (m *model) exporters(service string) (ids []string) {
	for _, id := range memberIDs {
		if m.joined[id] && !m.offers[place{id, service}].exportedAt.IsZero() {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, func(a, b string) int {
		first, second := m.offers[place{a, service}], m.offers[place{b, service}]
		return cmp.Or(first.exportedAt.Compare(second.exportedAt), cmp.Compare(a, b))
	})
	return ids
}

// addresses returns what a member offers the set of a Service.
func (m *model) addresses(p place) []string {
	if !slices.Contains(m.exporters(p.service), p.member) {
		return nil
	}
	return slices.Concat(slices.Collect(maps.Values(m.offers[p].slices))...)
}

// routed returns the addresses behind a Service's ClusterSet IP when nothing has failed.
func (m *model) routed(service string) []string {
	var undrained, all []string
	for _, id := range memberIDs {
		all = append(all, m.addresses(place{id, service})...)
		if !m.drained[id] {
			undrained = append(undrained, m.addresses(place{id, service})...)
		}
	}
	if len(undrained) > 0 {
		return undrained
	}
	return all
}

// extraPort returns the number that the oldest export with a second port gives it.
func (m *model) extraPort(service string) (number int32) {
	for _, id := range m.exporters(service) {
		number = cmp.Or(number, m.offers[place{id, service}].extraPort)
	}
	return number
}

// window is all that has been true at some time since the set last converged. An
// importer may see each cluster at a different one of those times.
type window struct {
	// always has the addresses that were offered throughout.
	// It has no entry where the Service was not exported throughout.
	always map[place][]string
	// sometimes is set where there was an endpoint at some time.
	sometimes map[place]bool
	// These have the members that were so at some time.
	outside, drained, undrained map[string]bool
	// maybeSilent has the members that may rightly have been found silent.
	maybeSilent map[string]bool
	// rewound is set if the leader's memory of members was lost or taken back.
	// Atoll then drops one that stays silent for a lease.
	rewound bool
	// deleted has the imports of which the suite itself has deleted an object, and its kind.
	deleted map[place]string
}

func newWindow(m *model) *window {
	w := &window{
		always:      map[place][]string{},
		sometimes:   map[place]bool{},
		outside:     map[string]bool{},
		drained:     map[string]bool{},
		undrained:   map[string]bool{},
		maybeSilent: map[string]bool{},
		deleted:     map[place]string{},
	}
	for p := range m.offers {
		w.always[p] = m.addresses(p)
	}
	w.include(m)
	return w
}

// include adds a state. It is called before the clusters can be in it.
func (w *window) include(m *model) {
	for _, id := range memberIDs {
		w.outside[id] = w.outside[id] || !m.joined[id]
		w.drained[id] = w.drained[id] || m.drained[id]
		w.undrained[id] = w.undrained[id] || !m.drained[id]
	}
	for p := range m.offers {
		now := m.addresses(p)
		w.sometimes[p] = w.sometimes[p] || len(now) > 0
		if kept, ok := w.always[p]; ok && slices.Contains(m.exporters(p.service), p.member) {
			w.always[p] = slices.DeleteFunc(kept, func(address string) bool { return !slices.Contains(now, address) })
		} else {
			delete(w.always, p)
		}
	}
}

// known reports whether importer must have known of member throughout.
func (w *window) known(importer, member string) bool {
	mayBeDropped := member != importer && w.maybeSilent[member] && w.rewound
	return !w.outside[importer] && !w.outside[member] && !mayBeDropped
}

// mustImport reports whether the Service has been imported throughout.
func (w *window) mustImport(at place) bool {
	return slices.ContainsFunc(memberIDs, func(id string) bool {
		_, exported := w.always[place{id, at.service}]
		return exported && w.known(at.member, id)
	})
}

// mustRoute returns the addresses that were routed in an importer in every state.
func (w *window) mustRoute(at place) (addresses []string) {
	const healthy, drained, unreachable = 0, 1, 2
	for _, id := range memberIDs {
		worst := healthy
		if w.maybeSilent[id] && id != at.member {
			worst = unreachable
		} else if w.drained[id] {
			worst = drained
		}
		outranked := slices.ContainsFunc(memberIDs, func(other string) bool {
			best := drained
			if w.undrained[other] {
				best = healthy
			}
			return other != id && w.sometimes[place{other, at.service}] && best < worst
		})
		if !outranked && w.known(at.member, id) {
			addresses = append(addresses, w.always[place{id, at.service}]...)
		}
	}
	return addresses
}
