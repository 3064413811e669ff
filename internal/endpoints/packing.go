package endpoints

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	utilnet "k8s.io/utils/net"
	"k8s.io/utils/ptr"
)

// Capacity is the most endpoints in one slice.
const Capacity = 100

// Wanted gathers endpoints by what a slice has only once: the address type and the ports.
type Wanted struct {
	families []corev1.IPFamily
	groups   map[string]*group
}

type group struct {
	addressType discoveryv1.AddressType
	ports       []discoveryv1.EndpointPort
	endpoints   map[string]discoveryv1.Endpoint
}

// For returns no endpoints yet, for a Service.
func For(service *corev1.Service) *Wanted {
	return &Wanted{families: service.Spec.IPFamilies, groups: map[string]*group{}}
}

// Add wants an endpoint at an address, unless the Service lacks its IP family. The endpoint has a TargetRef.
func (w *Wanted) Add(address string, ports []discoveryv1.EndpointPort, endpoint discoveryv1.Endpoint) {
	ip := utilnet.ParseIPSloppy(address)
	family := corev1.IPFamily("IPv" + utilnet.IPFamilyOf(ip))
	if !slices.Contains(w.families, family) {
		return
	}
	key := groupKey(discoveryv1.AddressType(family), ports)
	if w.groups[key] == nil {
		w.groups[key] = &group{discoveryv1.AddressType(family), ports, map[string]discoveryv1.Endpoint{}}
	}
	endpoint.Addresses = []string{ip.String()}
	w.groups[key].endpoints[endpointKey(endpoint)] = endpoint
}

// Port returns the port of a slice that serves one of a Service.
func Port(of corev1.ServicePort, number int32) discoveryv1.EndpointPort {
	return discoveryv1.EndpointPort{Name: &of.Name, Protocol: &of.Protocol, AppProtocol: of.AppProtocol, Port: &number}
}

func groupKey(addressType discoveryv1.AddressType, ports []discoveryv1.EndpointPort) string {
	parts := []string{string(addressType)}
	for _, p := range ports {
		parts = append(parts, fmt.Sprint(ptr.Deref(p.Name, ""), "/", ptr.Deref(p.Port, 0), "/", ptr.Deref(p.Protocol, ""), "/", ptr.Deref(p.AppProtocol, "")))
	}
	slices.Sort(parts)
	return strings.Join(parts, " ")
}

func endpointKey(e discoveryv1.Endpoint) string {
	return strings.Join(e.Addresses, " ") + " " + ptr.Deref(e.TargetRef, corev1.ObjectReference{}).Name
}

// Slice is the content of one. With no Name it is new, and with no Endpoints it is to be deleted.
type Slice struct {
	Name        string
	AddressType discoveryv1.AddressType
	Ports       []discoveryv1.EndpointPort
	Endpoints   []discoveryv1.Endpoint

	changed, gains bool
}

// Pack returns what becomes of each standing slice, and the new ones. Those that gain endpoints come first.
func (w *Wanted) Pack(standing []*discoveryv1.EndpointSlice) []*Slice {
	unplaced := map[string]map[string]discoveryv1.Endpoint{}
	for key, g := range w.groups {
		unplaced[key] = maps.Clone(g.endpoints)
	}
	var all, spare []*Slice
	byGroup := map[string][]*Slice{}
	for _, old := range slices.SortedFunc(slices.Values(standing), func(a, b *discoveryv1.EndpointSlice) int { return cmp.Compare(a.Name, b.Name) }) {
		key := groupKey(old.AddressType, old.Ports)
		s := keep(old, unplaced[key])
		if all = append(all, s); len(s.Endpoints) == 0 {
			spare = append(spare, s)
		} else {
			byGroup[key] = append(byGroup[key], s)
		}
	}

	for _, key := range slices.Sorted(maps.Keys(unplaced)) {
		g := w.groups[key]
		var rest []discoveryv1.Endpoint
		for _, id := range slices.Sorted(maps.Keys(unplaced[key])) {
			rest = append(rest, unplaced[key][id])
		}
		// A slice that is written anyway costs nothing, and neither does one that would be deleted.
		for _, s := range byGroup[key] {
			if s.changed {
				rest = s.take(rest)
			}
		}
		for len(rest) > 0 {
			s := &Slice{}
			if i := slices.IndexFunc(spare, func(s *Slice) bool { return s.AddressType == g.addressType }); i >= 0 {
				s = spare[i]
				spare = slices.Delete(spare, i, i+1)
			} else if fullest := fullestWithRoom(byGroup[key], len(rest)); fullest != nil {
				s = fullest
			} else {
				all = append(all, s)
			}
			s.AddressType, s.Ports = g.addressType, g.ports
			rest = s.take(rest)
		}
	}
	slices.SortStableFunc(all, func(a, b *Slice) int { return cmp.Compare(a.turn(), b.turn()) })
	return all
}

// keep returns old with those of its endpoints that are still wanted, and takes them out of unplaced.
func keep(old *discoveryv1.EndpointSlice, unplaced map[string]discoveryv1.Endpoint) *Slice {
	s := &Slice{Name: old.Name, AddressType: old.AddressType, Ports: old.Ports}
	for _, was := range old.Endpoints {
		is, stays := unplaced[endpointKey(was)]
		if stays = stays && len(s.Endpoints) < Capacity; stays {
			s.Endpoints = append(s.Endpoints, is)
			delete(unplaced, endpointKey(was))
		}
		s.changed = s.changed || !stays || !equality.Semantic.DeepEqual(was, is)
	}
	return s
}

func fullestWithRoom(all []*Slice, room int) (fullest *Slice) {
	for _, s := range all {
		if len(s.Endpoints)+room <= Capacity && (fullest == nil || len(s.Endpoints) > len(fullest.Endpoints)) {
			fullest = s
		}
	}
	return fullest
}

func (s *Slice) take(endpoints []discoveryv1.Endpoint) (rest []discoveryv1.Endpoint) {
	n := min(len(endpoints), Capacity-len(s.Endpoints))
	s.Endpoints, s.gains = append(s.Endpoints, endpoints[:n]...), s.gains || n > 0
	return endpoints[n:]
}

func (s *Slice) turn() int {
	switch {
	case s.Name == "":
		return 0
	case s.gains:
		return 1
	}
	return 2
}
