// Package followed works out which drains and weights the member has acted on, for its heartbeat to tell the leader.
// It goes by the slices as they are, so it needs no memory of what the importer has done.
package followed

import (
	"cmp"
	"context"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/member/global"
	"atoll.dev/atoll/controllers/member/link"
	"atoll.dev/atoll/controllers/member/proxies"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/membership"
	"atoll.dev/atoll/internal/serviceimport"
	"atoll.dev/atoll/internal/serviceimport/routing"
)

// kubeProxyLag is how long kube-proxy is given to follow the slices. It also bounds how often they are looked at.
const kubeProxyLag = time.Second

// reporter has one worker.
type reporter struct {
	*link.Link
	globals *global.Reconciler
	slices  kube.Index[*discoveryv1.EndpointSlice]

	// seen is the result of the last look. It is told when that is due.
	seen string
	due  time.Time
}

// Setup adds the package's controller to mgr.
func Setup(mgr manager.Manager, l *link.Link, globals *global.Reconciler) error {
	index, err := kube.AddIndex(mgr.GetCache(), &discoveryv1.EndpointSlice{}, "followed", keysOf)
	if err != nil {
		return err
	}
	return builder.ControllerManagedBy(mgr).Named("followed").WithOptions(enqueue.ElectedOptions(1)).
		Watches(&v1alpha1.ClusterSet{}, enqueue.Singleton).
		Watches(&mcs.ServiceImport{}, enqueue.Singleton).
		Watches(&discoveryv1.EndpointSlice{}, enqueue.Singleton).
		Watches(&coordinationv1.Lease{}, enqueue.Singleton,
			builder.WithPredicates(proxies.TheirLeases, enqueue.OnCreateOrDelete)).
		WatchesRawSource(l.Watch(&v1alpha1.ResourceImport{}, enqueue.Singleton)).
		WatchesRawSource(l.Changes(enqueue.SingletonRequest)).
		Complete(&reporter{Link: l, globals: globals, slices: index})
}

func (r *reporter) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	if wait := time.Until(r.due); wait > 0 {
		return reconcile.Result{RequeueAfter: wait}, nil
	}
	r.TellFollowed(r.seen)
	state, err := r.State(ctx)
	if state.Leader == nil {
		return reconcile.Result{}, err
	}
	services, err := r.splits(ctx, state)
	if err != nil {
		return reconcile.Result{}, err
	}
	replicas, err := proxies.Replicas(ctx, r.Link)
	if err != nil {
		return reconcile.Result{}, err
	}

	told := r.seen
	r.seen = membership.Followed{Drained: r.drained(state.Set), HasProxy: len(replicas) > 0,
		Services: services}.String()
	r.due = time.Now().Add(kubeProxyLag)
	if r.seen == told {
		return reconcile.Result{}, nil
	}
	return reconcile.Result{RequeueAfter: kubeProxyLag}, nil
}

// The index has a cluster's slices under its ID and one of these, which no Service's key begins with.
const asDrained, asUsual = "Drained:", "Usual:"

func keysOf(slice *discoveryv1.EndpointSlice) (keys []string) {
	service, clusterID := serviceimport.Origin(slice)
	if service != "" {
		keys = append(keys, types.NamespacedName{Namespace: slice.Namespace, Name: service}.String())
	} else if !serviceimport.IsGlobalCopy(slice) {
		return nil
	}
	switch reason := routing.Reason(slice.Annotations[v1alpha1.AnnotationRoutingReason]); {
	case reason == routing.Drained:
		keys = append(keys, asDrained+clusterID)
	case reason != routing.Excluded && !reason.IsFault():
		keys = append(keys, asUsual+clusterID)
	}
	return keys
}

// drained has a cluster from when its last slice has followed a drain, until its last has followed the undrain.
func (r *reporter) drained(set *v1alpha1.ClusterSet) (ids []string) {
	self := v1alpha1.Peer{ClusterID: set.Spec.ClusterID, Drained: set.Status.Drained}
	for _, member := range append(slices.Clip(set.Status.Peers), self) {
		if r.treatsAsDrained(member) {
			ids = append(ids, member.ClusterID)
		}
	}
	slices.Sort(ids)
	return ids
}

func (r *reporter) treatsAsDrained(member v1alpha1.Peer) bool {
	if member.Drained {
		return len(r.slices.Get(asUsual+member.ClusterID)) == 0
	}
	return len(r.slices.Get(asDrained+member.ClusterID)) > 0
}

func (r *reporter) splits(ctx context.Context, state link.State) (map[string]membership.Split, error) {
	weighted := slices.DeleteFunc(state.Leader.AllImports(), func(i *v1alpha1.ResourceImport) bool {
		return kube.OrNew(i.Spec.Service).Weights == ""
	})
	slices.SortFunc(weighted, func(a, b *v1alpha1.ResourceImport) int { return cmp.Compare(a.Name, b.Name) })

	all := map[string]membership.Split{}
	for _, proposal := range weighted[:min(len(weighted), membership.MaxFollowedServices)] {
		key := proposal.Spec.Key()
		imported, err := kube.Peek[mcs.ServiceImport](ctx, r.Local, key)
		if err != nil {
			return nil, err
		}
		settled, err := r.globals.Settled(ctx, key)
		if err != nil {
			return nil, err
		}
		switch {
		case !settled:
		case imported == nil:
			all[key.String()] = membership.Split{Weights: proposal.Spec.Service.Weights}
		default: // The importer writes that annotation after the slices.
			all[key.String()] = membership.Split{
				Weights: imported.Annotations[v1alpha1.AnnotationExportedWeights],
				Shares:  serviceimport.Shares(&imported.Spec, r.slices.Get(key.String())),
			}
		}
	}
	return all, nil
}
