package network

import (
	"fmt"
	"net/netip"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"atoll.dev/atoll/apis/v1alpha1"
)

// A tunnel needs two things of a CNI. Each Pod has its addresses from its Node's spec.podCIDRs, since the agents
// route by those. And a Pod's packets go through its Node's routing, where the agents' rules are.

// Misplaced reports whether the address of a Pod on some Node is not from that Node's spec.podCIDRs.
// A Pod on the host network has the Node's own address, and is not misplaced.
func Misplaced(node *corev1.Node, address string) bool {
	ip, err := netip.ParseAddr(address)
	if err != nil {
		return false
	}
	inCIDR := func(cidr string) bool {
		prefix, _ := netip.ParsePrefix(cidr) // The zero prefix contains nothing.
		return prefix.Contains(ip)
	}
	return !slices.ContainsFunc(node.Spec.PodCIDRs, inCIDR) && !IsNodeAddress(node, address)
}

// IsNodeAddress reports whether a Node has an address as its own.
func IsNodeAddress(node *corev1.Node, address string) bool {
	return slices.ContainsFunc(node.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Address == address })
}

// MisplacedPod is the obstacle of a Pod that is Misplaced.
func MisplacedPod(pod, address, node string) string {
	return fmt.Sprintf("%s has the address %s, outside spec.podCIDRs of its Node %s", pod, address, node)
}

// BypassedRouting is the obstacle of a Node whose Pods' packets do not reach its routing.
func BypassedRouting(node string) string {
	return fmt.Sprintf("on the Node %s, the CNI takes the Pods' packets past the kernel's routing", node)
}

// CNIObstacle returns what most agents have found in the way of a tunnel, which is "" if nothing is.
// Only the agents beside a Pod of Atoll's can tell. While as many say the one as the other, nothing is known.
func CNIObstacle(leases []coordinationv1.Lease) (obstacle string, known bool) {
	var obstacles []string
	var free int
	for i := range leases {
		switch found, looked := leases[i].Annotations[v1alpha1.AnnotationObstacle]; {
		case found != "":
			obstacles = append(obstacles, found)
		case looked:
			free++
		}
	}
	if len(obstacles) > free {
		return fmt.Sprintf("%.500s", slices.Min(obstacles)), true
	}
	return "", free > len(obstacles)
}
