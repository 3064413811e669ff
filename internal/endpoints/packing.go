package endpoints

import (
	"maps"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"

	"atoll.dev/atoll/internal/export"
)

// capacity is the most endpoints in one slice.
const capacity = 100

// Slice is the planned content of an EndpointSlice. With no Name it is new.
// With no Endpoints it is to be deleted, unless it is a Placeholder.
type Slice struct {
	Name        string
	AddressType discoveryv1.AddressType
	Ports       []discoveryv1.EndpointPort
	Endpoints   []discoveryv1.Endpoint
	Placeholder bool

	// changed says that one of its endpoints has left or changed.
	changed bool
}

// Keeps reports whether it has just the endpoints of the existing slice, which is nil for a new one.
func (s *Slice) Keeps(existing *discoveryv1.EndpointSlice) bool {
	return existing != nil && !s.changed && len(s.Endpoints) == len(existing.Endpoints)
}

// Write returns the step from the existing slice, which is nil for a new one, to this.
func (s *Slice) Write(existing *discoveryv1.EndpointSlice) export.Write {
	w := export.Write{Name: s.Name, After: s.Endpoints, EndsTraffic: len(s.Endpoints) == 0}
	if existing != nil {
		w.Before = existing.Endpoints
	}
	return w
}

// Pack returns what becomes of each existing slice, given by name, and the new ones.
// It takes the endpoints out of w as it places them, so it is called once.
func (w *Wanted) Pack(existing map[string]*discoveryv1.EndpointSlice) []*Slice {
	p := &packing{inUse: map[string][]*Slice{}}
	for _, name := range slices.Sorted(maps.Keys(existing)) {
		key := groupKey(existing[name].AddressType, existing[name].Ports)
		s := keepWanted(name, existing[name], w.groups[key].endpoints)
		p.all = append(p.all, s)
		if len(s.Endpoints) == 0 {
			p.empty = append(p.empty, s)
		} else {
			p.inUse[key] = append(p.inUse[key], s)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(w.groups)) {
		p.place(w.groups[key], p.inUse[key])
	}
	if w.Placeholders {
		for _, family := range w.service.Spec.IPFamilies {
			p.keepOne(discoveryv1.AddressType(family))
		}
	}
	return p.all
}

// keepWanted returns old with those of its endpoints that are still wanted, and takes them out of unplaced.
func keepWanted(name string, old *discoveryv1.EndpointSlice, unplaced map[endpointKey]discoveryv1.Endpoint) *Slice {
	s := &Slice{Name: name, AddressType: old.AddressType, Ports: old.Ports}
	s.Endpoints = slices.Grow(s.Endpoints, len(old.Endpoints))
	for _, current := range old.Endpoints {
		key := keyOf(current)
		if wanted, ok := unplaced[key]; ok && len(s.Endpoints) < capacity {
			s.Endpoints = append(s.Endpoints, wanted)
			delete(unplaced, key)
		}
	}
	s.changed = !slices.EqualFunc(old.Endpoints, s.Endpoints, same)
	return s
}

// packing is the slices of one call of Pack.
type packing struct {
	all []*Slice
	// inUse are the existing slices that keep some endpoints, by groupKey.
	inUse map[string][]*Slice
	// empty are the existing slices that keep no endpoint. They are deleted unless a group takes them.
	empty []*Slice
}

// place finds slices for the endpoints that are left in a group. siblings are the group's slices that are in use.
func (p *packing) place(g group, siblings []*Slice) {
	var rest []discoveryv1.Endpoint
	for _, key := range slices.SortedFunc(maps.Keys(g.endpoints), endpointKey.compare) {
		rest = append(rest, g.endpoints[key])
	}
	// To fill a slice that is written anyway costs nothing.
	for _, s := range siblings {
		if s.changed {
			rest = s.fill(rest)
		}
	}
	for len(rest) > 0 {
		s := p.nextSlice(g.addressType, siblings, len(rest))
		s.AddressType, s.Ports = g.addressType, g.ports
		rest = s.fill(rest)
	}
}

// keepOne makes a placeholder for an address type that would have no slice.
func (p *packing) keepOne(addressType discoveryv1.AddressType) {
	if slices.ContainsFunc(p.all, func(s *Slice) bool { return s.AddressType == addressType && len(s.Endpoints) > 0 }) {
		return
	}
	s := p.nextSlice(addressType, nil, 0)
	s.AddressType, s.Ports, s.Placeholder = addressType, nil, true
}

// nextSlice returns the cheapest slice for count more endpoints: one that would be deleted, else the fullest sibling
// with room for them all, else a new one. A slice cannot change its address type.
func (p *packing) nextSlice(addressType discoveryv1.AddressType, siblings []*Slice, count int) *Slice {
	if i := slices.IndexFunc(p.empty, func(s *Slice) bool { return s.AddressType == addressType }); i >= 0 {
		reused := p.empty[i]
		p.empty = slices.Delete(p.empty, i, i+1)
		return reused
	}
	fullest := &Slice{}
	for _, s := range siblings {
		if len(s.Endpoints)+count <= capacity && len(s.Endpoints) > len(fullest.Endpoints) {
			fullest = s
		}
	}
	if fullest.Name == "" {
		p.all = append(p.all, fullest)
	}
	return fullest
}

// fill adds as many endpoints as fit, and returns the rest.
func (s *Slice) fill(endpoints []discoveryv1.Endpoint) (rest []discoveryv1.Endpoint) {
	n := min(len(endpoints), capacity-len(s.Endpoints))
	s.Endpoints = append(s.Endpoints, endpoints[:n]...)
	return endpoints[n:]
}
