package ingress

import (
	"strings"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"
)

// Unopened returns the endpoints of a slice that wait for a receipt: each one's Node, by its first address. receipts
// are those of the Nodes that filter, by name. An address that is offered already was open then, and does not wait.
func Unopened(
	slice *discoveryv1.EndpointSlice, receipts map[string]string, offered func(address string) bool,
) map[string]string {
	waits := map[string]bool{}
	for node, given := range receipts {
		waits[node] = !strings.Contains(given, receipt(slice, node))
	}
	unopened := map[string]string{}
	for _, e := range slice.Endpoints {
		if node := ptr.Deref(e.NodeName, ""); waits[node] && !offered(e.Addresses[0]) {
			unopened[e.Addresses[0]] = node
		}
	}
	return unopened
}
