package endpoints

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	utilnet "k8s.io/utils/net"
	"k8s.io/utils/ptr"
)

// Wanted has the endpoints that a Service should have. The zero value has none, and takes none.
type Wanted struct {
	// NoAdditions is set while the Service's settings are in doubt. The endpoints
	// are then all that could be meant, and only those that it has already count.
	NoAdditions bool
	// Placeholders keeps an empty slice for each IP family that has no endpoints, as Kubernetes does.
	Placeholders bool

	service *corev1.Service
	// groups are by groupKey.
	groups map[string]group
}

// group has the endpoints that can share a slice, which has only one address type and one list of ports.
type group struct {
	addressType discoveryv1.AddressType
	ports       []discoveryv1.EndpointPort
	// endpoints are by endpointKey.
	endpoints map[string]discoveryv1.Endpoint
}

// For returns a Wanted for a Service, with no endpoints yet.
func For(service *corev1.Service) *Wanted {
	return &Wanted{service: service, groups: map[string]group{}}
}

// add wants an endpoint at an address, unless the Service lacks its IP family. The endpoint has a TargetRef.
func (w *Wanted) add(address string, ports []discoveryv1.EndpointPort, endpoint discoveryv1.Endpoint) {
	ip := utilnet.ParseIPSloppy(address)
	addressType := discoveryv1.AddressType("IPv" + utilnet.IPFamilyOf(ip))
	if !slices.Contains(w.service.Spec.IPFamilies, corev1.IPFamily(addressType)) {
		return
	}
	key := groupKey(addressType, ports)
	if w.groups[key].endpoints == nil {
		w.groups[key] = group{addressType, ports, map[string]discoveryv1.Endpoint{}}
	}
	endpoint.Addresses = []string{ip.String()}
	w.groups[key].endpoints[endpointKey(endpoint)] = endpoint
}

// KeepOnly drops the endpoints that are in none of some slices.
func (w *Wanted) KeepOnly(standing []*discoveryv1.EndpointSlice) {
	keys := sets.New[string]()
	for _, slice := range standing {
		for _, e := range slice.Endpoints {
			keys.Insert(endpointKey(e))
		}
	}
	for _, g := range w.groups {
		maps.DeleteFunc(g.endpoints, func(key string, _ discoveryv1.Endpoint) bool { return !keys.Has(key) })
	}
}

// slicePort returns the port of a slice that serves a Service's port at a number.
func slicePort(of corev1.ServicePort, number int32) discoveryv1.EndpointPort {
	return discoveryv1.EndpointPort{Name: &of.Name, Protocol: &of.Protocol, AppProtocol: of.AppProtocol, Port: &number}
}

func groupKey(addressType discoveryv1.AddressType, ports []discoveryv1.EndpointPort) string {
	parts := []string{string(addressType)}
	for _, p := range ports {
		parts = append(parts, fmt.Sprintf("%s/%d/%s/%s",
			ptr.Deref(p.Name, ""), ptr.Deref(p.Port, 0), ptr.Deref(p.Protocol, ""), ptr.Deref(p.AppProtocol, "")))
	}
	slices.Sort(parts)
	return strings.Join(parts, " ")
}

func endpointKey(e discoveryv1.Endpoint) string {
	return strings.Join(e.Addresses, " ") + " " + ptr.Deref(e.TargetRef, corev1.ObjectReference{}).Name
}
