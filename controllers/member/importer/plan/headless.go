package plan

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/network/proxy/listeners"
	"atoll.dev/atoll/internal/problem"
)

// This file gives the remote Pods of a headless Service addresses in this cluster. Its
// clients dial the target port at what DNS answers, so each Pod needs an address of its own.

// The limits on the named Pods of one Service that get one. Each takes a Service IP, and a listener for each port.
const (
	maxHosts         = 250
	maxHostListeners = 500
)

// Host is a remote Pod that gets a Service of its own, or all those of a peer that share one.
type Host struct {
	listeners.Host
	// Name is that Service's.
	Name  string
	Ports []HostPort
}

// HostPort is one port of a Host's Service.
type HostPort struct {
	// Target is the port on which the Pod listens.
	Target   int32
	Listener listeners.Purpose
}

// hosts gathers those of one Service.
type hosts struct {
	Plan
	// named are the Pods that get an address of their own.
	named  sets.Set[listeners.Host]
	wanted map[listeners.Host]*Host
}

// fillHeadless gives each slice the addresses that lead to its Pods.
func (p Plan) fillHeadless(proxied []*Slice) (needs Needs) {
	named, tooMany := p.chooseNamed(proxied)
	needs.Unmet, needs.Crowded = append(needs.Unmet, tooMany), tooMany != nil
	if len(proxied) > 0 && len(p.Agreement.Service.Ports) == 0 {
		needs.Unmet = append(needs.Unmet, problem.New(v1alpha1.ReasonNoPorts,
			"the proxies carry only exported ports, and the Service lists none, so its Pods in %s get no name: "+
				"list the ports in the exported Service", proxied[0].clusterID))
	}
	h := hosts{Plan: p, named: named, wanted: map[listeners.Host]*Host{}}
	for _, s := range proxied {
		h.fill(s)
	}

	// The shared addresses come first, since they stand in for any Pod that goes without.
	needs.Hosts = slices.SortedFunc(maps.Values(h.wanted), func(a, b *Host) int { return compareHosts(a.Host, b.Host) })
	for _, host := range needs.Hosts {
		for _, port := range host.Ports {
			needs.Listeners = append(needs.Listeners, port.Listener)
		}
	}
	return needs
}

func compareHosts(a, b listeners.Host) int {
	return cmp.Or(cmp.Compare(a.Hostname, b.Hostname), cmp.Compare(a.ClusterID, b.ClusterID))
}

// chooseNamed lets those that have an address keep it. So no peer's new Pods take a name from another's.
func (p Plan) chooseNamed(proxied []*Slice) (sets.Set[listeners.Host], *problem.Problem) {
	all := sets.New[listeners.Host]()
	for _, s := range proxied {
		for _, group := range s.meta.Proxied.Groups {
			for _, hostname := range group.Hostnames {
				all.Insert(listeners.Host{ClusterID: s.clusterID, Hostname: hostname})
			}
		}
	}
	established := sets.New[listeners.Host]()
	for _, l := range p.facts.Proxies.Listeners {
		established.Insert(l.Host)
	}
	inOrder := slices.Concat(
		slices.SortedFunc(maps.Keys(all.Intersection(established)), compareHosts),
		slices.SortedFunc(maps.Keys(all.Difference(established)), compareHosts))

	ports := max(len(p.Agreement.Service.Ports), 1)
	limit := min(maxHosts, maxHostListeners/ports)
	named, added := sets.New[listeners.Host](), map[string]int{}
	for _, host := range inOrder {
		switch {
		case len(named) == limit:
		case established.Has(host):
			named.Insert(host)
		case added[host.ClusterID]+ports <= p.facts.Proxies.Room(host.ClusterID):
			named.Insert(host)
			added[host.ClusterID] += ports
		}
	}
	if len(named) == len(all) {
		return named, nil
	}
	why := "this cluster has no room for more"
	if len(named) == limit {
		why = fmt.Sprintf("only %d of one Service can", limit)
	}
	return named, problem.New(v1alpha1.ReasonTooManyHosts,
		"some of its remote Pods get no name of their own through the proxies, since %s. "+
			"Those share one address for each cluster: export fewer named Pods, or join the clusters with tunnels", why)
}

// fill lists each named Pod of a slice, and then one address for all the others.
func (h hosts) fill(s *Slice) {
	s.content.Ports, s.content.Endpoints = nil, nil
	for _, port := range s.meta.Proxied.Ports {
		if _, carried := h.purposeOf(port); carried && port.Port != nil {
			s.content.Ports = append(s.content.Ports, port)
		}
	}
	if len(s.content.Ports) == 0 {
		return
	}

	var shared *v1alpha1.EndpointState
	for _, group := range s.meta.Proxied.Groups {
		unnamed := int(group.Count)
		for _, hostname := range group.Hostnames {
			if host := (listeners.Host{ClusterID: s.clusterID, Hostname: hostname}); h.named.Has(host) {
				h.list(s, host, group.EndpointState)
				unnamed--
			}
		}
		if unnamed > 0 && (shared == nil || group.Ready) {
			shared = &group.EndpointState
			shared.Zone = ""
		}
	}
	if shared != nil {
		h.list(s, listeners.Host{ClusterID: s.clusterID}, *shared)
	}
}

// list wants a Service for a host, and adds its address to a slice if that leads to the proxies already.
func (h hosts) list(s *Slice, id listeners.Host, state v1alpha1.EndpointState) {
	host := h.want(id, s.content.Ports)
	for _, ip := range h.facts.Proxies.HostIPs[host.Name] {
		if netip.MustParseAddr(ip).Is4() != (s.content.AddressType == discoveryv1.AddressTypeIPv4) {
			continue
		}
		e := discoveryv1.Endpoint{Addresses: []string{ip}, Conditions: conditionsOf(state)}
		if id.Hostname != "" {
			e.Hostname = &id.Hostname
		}
		if state.Zone != "" {
			e.Zone = &state.Zone
		}
		s.content.Endpoints = append(s.content.Endpoints, e)
		return
	}
	s.incomplete = true
}

func (h hosts) want(id listeners.Host, ports []discoveryv1.EndpointPort) *Host {
	host := h.wanted[id]
	if host == nil {
		host = &Host{Host: id, Name: names.HostService(h.facts.Published.Key.Name, id.ClusterID, id.Hostname)}
		h.wanted[id] = host
	}
	for _, port := range ports {
		purpose, _ := h.purposeOf(port)
		purpose.Host = id
		sameTarget := func(p HostPort) bool { return p.Target == *port.Port && p.Listener.Protocol == purpose.Protocol }
		if !slices.ContainsFunc(host.Ports, sameTarget) {
			host.Ports = append(host.Ports, HostPort{Target: *port.Port, Listener: purpose})
		}
	}
	return host
}
