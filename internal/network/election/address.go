package election

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"atoll.dev/atoll/apis/v1alpha1"
)

// gatewaySpec returns the addresses that node would have as the gateway. Its error continues "Node NAME".
func gatewaySpec(
	node *corev1.Node, precedence v1alpha1.GatewayIPPrecedence,
) (spec v1alpha1.ClusterGatewaySpec, err error) {
	spec.InternalIP = firstUsable(node, corev1.NodeInternalIP)
	external := firstUsable(node, corev1.NodeExternalIP)
	switch override, overridden := node.Annotations[v1alpha1.AnnotationGatewayIP]; {
	case overridden:
		spec.Gateway, err = parseGateway(strings.TrimSpace(override))
		if err != nil {
			err = fmt.Errorf("has %s=%.64q, which %w: "+
				"write it as in these examples: 203.0.113.7, 203.0.113.7:4500 or [2001:db8::7]:4500",
				v1alpha1.AnnotationGatewayIP, override, err)
		}
	case spec.InternalIP == "" && external == "":
		err = fmt.Errorf("has no usable InternalIP or ExternalIP: annotate it with %s", v1alpha1.AnnotationGatewayIP)
	case precedence == v1alpha1.PrecedenceExternal:
		spec.GatewayIP = cmp.Or(external, spec.InternalIP)
	default:
		spec.GatewayIP = cmp.Or(spec.InternalIP, external)
	}
	return spec, err
}

// hasExternal reports whether a Node has an ExternalIP, or an address that its administrator has given it for peers.
func hasExternal(node *corev1.Node) bool {
	_, overridden := node.Annotations[v1alpha1.AnnotationGatewayIP]
	return overridden || firstUsable(node, corev1.NodeExternalIP) != ""
}

// firstUsable returns the first address of a kind that a peer could reach, or "".
func firstUsable(node *corev1.Node, kind corev1.NodeAddressType) string {
	for _, a := range node.Status.Addresses {
		if ip, err := netip.ParseAddr(a.Address); err == nil && a.Type == kind && usable(ip) {
			return ip.Unmap().String()
		}
	}
	return ""
}

// parseGateway reads an IP address with an optional port.
func parseGateway(value string) (v1alpha1.Gateway, error) {
	endpoint, err := netip.ParseAddrPort(value)
	if err != nil || endpoint.Port() == 0 {
		ip, err := netip.ParseAddr(value)
		if err != nil {
			return v1alpha1.Gateway{}, errors.New("is not an IP address with an optional port")
		}
		endpoint = netip.AddrPortFrom(ip, 0)
	}
	if !usable(endpoint.Addr()) {
		return v1alpha1.Gateway{}, errors.New("is not an address that another cluster could reach")
	}
	return v1alpha1.Gateway{GatewayIP: endpoint.Addr().Unmap().String(), Port: int32(endpoint.Port())}, nil
}

// usable admits private and unique local addresses too.
func usable(ip netip.Addr) bool { return ip.IsGlobalUnicast() && ip.Zone() == "" }
