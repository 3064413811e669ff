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

// The names of the ports. Every Service has the first.
const mainPort, extraPort = "http", "extra"

// place is a Service in one cluster.
type place struct{ member, service string }

// offer is what a cluster has of a Service.
type offer struct {
	exportedAt time.Time // zero if it is not exported
	// slices has the addresses of each EndpointSlice that exists.
	slices map[string][]string
	// extraPort is the number of a second port, or 0.
	extraPort int32
	// prefer is the entry that its preference puts before all others, or "".
	prefer string
}

// model is what the users have asked for.
type model struct {
	joined, drained map[string]bool
	offers          map[place]*offer
	// order has each Service's exporters as the leader last listed them.
	order map[string][]string
}

func newModel() *model {
	return &model{
		joined: map[string]bool{}, drained: map[string]bool{}, offers: map[place]*offer{}, order: map[string][]string{},
	}
}

// exporters returns the members that export a Service, oldest first.
func (m *model) exporters(service string) (ids []string) {
	for _, id := range memberIDs {
		if m.joined[id] && !m.offers[place{id, service}].exportedAt.IsZero() {
			ids = append(ids, id)
		}
	}
	slices.SortStableFunc(ids, func(a, b string) int {
		return cmp.Compare(slices.Index(m.order[service], a), slices.Index(m.order[service], b))
	})
	return ids
}

// peersOf returns the other members of the set that a cluster is in.
func (m *model) peersOf(id string) []string {
	return slices.DeleteFunc(slices.Clone(memberIDs), func(peer string) bool {
		return peer == id || !m.joined[peer] || !m.joined[id]
	})
}

// addresses returns what a member offers the set of a Service.
func (m *model) addresses(p place) []string {
	if !slices.Contains(m.exporters(p.service), p.member) {
		return nil
	}
	return slices.Concat(slices.Collect(maps.Values(m.offers[p].slices))...)
}

// routed returns the addresses behind one port of an importer's ClusterSet IP when nothing has failed.
func (m *model) routed(at place, port string) []string {
	byRank := make([][]string, 4)
	exporters, extra := m.exporters(at.service), m.extraPort(at.service)
	for _, id := range exporters {
		p := place{id, at.service}
		if port == extraPort && (extra == 0 || m.offers[p].extraPort != extra) {
			continue
		}
		rank := 0
		if m.drained[id] {
			rank += 2
		}
		if !puts(m.offers[place{exporters[0], at.service}].prefer, id, at.member) {
			rank++
		}
		byRank[rank] = append(byRank[rank], m.addresses(p)...)
	}
	if best := slices.IndexFunc(byRank, func(addresses []string) bool { return len(addresses) > 0 }); best >= 0 {
		return byRank[best]
	}
	return nil
}

// puts reports whether a preference puts a cluster first for an importer. Consul follows none.
func puts(prefer, cluster, importer string) bool {
	return importer != inConsul && (prefer == cluster || prefer == "local" && cluster == importer)
}

// extraPort returns the number that the oldest export with a second port gives it.
func (m *model) extraPort(service string) (number int32) {
	for _, id := range m.exporters(service) {
		number = cmp.Or(number, m.offers[place{id, service}].extraPort)
	}
	return number
}

// ports returns the numbers of the ports with which a Service is imported.
func (m *model) ports(service string) []int32 {
	if m.exporters(service) == nil {
		return nil
	}
	return slices.DeleteFunc([]int32{80, m.extraPort(service)}, func(port int32) bool { return port == 0 })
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

	// preferred has, by Service, each entry that some exporter's preference has put first.
	preferred map[string][]string
	// order is the model's at the start.
	order map[string][]string
	// contested is the Service that the faulty member shares, if it has been admitted.
	contested string
	// failedOver has the members whose gateway has moved.
	failedOver map[string]bool

	// These have the addresses of the proxies that were stopped at some time, and of those that have thawed since.
	stoppedProxies, thawedProxies map[string]bool
	// starved has the members of whose proxies the machine has kept one from running.
	starved map[string]bool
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
		preferred:   map[string][]string{},
		order:       maps.Clone(m.order),
		failedOver:  map[string]bool{},

		stoppedProxies: map[string]bool{},
		thawedProxies:  map[string]bool{},
		starved:        map[string]bool{},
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
		if prefer := m.offers[p].prefer; !slices.Contains(w.preferred[p.service], prefer) {
			w.preferred[p.service] = append(w.preferred[p.service], prefer)
		}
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

// mustLink reports whether the proxies of two members must have had a link throughout. That takes both sides.
func (w *window) mustLink(a, b string) bool {
	return w.known(a, b) && w.known(b, a) && !w.starved[a] && !w.starved[b]
}

// isLive reports whether a proxy has run throughout, or has thawed. One that was started again may not listen yet.
func (w *window) isLive(podIP string) bool { return !w.stoppedProxies[podIP] || w.thawedProxies[podIP] }

// mayLoseListeners reports whether both of their records may be lost: the ServiceImport, and a controller's memory.
func (w *window) mayLoseListeners(at place) bool {
	return w.deleted[at] == "ServiceImport" && w.maybeSilent[at.member]
}

// mustImport reports whether the Service has been imported throughout.
func (w *window) mustImport(at place) bool {
	return slices.ContainsFunc(memberIDs, func(id string) bool {
		_, exported := w.always[place{id, at.service}]
		return exported && w.known(at.member, id)
	})
}

// keepingOrder returns those of some exporters that must be in the same order as at the start.
// A leader that was taken back has the order of its backup, and a member forgets its own with its ServiceImport.
func (w *window) keepingOrder(service string, ids []string) []string {
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		_, exported := w.always[place{id, service}]
		return !exported || !slices.Contains(w.order[service], id) || w.rewound || w.deleted[place{id, service}] != ""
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
			preferred := slices.ContainsFunc(w.preferred[at.service], func(p string) bool {
				return puts(p, other, at.member)
			})
			return other != id && w.sometimes[place{other, at.service}] && (best < worst || preferred && best == worst)
		})
		// The faulty member is healthy, and may have a ready endpoint of its own.
		outranked = outranked || w.contested == at.service && worst != healthy
		if !outranked && w.known(at.member, id) {
			addresses = append(addresses, w.always[place{id, at.service}]...)
		}
	}
	return addresses
}
