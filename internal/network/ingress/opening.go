package ingress

import (
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"

	"atoll.dev/atoll/internal/network"
)

// Opening is one port of one endpoint, to which peers may connect.
type Opening struct {
	Address  netip.AddrPort
	Protocol corev1.Protocol
}

// openingsOf returns those of one endpoint of a slice. Its readiness does not matter, so that it is open by then.
func openingsOf(slice *discoveryv1.EndpointSlice, e *discoveryv1.Endpoint) (all []Opening) {
	for _, text := range e.Addresses {
		address, err := netip.ParseAddr(text)
		for _, port := range slice.Ports {
			if err == nil && port.Port != nil {
				all = append(all, Opening{
					Address:  netip.AddrPortFrom(address, uint16(*port.Port)),
					Protocol: ptr.Deref(port.Protocol, corev1.ProtocolTCP),
				})
			}
		}
	}
	return all
}

// receipt stands for a slice's openings on one Node. It is empty if there are none.
// The agent and the exporter each compute it, so those of different releases must agree on it.
func receipt(slice *discoveryv1.EndpointSlice, node string) string {
	var lines []string
	for i := range slice.Endpoints {
		if e := &slice.Endpoints[i]; ptr.Deref(e.NodeName, "") == node {
			for _, o := range openingsOf(slice, e) {
				lines = append(lines, o.Address.String()+"/"+string(o.Protocol))
			}
		}
	}
	if lines == nil {
		return ""
	}
	slices.Sort(lines)
	return network.Digest(fmt.Sprint(lines))
}
