package proxy

import (
	"context"
	"slices"

	"go4.org/netipx"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/proxy/dataplane"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/membership/clusterset"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/network"
	"atoll.dev/atoll/internal/network/proxy/keys"
	"atoll.dev/atoll/internal/network/proxy/replicas"
	"atoll.dev/atoll/internal/network/proxy/wire"
)

func (r *Replica) setupMembers(mgr manager.Manager) error {
	siblingChanged := enqueue.When(func(before, after *coordinationv1.Lease) bool {
		was, _ := replicas.ReportOn(before)
		is, _ := replicas.ReportOn(after)
		return was.LinkAddress != is.LinkAddress || was.Draining != is.Draining
	})
	return builder.ControllerManagedBy(mgr).Named("proxy-members").WithOptions(enqueue.EveryReplicaOptions()).
		Watches(&v1alpha1.ClusterSet{}, enqueue.Singleton).
		Watches(&v1alpha1.ClusterInfoImport{}, enqueue.Singleton).
		Watches(&corev1.Secret{}, enqueue.Singleton).
		Watches(&coordinationv1.Lease{}, enqueue.Singleton, builder.WithPredicates(siblingChanged)).
		Complete(reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			return reconcile.Result{}, r.applyMembers(ctx)
		}))
}

// applyMembers tells the data plane who this replica is, and whom it links to.
func (r *Replica) applyMembers(ctx context.Context) error {
	r.applying.Lock()
	defer r.applying.Unlock()
	set, err := clusterset.Member(ctx, r.cached, r.Namespace)
	if err != nil {
		return err
	}
	var peers v1alpha1.ClusterInfoImportList
	if err := r.cached.List(ctx, &peers, client.InNamespace(r.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	foreign := foreignPods(kube.OrNew(set), peers.Items)
	if set == nil || !set.Offers(v1alpha1.PathProxy) {
		r.identity = nil
		r.keyless.Store(false)
		r.plane.SetMembers(dataplane.Members{Foreign: foreign}) // It may still listen for weighted Services.
		return nil
	}
	if err := r.updateIdentity(ctx, set.Spec.ClusterID); err != nil {
		return err
	}
	r.keyless.Store(r.identity == nil)
	all, err := r.replicas(ctx)
	if err != nil {
		return err
	}

	members := dataplane.Members{
		Identity: r.identity,
		Peers:    map[string]v1alpha1.ProxyInfo{},
		Siblings: map[string]string{},
		Foreign:  foreign,
	}
	for i := range peers.Items {
		if peer := &peers.Items[i]; peer.Spec.Proxy != nil && peer.Name != set.Spec.ClusterID {
			members.Peers[peer.Name] = *peer.Spec.Proxy
		}
	}
	for name, sibling := range all {
		if name != r.Name && !sibling.Draining { // One that drains takes no link, and dials us instead.
			members.Siblings[name] = sibling.LinkAddress
		}
	}
	r.plane.SetMembers(members)
	return nil
}

// updateIdentity keeps the keys that it has while the Secret is absent or spoilt.
// The member's controller tells of that.
func (r *Replica) updateIdentity(ctx context.Context, clusterID string) error {
	secret, err := kube.Peek[corev1.Secret](ctx, r.cached,
		client.ObjectKey{Namespace: r.Namespace, Name: names.ProxySecret})
	if err != nil {
		return err
	}
	if r.identity != nil && r.identity.ClusterID != clusterID {
		r.identity = nil
	}
	own, _ := keys.Read(kube.OrNew(secret))
	if len(own) == 0 || r.identity != nil && slices.Equal(r.identity.PublicKeys, keys.Public(own)) {
		return nil
	}
	identity, err := wire.NewIdentity(clusterID, r.Name, own)
	if err == nil {
		r.identity = identity
	}
	return err
}

// foreignPods returns the addresses of other members' Pods, as far as they cannot be this member's too.
func foreignPods(set *v1alpha1.ClusterSet, peers []v1alpha1.ClusterInfoImport) *netipx.IPSet {
	var foreign netipx.IPSetBuilder
	for i := range peers {
		foreign.AddSet(network.AddressSet(peers[i].Spec.PodCIDRs))
	}
	foreign.RemoveSet(network.AddressSet(set.Status.PodCIDRs))
	addresses, _ := foreign.IPSet() // A set has no invalid prefix.
	return addresses
}
