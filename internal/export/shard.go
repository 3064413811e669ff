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
		if slices.ContainsFunc(published, func(p discoveryv1.EndpointPort) bool { return ptr.Equal(p.Name, port.Name) }) {
			old = append(old, port)
		} else {
			added = append(added, port)
		}
	}
	return append(old, added...)[:v1alpha1.MaxPorts]
}

// EncodeEndpoints returns the groups of a shard. Node names and target references mean
// nothing in another cluster, and are left behind, as are addresses of no use there.
func EncodeEndpoints(endpoints []discoveryv1.Endpoint) []v1alpha1.EndpointGroup {
	var groups []v1alpha1.EndpointGroup
	indexOf := map[v1alpha1.EndpointState]int{}
	for i := range endpoints {
		e := &endpoints[i]
		routable := slices.DeleteFunc(slices.Clone(e.Addresses), func(a string) bool { return !Routable(a) })
		if len(routable) == 0 {
			continue
		}
		state := EndpointState(e)
		if len(state.Zone) > v1alpha1.MaxZoneLength {
			state.Zone = ""
		}
		if _, ok := indexOf[state]; !ok {
			indexOf[state] = len(groups)
			groups = append(groups, v1alpha1.EndpointGroup{EndpointState: state})
		}
		group := &groups[indexOf[state]]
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

// DecodeEndpoints returns the endpoints of a shard, which may be nil.
func DecodeEndpoints(shard *v1alpha1.Shard) (endpoints []discoveryv1.Endpoint) {
	if shard == nil {
		return nil
	}
	for _, group := range shard.Groups {
		state := group.EndpointState
		template := discoveryv1.Endpoint{Conditions: discoveryv1.EndpointConditions{
			Ready:       &state.Ready,
			Serving:     &state.Serving,
			Terminating: &state.Terminating,
		}}
		if state.Zone != "" {
			template.Zone = &state.Zone
		}
		endpoints = slices.Grow(endpoints, len(group.Addresses))
		for i, addresses := range group.Addresses {
			e := template
			e.Addresses = strings.Split(addresses, " ")
			if i < len(group.Hostnames) && group.Hostnames[i] != "" {
				e.Hostname = new(group.Hostnames[i])
			}
			endpoints = append(endpoints, e)
		}
	}
	return endpoints
}
