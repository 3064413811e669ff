package gateway

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/network"
	"atoll.dev/atoll/internal/network/election"
)

// nodeSummary is what both controllers need of all Nodes. One Node's change leads to several reconciles.
type nodeSummary struct {
	all []corev1.Node
	// marked are the candidates.
	marked   []corev1.Node
	podCIDRs []string
}

func summarize(nodes []corev1.Node) nodeSummary {
	summary := nodeSummary{all: nodes, podCIDRs: network.PodCIDRsOf(nodes)}
	for i := range nodes {
		if _, isCandidate := election.Consider(&nodes[i], ""); isCandidate {
			summary.marked = append(summary.marked, nodes[i])
		}
	}
	return summary
}

// nodes are a member's. Both controllers share them.
type nodes struct {
	local  converge.Cluster
	cached kube.FromNodes[nodeSummary]
}

func (n *nodes) read(ctx context.Context, live bool) (nodeSummary, error) {
	if !live {
		return n.cached.Get(ctx, n.local)
	}
	all, err := kube.ListNodes(ctx, n.local.Live)
	return summarize(all), err
}
