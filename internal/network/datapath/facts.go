package datapath

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/network/election"
)

// Facts are all that a Plan depends on.
type Facts struct {
	// Set is nil in a cluster that is no member.
	Set *v1alpha1.ClusterSet
	// Node is the one to plan for, and is among Nodes.
	Node    *corev1.Node
	Nodes   []corev1.Node
	Gateway *v1alpha1.ClusterGateway
	Imports []v1alpha1.ClusterInfoImport
	// Leader are the addresses of the leader's API server.
	Leader []netip.Addr
	// Blackholes are the destinations of the Blackhole routes that the kernel has.
	Blackholes []netip.Prefix
}

// IsGateway reports whether the Node is the gateway.
func (f Facts) IsGateway() bool { return f.isGateway(f.Node) }

// MayBeGateway reports whether the Node is the gateway or a candidate.
func (f Facts) MayBeGateway() bool { return f.Set != nil && f.mayBeGateway(f.Node) }

// ReportsReach reports whether the Node is the gateway or a standby. Those probe every peer and every other Node.
func (f Facts) ReportsReach() bool { return f.IsGateway() || f.isStandby(f.Node.Name) }

func (f Facts) isStandby(node string) bool {
	isThatNode := func(s v1alpha1.Standby) bool { return s.NodeName == node }
	return f.Gateway != nil && slices.ContainsFunc(f.Gateway.Spec.Standbys, isThatNode)
}

func (f Facts) isGateway(node *corev1.Node) bool {
	return f.Gateway != nil && f.Gateway.Spec.NodeName == node.Name
}

func (f Facts) mayBeGateway(node *corev1.Node) bool {
	_, isCandidate := election.Consider(node, "")
	return isCandidate || f.isGateway(node)
}

// asGateway returns what peers would know of the Node if it were the gateway.
func (f Facts) asGateway() v1alpha1.Gateway {
	if f.IsGateway() {
		return f.Gateway.Spec.Gateway
	}
	candidate, _ := election.Consider(f.Node, f.Set.Spec.GatewayIPPrecedence)
	return candidate.Spec.Gateway
}
