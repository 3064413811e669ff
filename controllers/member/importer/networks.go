package importer

import (
	"context"
	"reflect"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/member/link"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/leadercache"
	"atoll.dev/atoll/internal/serviceimport"
)

// networks keeps the member's serviceimport.Networks. Every reconcile needs them, and they seldom change.
type networks struct {
	mu      sync.Mutex
	current *serviceimport.Networks
	// checked is the connection for which current was last compared with the caches. An event resets it.
	checked uint64
	// madeFrom is all that went into current.
	madeFrom serviceimport.NetworkFacts
	ownNodes kube.FromNodes[[]string]
}

// invalidate is for an event that may change the Networks. Its request has them checked.
func (n *networks) invalidate(ctx context.Context) []reconcile.Request {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.checked = 0
	return enqueue.SingletonRequest(ctx)
}

// gatherNetworks returns the same Networks until they change. It then enqueues the Services that this touches.
// While the leader is away no peer's endpoints are copied, so it returns the last, or nil.
func (s *services) gatherNetworks(ctx context.Context, state link.State) (*serviceimport.Networks, error) {
	n := &s.networks
	n.mu.Lock()
	defer n.mu.Unlock()
	if state.Leader == nil || n.checked == state.Leader.Serial {
		return n.current, nil
	}
	// The ClusterSet is read again under the lock, or an older one could be taken for checked.
	latest, err := s.State(ctx)
	if latest.Set == nil {
		return n.current, err
	}
	ownNodes, err := n.ownNodes.Get(ctx, s.Local)
	if err != nil {
		return nil, err
	}
	var peers v1alpha1.ClusterInfoImportList
	if err := s.Local.List(ctx, &peers, client.InNamespace(s.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}

	facts := serviceimport.NetworkFacts{
		OwnCIDRs: slices.Concat(latest.Set.Status.PodCIDRs, latest.Set.Status.ServiceCIDRs),
		OwnNodes: ownNodes,
		Granted:  state.Leader.GrantedPodCIDRs(),
	}
	facts.AddPaths(latest.Set, peers.Items)
	// At first there is nothing to redo: no Service has been decided on without them, while the leader was there.
	changed := n.current != nil && !reflect.DeepEqual(facts, n.madeFrom)
	if changed || n.current == nil {
		n.current = serviceimport.NewNetworks(facts)
	}
	if changed {
		s.enqueueTouched(state.Leader, n.madeFrom.ChangeTo(&facts))
	}
	n.madeFrom, n.checked = facts, state.Leader.Serial
	return n.current, nil
}

func (s *services) enqueueTouched(leader *leadercache.Cache, change serviceimport.NetworkChange) {
	for _, export := range leader.AllExports() {
		if !s.IsSelf(export.Spec.ClusterID) && change.Touches(&export.Spec) {
			s.callbacks.For(reconcile.Request{NamespacedName: export.Spec.Key()}).Enqueue()
		}
	}
}

func nodeAddresses(nodes []corev1.Node) (addresses []string) {
	for i := range nodes {
		for _, address := range nodes[i].Status.Addresses {
			addresses = append(addresses, address.Address)
		}
	}
	slices.Sort(addresses)
	return addresses
}

var addressesChanged = enqueue.When(func(before, after *corev1.Node) bool {
	return !slices.Equal(before.Status.Addresses, after.Status.Addresses)
})
