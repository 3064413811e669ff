package ingress

import (
	"net/netip"
	"strings"
	"sync"

	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/network"
)

// Unopened returns the endpoints of a slice that wait for a receipt, each by its first address. receipts
// are those of the Nodes that filter, by name. An address that is offered already was open then, and does not wait.
func Unopened(
	slice *discoveryv1.EndpointSlice, receipts map[string]string, offered func(address string) bool,
) map[string]v1alpha1.Unopened {
	waits := map[string]bool{}
	for node, given := range receipts {
		waits[node] = !strings.Contains(given, receipt(slice, node))
	}
	unopened := map[string]v1alpha1.Unopened{}
	for _, e := range slice.Endpoints {
		if node := ptr.Deref(e.NodeName, ""); waits[node] && !offered(e.Addresses[0]) {
			unopened[e.Addresses[0]] = v1alpha1.Unopened{Node: node}
		}
	}
	return unopened
}

// Misrouted returns, as Unopened does, the endpoints that a tunnel would take to another Node than their own. They are
// in the member's Pod CIDRs, and not in their Node's. nodes are by name, and nil if they are not known.
func Misrouted(
	slice *discoveryv1.EndpointSlice, nodes map[string]*corev1.Node, podCIDRs []string,
) map[string]v1alpha1.Unopened {
	misrouted := map[string]v1alpha1.Unopened{}
	tunnelled := sync.OnceValue(func() *netipx.IPSet { return network.AddressSet(podCIDRs) })
	for _, e := range slice.Endpoints {
		node := nodes[ptr.Deref(e.NodeName, "")]
		if node == nil || !network.Misplaced(node, e.Addresses[0]) {
			continue
		}
		if ip, _ := netip.ParseAddr(e.Addresses[0]); tunnelled().Contains(ip) {
			misrouted[e.Addresses[0]] = v1alpha1.Unopened{Node: node.Name, Misrouted: true}
		}
	}
	return misrouted
}
