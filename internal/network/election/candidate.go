package election

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/network"
	"atoll.dev/atoll/internal/problem"
)

// Candidate is a Node that is marked as a gateway.
type Candidate struct {
	// Spec is the gateway that the Node would be. With a Problem it has only the name.
	Spec  v1alpha1.ClusterGatewaySpec
	Ready bool
	// Cordoned is set for a Node that is being drained, or soon may be.
	Cordoned bool
	// Agent is what its Lease tells.
	Agent AgentState
	// Problem is set when the Node's marks or addresses are unusable. Such a Node
	// is not elected, but is not deposed either: a typo must not move traffic.
	Problem *problem.Problem
}

// A gateway moves only to a Node that is fitter.
const (
	down = iota
	leaving
	fit
)

func (c *Candidate) fitness() int {
	switch {
	case c == nil || !c.Ready || c.Agent.Silent:
		return down
	case c.Cordoned || c.Agent.Resigned:
		return leaving
	}
	return fit
}

// Candidates returns the candidates among nodes, by name.
func Candidates(nodes []corev1.Node, precedence v1alpha1.GatewayIPPrecedence) []Candidate {
	var candidates []Candidate
	for i := range nodes {
		if c, ok := Consider(&nodes[i], precedence); ok {
			candidates = append(candidates, c)
		}
	}
	slices.SortFunc(candidates, func(a, b Candidate) int { return cmp.Compare(a.Spec.NodeName, b.Spec.NodeName) })
	return candidates
}

// Consider returns node as a candidate, if it is one.
func Consider(node *corev1.Node, precedence v1alpha1.GatewayIPPrecedence) (Candidate, bool) {
	isMarked, err := marked(node)
	if err == nil && !isMarked {
		return Candidate{}, false
	}
	c := Candidate{Ready: network.NodeReady(node), Cordoned: node.Spec.Unschedulable}
	if err == nil {
		c.Spec, err = addresses(node, precedence)
	}
	if err != nil {
		c.Problem = problem.New(v1alpha1.ReasonInvalidCandidate, "Node %s %v", node.Name, err)
	}
	c.Spec.NodeName = node.Name
	return c, true
}

func marked(node *corev1.Node) (bool, error) {
	var yes, no bool
	for _, marks := range []map[string]string{node.Labels, node.Annotations} {
		value, ok := marks[v1alpha1.GatewayCandidate]
		switch word := strings.ToLower(strings.TrimSpace(value)); {
		case !ok:
		case word == "true":
			yes = true
		case word == "false":
			no = true
		default:
			return false, fmt.Errorf("has %s=%.64q: set it to true or false", v1alpha1.GatewayCandidate, value)
		}
	}
	if yes && no {
		return false, fmt.Errorf("has a label and an annotation %s that disagree: remove one", v1alpha1.GatewayCandidate)
	}
	return yes, nil
}

func addresses(node *corev1.Node, precedence v1alpha1.GatewayIPPrecedence) (spec v1alpha1.ClusterGatewaySpec, err error) {
	spec.InternalIP = address(node, corev1.NodeInternalIP)
	external := address(node, corev1.NodeExternalIP)
	switch override, ok := node.Annotations[v1alpha1.AnnotationGatewayIP]; {
	case ok:
		if spec.Gateway, err = parseGateway(strings.TrimSpace(override)); err != nil {
			err = fmt.Errorf("has %s=%.64q, which %w: write it as 203.0.113.7, 203.0.113.7:4500 or [2001:db8::7]:4500",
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

func address(node *corev1.Node, kind corev1.NodeAddressType) string {
	for _, a := range node.Status.Addresses {
		if ip, err := netip.ParseAddr(a.Address); a.Type == kind && err == nil && usable(ip) {
			return ip.Unmap().String()
		}
	}
	return ""
}

func parseGateway(value string) (v1alpha1.Gateway, error) {
	var port uint16
	ip, err := netip.ParseAddr(value)
	if err != nil {
		withPort, err := netip.ParseAddrPort(value)
		if err != nil || withPort.Port() == 0 {
			return v1alpha1.Gateway{}, errors.New("is not an IP address with an optional port")
		}
		ip, port = withPort.Addr(), withPort.Port()
	}
	if !usable(ip) {
		return v1alpha1.Gateway{}, errors.New("is not an address that another cluster could reach")
	}
	return v1alpha1.Gateway{GatewayIP: ip.Unmap().String(), Port: int32(port)}, nil
}

// usable admits private and unique local addresses too.
func usable(ip netip.Addr) bool { return ip.IsGlobalUnicast() && ip.Zone() == "" }
