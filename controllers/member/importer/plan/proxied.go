package plan

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export/withdrawal"
	"atoll.dev/atoll/internal/network/proxy/listeners"
	"atoll.dev/atoll/internal/network/proxy/replicas"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/serviceimport"
	"atoll.dev/atoll/internal/serviceimport/routing"
)

// This file fills the slices that lead through the proxies. What they hold of the peer is in
// their meta. All else is local, so it is worked out afresh each time, even for one that is retained.

// Proxies are what a member knows of its own proxies, for one Service.
type Proxies struct {
	// Serving are the replicas that get traffic.
	Serving replicas.Replicas
	// Families are this cluster's IP families. It is empty if they are not known.
	Families []corev1.IPFamily
	// Listeners are those that the Service has.
	Listeners listeners.List
	// HostIPs have the addresses of each Host's Service that leads to the proxies, by its name.
	HostIPs map[string][]string
	// Room returns how many more listeners the named Pods of a peer may have, in all Services together.
	Room func(clusterID string) int
}

// Needs are what a Service needs of the proxies.
type Needs struct {
	Listeners []listeners.Purpose
	Hosts     []*Host
	// Waiting is set while a slice lacks something that the proxies, or the API server, have yet to provide.
	Waiting bool
	// Crowded is set if some Pods go without a name, and might get one later.
	Crowded bool
	// Unmet tells of what the proxies cannot do for it.
	Unmet []*problem.Problem
}

// HandoverFor is how long the slice with a shard's addresses is kept for the one that is to take its traffic.
const HandoverFor = 5 * time.Second

// withOwnFamily returns the Agreement with one of this cluster's IP families, if it
// has none of them and the proxies reach an exporter. Those join any two families.
func withOwnFamily(f *Facts, agreement *serviceimport.Agreement) *serviceimport.Agreement {
	own := f.Proxies.Families
	isProxied := func(c v1alpha1.Contributor) bool { return f.Ways[c.ClusterID].AllProxied }
	if len(own) == 0 || len(common(agreement.Service.IPFamilies, own)) > 0 ||
		!slices.ContainsFunc(agreement.Clusters, isProxied) {
		return agreement
	}
	adapted := *agreement
	adapted.Service.IPFamilies = own[:1]
	return &adapted
}

func common(families, others []corev1.IPFamily) []corev1.IPFamily {
	return slices.DeleteFunc(slices.Clone(families), func(f corev1.IPFamily) bool {
		return !slices.Contains(others, f)
	})
}

// proxiedFamily returns the family of the slice that leads to a peer's endpoints of some family.
func (p Plan) proxiedFamily(source discoveryv1.AddressType) discoveryv1.AddressType {
	usable := common(p.Agreement.Service.IPFamilies, p.facts.Proxies.Families)
	if len(usable) == 0 || slices.Contains(usable, corev1.IPFamily(source)) {
		return source
	}
	return discoveryv1.AddressType(usable[0])
}

// purposeOf returns what the listener for a slice's port is for, if the proxies can have one.
func (p Plan) purposeOf(port discoveryv1.EndpointPort) (listeners.Purpose, bool) {
	agreed := p.Agreement.Service.Ports
	if p.facts.Recorded != nil { // A port that is being renamed also has its former name.
		agreed = slices.Concat(agreed, p.facts.Recorded.Service.Ports)
	}
	for _, candidate := range agreed {
		if candidate.Name == ptr.Deref(port.Name, "") && candidate.Protocol == ptr.Deref(port.Protocol, "") {
			purpose := listeners.Purpose{Port: candidate.Port, Protocol: candidate.Protocol}
			return purpose, listeners.Carried(candidate.Protocol)
		}
	}
	return listeners.Purpose{}, false
}

// prepareProxied gives each proxied slice its ports, or for a headless Service all its content.
// It notes on every slice why no packet could get through.
func (p Plan) prepareProxied(all []*Slice) (needs Needs) {
	proxied := slices.DeleteFunc(slices.Clone(all), func(s *Slice) bool { return !s.listsProxied() })
	slices.SortFunc(proxied, byName)
	if p.Agreement.Headless() {
		needs = p.fillHeadless(proxied)
	} else {
		needs.Listeners = p.serviceListeners()
		for _, s := range proxied {
			p.givePorts(s)
		}
	}

	for _, s := range proxied {
		s.noPath = s.way.NoProxy
		switch {
		case !s.way.CanProxy:
			s.noPath = routing.NoPath
		case len(p.facts.Proxies.Serving.IPs(s.content.AddressType)) == 0:
			s.noPath = routing.NoLocalProxy
		case s.noPath == "" && s.incomplete && !s.hasAnything():
			s.noPath = routing.ProxyPending
		}
		needs.Waiting = needs.Waiting || s.incomplete || s.noPath == routing.NoLocalProxy
		needs.Unmet = append(needs.Unmet, unproxiedPorts(s))
	}
	return needs
}

func (s *Slice) listsProxied() bool { return s.meta.Proxied != nil && s.Verdict != withdrawal.Drop }

func (s *Slice) hasAnything() bool {
	if s.meta.Proxied.Headless {
		return len(s.content.Endpoints) > 0
	}
	return len(s.content.Ports) > 0
}

// serviceListeners are wanted before any peer needs them. So a Service's
// listener does not depend on its exporters, and a pair can move to it at once.
func (p Plan) serviceListeners() (wanted []listeners.Purpose) {
	needed := p.facts.Set.Offers(v1alpha1.PathProxy) || p.wantsSplit() && len(p.facts.Proxies.Serving) > 0
	for _, port := range p.Agreement.Service.Ports {
		if needed && listeners.Carried(port.Protocol) {
			wanted = append(wanted, listeners.Purpose{Port: port.Port, Protocol: port.Protocol})
		}
	}
	return wanted
}

// givePorts publishes a listener only once every replica has it.
func (p Plan) givePorts(s *Slice) {
	published := serviceimport.ContentOf(s.Existing).Ports
	proxyPorts := p.facts.Proxies.Listeners.ProxyPorts()
	s.content.Ports = nil
	for _, port := range s.meta.Proxied.Ports {
		purpose, carried := p.purposeOf(port)
		switch number := proxyPorts[purpose]; {
		case !carried:
		case p.facts.Proxies.MayPublish(number, published):
			port.Port = &number
			s.content.Ports = append(s.content.Ports, port)
		default:
			s.incomplete = true
		}
	}
}

// MayPublish reports whether a slice, which has some ports now, may list the proxies at a listener's.
func (p Proxies) MayPublish(proxyPort int32, published []discoveryv1.EndpointPort) bool {
	isIt := func(port discoveryv1.EndpointPort) bool { return ptr.Deref(port.Port, 0) == proxyPort }
	return proxyPort != 0 && (slices.ContainsFunc(published, isIt) || p.Serving.Listening(proxyPort))
}

func unproxiedPorts(s *Slice) *problem.Problem {
	isSCTP := func(port discoveryv1.EndpointPort) bool { return ptr.Deref(port.Protocol, "") == corev1.ProtocolSCTP }
	if !slices.ContainsFunc(s.meta.Proxied.Ports, isSCTP) {
		return nil
	}
	return problem.New(v1alpha1.ReasonProtocolNotProxied,
		"the proxies carry TCP and UDP, so the SCTP ports of %s get no traffic: those need another path", s.clusterID)
}

// awaitHandover retains a shard's first slice for a moment, while its second cannot take the traffic yet.
func (p Plan) awaitHandover(first, second *Slice) bool {
	if first.Verdict != withdrawal.Drop || !first.handsOver || !first.was.Routed || second == nil {
		return false
	}
	pending := second.incomplete || second.noPath == routing.ProxyPending
	young := second.Existing == nil || p.facts.Now.Sub(second.Existing.CreationTimestamp.Time).Abs() < HandoverFor
	if !pending || !young || second.Unwritable {
		return false
	}
	*first = *p.unchanged(first.Slot)
	first.noPath = "" // A tunnel outlasts its end for longer than this.
	return true
}

// listProxies gives the routed slices of a ClusterSet IP their endpoints.
//
// kube-proxy keeps one entry for an address and a port, from whichever slice it meets first. So all that
// list the proxies must say the same of them, and one whose peer has nothing to offer lists none.
func (p Plan) listProxies(all []*Slice) {
	proxied := slices.DeleteFunc(slices.Clone(all), func(s *Slice) bool { return !s.listsProxied() })
	type listener struct {
		family discoveryv1.AddressType
		port   int32
	}
	ready, zones := sets.New[listener](), sets.New[string]()
	for _, s := range proxied {
		for _, group := range s.meta.Proxied.Groups {
			if s.meta.Routed && group.Ready {
				zones.Insert(group.Zone)
				for _, port := range s.content.Ports {
					ready.Insert(listener{s.content.AddressType, *port.Port})
				}
			}
		}
	}

	for _, s := range proxied {
		hasReadyRival := func(port discoveryv1.EndpointPort) bool {
			return ready.Has(listener{s.content.AddressType, *port.Port})
		}
		template := discoveryv1.Endpoint{Hints: p.hintsFor(zones)}
		s.content.Endpoints = nil
		switch counts := s.meta.Proxied.Counts(); {
		case counts.Ready > 0:
			template.Conditions = conditionsOf(v1alpha1.EndpointState{Ready: true, Serving: true})
		case counts.Terminating > 0 && !slices.ContainsFunc(s.content.Ports, hasReadyRival):
			template.Conditions = conditionsOf(v1alpha1.EndpointState{Serving: true, Terminating: true})
		default:
			continue
		}
		s.content.Endpoints = p.facts.Proxies.Serving.Endpoints(s.content.AddressType, template)
	}
}

// maxHints is the most zones that an endpoint may be for.
const maxHints = 8

// hintsFor makes the proxies stand for the zones of the endpoints behind them.
// If one of those has none, the proxies get no hint, which turns zones off as that endpoint would.
func (p Plan) hintsFor(zones sets.Set[string]) *discoveryv1.EndpointHints {
	if p.Agreement.Service.TrafficDistribution == "" || len(zones) == 0 || zones.Has("") {
		return nil
	}
	hints := &discoveryv1.EndpointHints{}
	for _, zone := range slices.Sorted(maps.Keys(zones))[:min(len(zones), maxHints)] {
		hints.ForZones = append(hints.ForZones, discoveryv1.ForZone{Name: zone})
	}
	return hints
}

func conditionsOf(state v1alpha1.EndpointState) discoveryv1.EndpointConditions {
	return discoveryv1.EndpointConditions{Ready: &state.Ready, Serving: &state.Serving, Terminating: &state.Terminating}
}
