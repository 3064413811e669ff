package endpoints

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strconv"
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
	endpoints   map[endpointKey]discoveryv1.Endpoint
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
		w.groups[key] = group{addressType, ports, map[endpointKey]discoveryv1.Endpoint{}}
	}
	endpoint.Addresses = []string{ip.String()}
	w.groups[key].endpoints[keyOf(endpoint)] = endpoint
}

// KeepOnly drops the endpoints that are in none of some slices.
func (w *Wanted) KeepOnly(standing []*discoveryv1.EndpointSlice) {
	keys := sets.New[endpointKey]()
	for _, slice := range standing {
		for _, e := range slice.Endpoints {
			keys.Insert(keyOf(e))
		}
	}
	for _, g := range w.groups {
		maps.DeleteFunc(g.endpoints, func(key endpointKey, _ discoveryv1.Endpoint) bool { return !keys.Has(key) })
	}
}

// slicePort returns the port of a slice that serves a Service's port at a number.
func slicePort(of corev1.ServicePort, number int32) discoveryv1.EndpointPort {
	return discoveryv1.EndpointPort{Name: &of.Name, Protocol: &of.Protocol, AppProtocol: of.AppProtocol, Port: &number}
}

// groupKey is worked out for every endpoint at every change, so it does without package fmt.
func groupKey(addressType discoveryv1.AddressType, ports []discoveryv1.EndpointPort) string {
	parts := append(make([]string, 0, 8), string(addressType))
	for _, p := range ports {
		parts = append(parts, ptr.Deref(p.Name, "")+"/"+strconv.Itoa(int(ptr.Deref(p.Port, 0)))+"/"+
			string(ptr.Deref(p.Protocol, ""))+"/"+ptr.Deref(p.AppProtocol, ""))
	}
	slices.Sort(parts)
	return strings.Join(parts, " ")
}

// endpointKey tells endpoints apart. Two Pods on the host network may have the same address.
type endpointKey struct{ addresses, target string }

func keyOf(e discoveryv1.Endpoint) endpointKey {
	key := endpointKey{addresses: strings.Join(e.Addresses, " ")}
	if e.TargetRef != nil {
		key.target = e.TargetRef.Name
	}
	return key
}

func (k endpointKey) compare(other endpointKey) int {
	return cmp.Or(cmp.Compare(k.addresses, other.addresses), cmp.Compare(k.target, other.target))
}

// same compares two endpoints that have the same key.
func same(a, b discoveryv1.Endpoint) bool {
	return ptr.Equal(a.Conditions.Ready, b.Conditions.Ready) &&
		ptr.Equal(a.Conditions.Serving, b.Conditions.Serving) &&
		ptr.Equal(a.Conditions.Terminating, b.Conditions.Terminating) &&
		ptr.Equal(a.Hostname, b.Hostname) && ptr.Equal(a.NodeName, b.NodeName) && ptr.Equal(a.Zone, b.Zone) &&
		ptr.Equal(a.TargetRef, b.TargetRef) && reflect.DeepEqual(a.Hints, b.Hints)
}
