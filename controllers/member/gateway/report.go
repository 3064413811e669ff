package gateway

import (
	"context"
	"errors"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/report"
	"atoll.dev/atoll/internal/network/election"
	"atoll.dev/atoll/internal/problem"
)

// +kubebuilder:rbac:namespace=atoll-system,groups=apps,resources=daemonsets,verbs=list;watch

// report writes the conditions of the election, and what the agents' probes have found. gateway and probes may be nil.
func (e *elector) report(
	ctx context.Context, set *v1alpha1.ClusterSet, gateway *v1alpha1.ClusterGateway,
	probes *election.NodeProbes, conditions ...metav1.Condition,
) error {
	if !set.Offers(v1alpha1.PathTunnel) {
		conditions, probes = nil, nil // No traffic depends on its gateway.
	}
	if probes != nil {
		conditions = append(conditions,
			problem.Condition(v1alpha1.ConditionGatewayReachable, probes.GatewayReachable()))
	}
	return errors.Join(
		e.reportNodes(ctx, gateway, probes),
		report.Status(ctx, e.Reporter, set, func(stored *v1alpha1.ClusterSet) []metav1.Condition {
			report.Retire(stored.Conditions(), conditions,
				v1alpha1.ConditionGatewayReady, v1alpha1.ConditionCandidatesValid, v1alpha1.ConditionGatewayReachable)
			return report.Set(stored.Conditions(), set.Generation, conditions...)
		}))
}

func (e *elector) reportNodes(
	ctx context.Context, gateway *v1alpha1.ClusterGateway, probes *election.NodeProbes,
) error {
	if gateway == nil {
		return nil
	}
	var (
		unreached  []string
		conditions []metav1.Condition
	)
	if probes != nil {
		unreached = probes.Unreached()
		if p := probes.NodesReached(); p != nil {
			conditions = append(conditions, problem.Condition(v1alpha1.ConditionNodesReached, p))
		}
	}
	return report.Status(ctx, e.Reporter, gateway, func(stored *v1alpha1.ClusterGateway) []metav1.Condition {
		stored.Status.UnreachedNodes = unreached
		report.Retire(stored.Conditions(), conditions, v1alpha1.ConditionNodesReached)
		return report.Set(stored.Conditions(), gateway.Generation, conditions...)
	})
}

// gatherProbes returns nil where no agent runs.
func (e *elector) gatherProbes(ctx context.Context, gateway *v1alpha1.ClusterGateway) (*election.NodeProbes, error) {
	agents, err := readAgents(ctx, e.Link)
	if err != nil || kube.OrNew(agents.daemonSet).Status.NumberReady == 0 && len(agents.leases) == 0 {
		return nil, err
	}
	probes := &election.NodeProbes{Gateway: gateway, Now: time.Now(), Leases: map[string]*coordinationv1.Lease{}}
	for i := range agents.leases {
		probes.Leases[agents.leases[i].Name] = &agents.leases[i]
	}
	nodes, err := e.nodes.read(ctx, false)
	probes.Nodes = nodes.all
	return probes, err
}
