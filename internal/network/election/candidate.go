package election

import (
	"cmp"
	"fmt"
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
	// Agent is left for the caller to fill in, from an AgentMonitor.
	Agent AgentState
	// Problem is set when the Node's marks or addresses are unusable. Such a Node
	// is not elected, but is not replaced either: a typo must not move traffic.
	Problem *problem.Problem

	// lacksExternal is set if peers should get an external address, and the Node has none.
	lacksExternal bool
	// dead is set by markDead, and cutOff by markCutOff.
	dead, cutOff bool
}

// Candidates returns the candidates among nodes, sorted by name.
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

// Consider returns node as a candidate, if it is one. A Node with a bad mark is one, with a Problem.
func Consider(node *corev1.Node, precedence v1alpha1.GatewayIPPrecedence) (Candidate, bool) {
	marked, err := isMarked(node)
	if err == nil && !marked {
		return Candidate{}, false
	}
	c := Candidate{Ready: network.NodeReady(node), Cordoned: node.Spec.Unschedulable}
	if err == nil {
		c.Spec, err = gatewaySpec(node, precedence)
	}
	if err != nil {
		c.Problem = problem.New(v1alpha1.ReasonInvalidCandidate, "Node %s %v", node.Name, err)
	}
	c.Spec.NodeName = node.Name
	c.lacksExternal = precedence == v1alpha1.PrecedenceExternal && !hasExternal(node)
	return c, true
}

// isMarked reads the label and the annotation that make a Node a candidate.
func isMarked(node *corev1.Node) (bool, error) {
	seen := map[string]bool{}
	for _, marks := range []map[string]string{node.Labels, node.Annotations} {
		value, ok := marks[v1alpha1.GatewayCandidate]
		if mark := strings.ToLower(strings.TrimSpace(value)); mark == "true" || mark == "false" {
			seen[mark] = true
		} else if ok {
			return false, fmt.Errorf("has %s=%.64q: set it to true or false", v1alpha1.GatewayCandidate, value)
		}
	}
	if seen["true"] && seen["false"] {
		return false, fmt.Errorf("has a label and an annotation %s that disagree: remove one",
			v1alpha1.GatewayCandidate)
	}
	return seen["true"], nil
}
