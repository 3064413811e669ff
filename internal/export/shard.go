package export

import (
	"net/netip"
	"slices"
	"strings"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"

	"atoll.dev/atoll/apis/v1alpha1"
)

// Routable reports whether address means the same host in every cluster.
func Routable(address string) bool {
	ip, err := netip.ParseAddr(address)
	return err == nil && ip.IsGlobalUnicast() && ip.Zone() == "" && !ip.Is4In6()
}

// EndpointState returns an endpoint's conditions with Kubernetes' defaults, and its zone.
func EndpointState(e *discoveryv1.Endpoint) v1alpha1.EndpointState {
	return v1alpha1.EndpointState{
		Ready:       ptr.Deref(e.Conditions.Ready, true),
		Serving:     ptr.Deref(e.Conditions.Serving, true),
		Terminating: ptr.Deref(e.Conditions.Terminating, false),
		Zone:        ptr.Deref(e.Zone, ""),
	}
}

// CountReady counts the endpoints that are ready.
func CountReady(endpoints []discoveryv1.Endpoint) (ready int) {
	for i := range endpoints {
		if EndpointState(&endpoints[i]).Ready {
			ready++
		}
	}
	return ready
}

// FitPorts returns those ports of a slice that a shard can have. Kubernetes admits more, and one
// such port must not cost the endpoints their shard. Past the limit, those that were published stay.
func FitPorts(ports, published []discoveryv1.EndpointPort) []discoveryv1.EndpointPort {
	fitting := slices.DeleteFunc(slices.Clone(ports), func(port discoveryv1.EndpointPort) bool {
		return validateShardPorts([]discoveryv1.EndpointPort{port}) != nil
	})
	if len(fitting) <= v1alpha1.MaxPorts {
		return fitting
	}
	var old, added []discoveryv1.EndpointPort
	for _, port := range fitting {
		sameName := func(p discoveryv1.EndpointPort) bool { return ptr.Equal(p.Name, port.Name) }
		if slices.ContainsFunc(published, sameName) {
			old = append(old, port)
		} else {
			added = append(added, port)
		}
	}
	return append(old, added...)[:v1alpha1.MaxPorts]
}

// EncodeEndpoints returns the groups of a shard. Node names and target references mean
// nothing in another cluster, and are left behind, as are addresses of no use there.
// unopened says why no tunnel leads to an endpoint, by its first address.
func EncodeEndpoints(endpoints []discoveryv1.Endpoint, unopened map[string]v1alpha1.Unopened) []v1alpha1.EndpointGroup {
	var groups []v1alpha1.EndpointGroup
	indexOf := map[groupKey]int{}
	for i := range endpoints {
		e := &endpoints[i]
		routable := slices.DeleteFunc(slices.Clone(e.Addresses), func(a string) bool { return !Routable(a) })
		if len(routable) == 0 {
			continue
		}
		key := groupKey{state: EndpointState(e)}
		if len(key.state.Zone) > v1alpha1.MaxZoneLength {
			key.state.Zone = ""
		}
		if key.state.Ready || key.state.Serving { // The others get no traffic anyway, and are not worth a write.
			key.unopened = unopened[e.Addresses[0]]
		}
		if _, ok := indexOf[key]; !ok {
			indexOf[key] = len(groups)
			groups = append(groups, key.emptyGroup())
		}
		group := &groups[indexOf[key]]
		group.Addresses = append(group.Addresses, strings.Join(routable, " "))
		group.Hostnames = append(group.Hostnames, ptr.Deref(e.Hostname, ""))
	}
	for i := range groups {
		if slices.Max(groups[i].Hostnames) == "" {
			groups[i].Hostnames = nil
		}
	}
	return groups
}

// groupKey is what the endpoints of one group have in common.
type groupKey struct {
	state    v1alpha1.EndpointState
	unopened v1alpha1.Unopened
}

func (k groupKey) emptyGroup() v1alpha1.EndpointGroup {
	group := v1alpha1.EndpointGroup{EndpointState: k.state}
	if k.unopened.Node != "" {
		group.Unopened = &k.unopened
		group.Unopened.Ready, group.Unopened.Serving = k.state.Ready, k.state.Serving
		group.Ready, group.Serving = false, false
	}
	return group
}

// DecodeEndpoints returns the endpoints of a shard, which may be nil, as they are in their own cluster.
func DecodeEndpoints(shard *v1alpha1.Shard) (endpoints []discoveryv1.Endpoint) {
	if shard == nil {
		return nil
	}
	for i := range shard.Groups {
		endpoints = append(endpoints, DecodeGroup(&shard.Groups[i])...)
	}
	return endpoints
}

// DecodeGroup is DecodeEndpoints for one group.
func DecodeGroup(group *v1alpha1.EndpointGroup) []discoveryv1.Endpoint {
	state := group.State()
	template := discoveryv1.Endpoint{Conditions: discoveryv1.EndpointConditions{
		Ready:       &state.Ready,
		Serving:     &state.Serving,
		Terminating: &state.Terminating,
	}}
	if state.Zone != "" {
		template.Zone = &state.Zone
	}
	endpoints := make([]discoveryv1.Endpoint, len(group.Addresses))
	for i, addresses := range group.Addresses {
		endpoints[i] = template
		endpoints[i].Addresses = strings.Split(addresses, " ")
		if i < len(group.Hostnames) && group.Hostnames[i] != "" {
			endpoints[i].Hostname = new(group.Hostnames[i])
		}
	}
	return endpoints
}
