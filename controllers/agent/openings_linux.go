package agent

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/access"
	"atoll.dev/atoll/internal/access/refusals"
	"atoll.dev/atoll/internal/endpoints"
	"atoll.dev/atoll/internal/export/origin"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/network/ingress"
)

// openings follow the member's exported EndpointSlices.
type openings struct {
	origins *origin.Finder
	table   *ingress.Table
	// set is the ClusterSet by which the table was filled. It is nil in a cluster that is no member.
	set *v1alpha1.ClusterSet
	// peers has the Pod CIDRs of those that come through a tunnel, by cluster ID.
	peers map[string][]netip.Prefix

	refusals *refusals.Recorder
	// refused are the Services that have a series of refusals.
	refused sets.Set[types.NamespacedName]
}

// setupOpenings adds a controller whose requests are slices, so that a change in a large Service costs only its slice.
func (a *agent) setupOpenings(mgr manager.Manager) error {
	origins, err := origin.NewFinder(mgr)
	if err != nil {
		return err
	}
	a.openings = openings{
		origins:  origins,
		table:    ingress.NewTable(a.Node),
		refusals: refusals.NewRecorder(metrics.Registry, mgr.GetLogger().WithName("agent")),
		refused:  sets.New[types.NamespacedName](),
	}
	itsSlices := enqueue.By(func(service client.Object) (requests []reconcile.Request) {
		for _, slice := range origins.Slices(client.ObjectKeyFromObject(service)) {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(slice)})
		}
		return requests
	})
	return builder.ControllerManagedBy(mgr).
		Named("openings").
		WithOptions(enqueue.EveryReplicaOptions()).
		Watches(&discoveryv1.EndpointSlice{}, &handler.EnqueueRequestForObject{}).
		Watches(&mcs.ServiceExport{}, itsSlices, builder.WithPredicates(exportChanged)).
		Watches(&corev1.Service{}, itsSlices).
		Complete(reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
			a.mu.Lock()
			defer a.mu.Unlock()
			err := a.open(ctx, req.NamespacedName)
			a.noteReceipts(a.applied.Load())
			return reconcile.Result{}, err
		}))
}

var exportChanged = predicate.Or(origin.ExportChanged, enqueue.When(access.RuleChanged))

// open brings one slice's openings up to date. The caller holds mu.
func (a *agent) open(ctx context.Context, key types.NamespacedName) error {
	slice, err := kube.Peek[discoveryv1.EndpointSlice](ctx, a.reporter.Cluster, key)
	if err != nil {
		return err
	}
	export, err := a.openings.origins.ExportOf(ctx, a.openings.set, slice)
	if err != nil {
		return err
	}
	if export == nil {
		slice = nil
	}
	rule, _ := access.Of(export) // The member's controller tells of a mistake.
	opened := a.openings.table.Set(key, endpoints.WithAllPorts(slice), rule, time.Now())
	return errors.Join(a.restrict(), a.kernel.Open(opened, nil))
}

func (a *agent) restrict() error {
	return a.kernel.Restrict(a.openings.table.Restrictions(kube.OrNew(a.openings.set), a.openings.peers))
}

// syncOpenings closes what is due. If set changes what may be exported, it looks at every slice again.
// So the first firewall is written with all its openings. The caller holds mu.
func (a *agent) syncOpenings(ctx context.Context, set *v1alpha1.ClusterSet, peers map[string][]netip.Prefix) error {
	failures := []error{a.kernel.Open(nil, a.openings.table.Expire(time.Now()))}
	a.openings.peers = peers
	was, is := kube.OrNew(a.openings.set), kube.OrNew(set)
	if was.UID == is.UID && slices.Equal(was.Status.ExportNamespaces, is.Status.ExportNamespaces) {
		a.openings.set = set
		return errors.Join(failures[0], a.restrict())
	}
	var all discoveryv1.EndpointSliceList
	if err := a.reporter.Cluster.List(ctx, &all, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	a.openings.set = set
	for i := range all.Items {
		failures = append(failures, a.open(ctx, client.ObjectKeyFromObject(&all.Items[i])))
	}
	return errors.Join(failures...)
}

// noteReceipts gives receipts only for what the kernel has. The caller holds mu.
func (a *agent) noteReceipts(o *outcome) {
	var receipts *string
	switch {
	case o == nil || !o.filters:
	case a.kernel.IsOpen():
		receipts = new(a.openings.table.Receipts())
	default:
		receipts = new(ptr.Deref(a.receipts.Load(), ""))
	}
	if before := a.receipts.Swap(receipts); !ptr.Equal(before, receipts) {
		a.tellNews()
	}
}

var notImported, _ = labels.Parse("!" + mcs.LabelSourceCluster)

// trimSlice is the cache's transform for EndpointSlices. Every Node holds them all.
func trimSlice(obj any) (any, error) {
	if slice, ok := obj.(*discoveryv1.EndpointSlice); ok {
		for i, e := range slice.Endpoints {
			slice.Endpoints[i] = discoveryv1.Endpoint{Addresses: e.Addresses, NodeName: e.NodeName}
		}
	}
	return origin.Trim(obj)
}
