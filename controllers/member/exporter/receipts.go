package exporter

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export/origin"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/network/ingress"
)

// This file reads the agents' receipts, so that an endpoint is open before it is published. See package ingress.

// byAgentLease is the key of an index of the slices that have an endpoint on an agent's Node.
func byAgentLease(slice *discoveryv1.EndpointSlice) (leases []string) {
	if _, exportable := origin.ServiceOf(slice); !exportable {
		return nil
	}
	for node := range nodesOf(slice) {
		leases = append(leases, names.AgentLease(node))
	}
	return leases
}

func nodesOf(slice *discoveryv1.EndpointSlice) sets.Set[string] {
	nodes := sets.New[string]()
	for i := range slice.Endpoints {
		if node := slice.Endpoints[i].NodeName; node != nil {
			nodes.Insert(*node)
		}
	}
	return nodes
}

// behindLease returns the exported Services that have an endpoint on the Node whose agent has a Lease.
func (e *exporter) behindLease(lease *coordinationv1.Lease) []reconcile.Request {
	return e.behindAgent(lease.Name)
}

func (e *exporter) behindAgent(lease string) (requests []reconcile.Request) {
	for _, slice := range e.onNode.Get(lease) {
		if service, _ := origin.ServiceOf(slice); e.origins.IsExported(service) {
			requests = append(requests, enqueue.Service(service)...)
		}
	}
	return requests
}

var receiptsChanged = enqueue.When(func(before, after *coordinationv1.Lease) bool {
	was, filtered := before.Annotations[v1alpha1.AnnotationOpened]
	is, filters := after.Annotations[v1alpha1.AnnotationOpened]
	return was != is || filtered != filters
})

// unopened returns the endpoints of a slice, which may be nil, that wait for a receipt, or would be misrouted.
func (p publication) unopened(
	ctx context.Context, slice *discoveryv1.EndpointSlice, offered func(address string) bool,
) (map[string]v1alpha1.Unopened, error) {
	if slice == nil || !p.Set.HasAgents() {
		return nil, nil
	}
	byNode, nodes := map[string]string{}, map[string]*corev1.Node{}
	for node := range nodesOf(slice) {
		key := client.ObjectKey{Namespace: p.Set.Namespace, Name: names.AgentLease(node)}
		lease, err := kube.Peek[coordinationv1.Lease](ctx, p.local, key)
		if err != nil {
			return nil, err
		}
		if receipts, filters := kube.OrNew(lease).Annotations[v1alpha1.AnnotationOpened]; filters {
			byNode[node] = receipts
		}
		nodes[node], err = kube.Peek[corev1.Node](ctx, p.local, client.ObjectKey{Name: node})
		if err != nil {
			return nil, err
		}
	}
	unopened := ingress.Unopened(slice, byNode, offered)
	maps.Copy(unopened, ingress.Misrouted(slice, nodes, p.Set.Status.PodCIDRs))
	return unopened, nil
}

// offeredIn tells whether some shards let peers send to an address. It reads them only if it is asked.
func offeredIn(shards map[string]*v1alpha1.ResourceExport) func(address string) bool {
	offered := sync.OnceValue(func() sets.Set[string] {
		all := sets.New[string]()
		for _, shard := range shards {
			for _, group := range groupsOf(shard) {
				for _, addresses := range group.Addresses {
					if first, _, _ := strings.Cut(addresses, " "); group.Ready || group.Serving {
						all.Insert(first)
					}
				}
			}
		}
		return all
	})
	return func(address string) bool { return offered().Has(address) }
}

func groupsOf(shard *v1alpha1.ResourceExport) []v1alpha1.EndpointGroup {
	return kube.OrNew(kube.OrNew(shard).Spec.Endpoints).Groups
}

// awaitsReceipt reports whether a shard may have to change without a change of its slice.
func awaitsReceipt(shard *v1alpha1.ResourceExport) bool {
	return slices.ContainsFunc(groupsOf(shard), func(g v1alpha1.EndpointGroup) bool { return g.Unopened != nil })
}
