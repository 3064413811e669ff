package gateway

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/member/link"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/network"
	"atoll.dev/atoll/internal/problem"
)

// agents are a member's. daemonSet is nil if they are not installed.
type agents struct {
	daemonSet *appsv1.DaemonSet
	// leases are the cache's own.
	leases []coordinationv1.Lease
}

// readAgents goes by the DaemonSet. Leases alone do not tell: an agent that is uninstalled may leave one.
func readAgents(ctx context.Context, l *link.Link) (agents, error) {
	key := client.ObjectKey{Namespace: l.Namespace, Name: names.Agent}
	daemonSet, err := kube.Peek[appsv1.DaemonSet](ctx, l.Local, key)
	if daemonSet == nil || daemonSet.DeletionTimestamp != nil {
		return agents{}, err
	}
	var leases coordinationv1.LeaseList
	err = l.Local.List(ctx, &leases, client.InNamespace(l.Namespace), client.UnsafeDisableDeepCopy,
		client.MatchingLabels(converge.OwnedBy(v1alpha1.ManagedByAgent)))
	return agents{daemonSet: daemonSet, leases: leases.Items}, err
}

// whyNoTunnel returns why a member cannot offer the tunnels that it wants to, or nil. What was found stays as it is
// until the agents find otherwise, so that no restart changes a path.
func (a agents) whyNoTunnel(set *v1alpha1.ClusterSet) *problem.Problem {
	wanted := set.Spec.WantedPaths()
	if a.daemonSet == nil || !slices.Contains(wanted, v1alpha1.PathTunnel) {
		return nil
	}
	obstacle, known := network.CNIObstacle(a.leases)
	switch {
	case !known:
		return problem.From(meta.FindStatusCondition(set.Status.Conditions, v1alpha1.ConditionTunnelPossible))
	case obstacle == "":
		return nil
	}
	advice := "deploy the proxy, with the chart or `atollctl deploy member --paths tunnel,proxy`, " +
		"and then set spec.paths of the ClusterSet to [Proxy]"
	if slices.Contains(wanted, v1alpha1.PathProxy) {
		advice = "the Proxy path serves, so take Tunnel out of spec.paths of the ClusterSet"
	} else if set.Spec.Network != "" {
		advice = "if all its peers are on its network, remove the agent; otherwise " + advice
	}
	return problem.New(v1alpha1.ReasonUnsuitableCNI, "this member offers no Tunnel, since %s: %s", obstacle, advice)
}

var obstacleChanged = enqueue.When(func(before, after *coordinationv1.Lease) bool {
	was, hadLooked := before.Annotations[v1alpha1.AnnotationObstacle]
	is, hasLooked := after.Annotations[v1alpha1.AnnotationObstacle]
	return was != is || hadLooked != hasLooked
})
