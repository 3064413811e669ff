package exporter

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/leadercache"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/problem"
)

// This file is about the endpoints that a tunnel would take to another Node than their own. See ingress.Misrouted.

var podCIDRsChanged = enqueue.When(func(before, after *corev1.Node) bool {
	return !slices.Equal(before.Spec.PodCIDRs, after.Spec.PodCIDRs)
})

// afterPodCIDRs returns the Services with an endpoint on a Node. One that registers again may get other CIDRs, and
// its Pods then keep their addresses.
func (e *exporter) afterPodCIDRs(node *corev1.Node) []reconcile.Request {
	requests := e.behindAgent(names.AgentLease(node.Name))
	if len(requests) > 0 {
		e.renumberings.Add(1)
	}
	return requests
}

// afterTunnelled returns the Services with an endpoint that the agents now route, or no longer do.
func (e *exporter) afterTunnelled(before, after *v1alpha1.ClusterSet) []reconcile.Request {
	was, is := kube.OrNew(before).Status.PodCIDRs, kube.OrNew(after).Status.PodCIDRs
	if slices.Equal(was, is) || !kube.OrNew(after).HasAgents() {
		return nil
	}
	return e.touchedBy(was, is)
}

// misrouted tells of such endpoints in the Service's shards. While the leader is away, what was said stands.
func (p publication) misrouted() *problem.Problem {
	if p.Leader == nil {
		said := meta.FindStatusCondition(p.origin.Export.Status.Conditions, v1alpha1.ConditionFullyExported)
		if said == nil || said.Reason != v1alpha1.ReasonMisrouted {
			return nil
		}
		return problem.From(said)
	}
	nodes := sets.New[string]()
	for _, shard := range p.Leader.Exports(leadercache.OfService(p.service)) {
		for _, group := range groupsOf(shard) {
			if shard.Spec.ClusterID == p.Set.Spec.ClusterID && group.Unopened != nil && group.Unopened.Misrouted {
				nodes.Insert(group.Unopened.Node)
			}
		}
	}
	if nodes.Len() == 0 {
		return nil
	}
	return problem.New(v1alpha1.ReasonMisrouted,
		"no tunnel leads to some endpoints on %s, whose addresses are in another Node's spec.podCIDRs: "+
			"restart those Pods, or offer the Proxy path", problem.Few(sets.List(nodes), ", "))
}
