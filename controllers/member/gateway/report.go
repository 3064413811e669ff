package gateway

import (
	"context"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/kube/report"
	"atoll.dev/atoll/internal/names"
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

// gatherProbes returns nil where no agent runs. Leases alone do not tell: an agent that is uninstalled may leave one.
func (e *elector) gatherProbes(ctx context.Context, gateway *v1alpha1.ClusterGateway) (*election.NodeProbes, error) {
	key := client.ObjectKey{Namespace: e.Namespace, Name: names.Agent}
	agents, err := kube.Peek[appsv1.DaemonSet](ctx, e.Local, key)
	if agents == nil || agents.DeletionTimestamp != nil {
		return nil, err
	}
	var leases coordinationv1.LeaseList
	err = e.Local.List(ctx, &leases, client.InNamespace(e.Namespace), client.UnsafeDisableDeepCopy,
		client.MatchingLabels(converge.OwnedBy(v1alpha1.ManagedByAgent)))
	if err != nil || agents.Status.NumberReady == 0 && len(leases.Items) == 0 {
		return nil, err
	}
	probes := &election.NodeProbes{Gateway: gateway, Now: time.Now(), Leases: map[string]*coordinationv1.Lease{}}
	for i := range leases.Items {
		probes.Leases[leases.Items[i].Name] = &leases.Items[i]
	}
	probes.Nodes, err = kube.ListNodes(ctx, e.Local)
	return probes, err
}
