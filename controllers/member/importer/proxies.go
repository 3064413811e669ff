package importer

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/member/importer/plan"
	"atoll.dev/atoll/controllers/member/proxies"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/network"
	"atoll.dev/atoll/internal/network/proxy/listeners"
	"atoll.dev/atoll/internal/network/proxy/replicas"
	"atoll.dev/atoll/internal/problem"
)

// This file is the importer's dealings with the member's own proxies: it reads their Leases, and gives out their ports.

// restoreListeners returns the Allocator that has every ServiceImport's stored listeners.
// If two have the same port, as after a restore from a backup, the older keeps it.
func (s *services) restoreListeners() *listeners.Allocator {
	allocator := listeners.NewAllocator()
	byAge := func(a, b *mcs.ServiceImport) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.UID, b.UID))
	}
	for _, imported := range slices.SortedFunc(slices.Values(s.imports.Get(anyService)), byAge) {
		allocator.Restore(client.ObjectKeyFromObject(imported), listeners.Stored(imported.Annotations))
	}
	return allocator
}

func (s *services) gatherProxies(ctx context.Context, f *facts) error {
	f.Proxies.Listeners = s.allocator().Held(f.key)
	f.Proxies.Room = func(clusterID string) int { return s.allocator().Room(clusterID, f.supply) }
	f.supply.Retired = replicas.Replicas{}.Retired
	if f.Set == nil || !f.Set.Offers(v1alpha1.PathProxy) && !f.mayHaveWeights() {
		return nil
	}
	// It counts as waiting before the Leases are read, or news on one could slip in between.
	s.waiting.Store(f.key, true)
	all, err := proxies.Replicas(ctx, s.Link)
	f.supply = listeners.Supply{Retired: all.Retired, Named: listeners.NamedBudget(f.Set.Status.ServiceCIDRs)}
	f.Proxies.Serving, f.Proxies.HostIPs = all.Serving(), s.hostIPs(f.key)
	f.Proxies.Families = ownFamilies(f.Set, all, f.Import)
	return err
}

// mayHaveWeights reports whether the Service could need the proxies on any path.
func (f *facts) mayHaveWeights() bool {
	proposed := kube.OrNew(kube.OrNew(f.Published.Proposal).Spec.Service)
	return proposed.Weights != "" || kube.OrNew(f.Recorded).Service.Weights != "" ||
		f.Import.Annotations[v1alpha1.AnnotationWeights] != ""
}

// ownFamilies goes by the proxies' addresses if the cluster tells no Service CIDRs.
// Without those too, it goes by what is in use.
func ownFamilies(set *v1alpha1.ClusterSet, all replicas.Replicas, imported *mcs.ServiceImport) []corev1.IPFamily {
	families := network.IPFamilies(set.Status.ServiceCIDRs)
	if len(families) > 0 {
		return families
	}
	for _, family := range []corev1.IPFamily{corev1.IPv4Protocol, corev1.IPv6Protocol} {
		if len(all.IPs(discoveryv1.AddressType(family))) > 0 {
			families = append(families, family)
		}
	}
	if len(families) > 0 {
		return families
	}
	return imported.Spec.IPFamilies
}

// proxiesOutcome is what a Service has got of the proxies.
type proxiesOutcome struct {
	listeners listeners.List
	// unmet tells of what it has not.
	unmet *problem.Problem
}

// provide gives a Service its listeners and its hosts. The ServiceImport is to store the listeners.
func (s *services) provide(
	ctx context.Context, f *facts, needs plan.Needs, requeue *enqueue.Soonest,
) (proxiesOutcome, error) {
	wanted := slices.Concat(needs.Listeners, s.lingeringListeners(f, needs.Hosts))
	assigned := s.allocator().Assign(f.key, wanted, f.supply)
	unmet := needs.Unmet
	proxyPorts := assigned.ProxyPorts()
	if slices.ContainsFunc(needs.Listeners, func(purpose listeners.Purpose) bool { return proxyPorts[purpose] == 0 }) {
		unmet = append(unmet, problem.New(v1alpha1.ReasonTooManyListeners,
			"the proxies have no port left for it, of %d in all and %d for one Service: "+
				"import fewer with spec.importNamespaces",
			listeners.LastPort-listeners.FirstPort+1, listeners.MaxPerService))
		needs.Crowded = true
	}
	if needs.Crowded {
		requeue.Within(hostLinger) // No event tells when another Service makes room.
	}

	waiting, err := s.writeHosts(ctx, f, needs.Hosts, assigned)
	if err != nil {
		unmet = append(unmet, problem.New(v1alpha1.ReasonRejected, "a remote Pod gets no address here: %v", err))
	}
	if !waiting && !needs.Waiting {
		s.waiting.Delete(f.key)
	}
	err = errors.Join(err, s.removeHosts(ctx, f.key, needs.Hosts, hostLinger, requeue))
	return proxiesOutcome{listeners: assigned, unmet: joinDistinct(unmet)}, err
}

// release is for a Service that is no longer imported.
func (s *services) release(ctx context.Context, service types.NamespacedName) error {
	s.allocator().Assign(service, nil, listeners.Supply{})
	s.waiting.Delete(service)
	return s.removeHosts(ctx, service, nil, 0, nil)
}

// joinDistinct tells once of what holds for several slices.
func joinDistinct(problems []*problem.Problem) *problem.Problem {
	var distinct []*problem.Problem
	for _, p := range problems {
		if p != nil && !slices.ContainsFunc(distinct, func(other *problem.Problem) bool { return *other == *p }) {
			distinct = append(distinct, p)
		}
	}
	return problem.Join(distinct...)
}

func ownedByMember(obj metav1.Object) bool {
	labels := obj.GetLabels()
	return labels[v1alpha1.LabelManagedBy] == v1alpha1.ManagedByMember || labels[v1alpha1.LabelHeadlessService] != ""
}

// requestsIn returns a request for each key of a map of Services.
func requestsIn(services *sync.Map) func(context.Context) []reconcile.Request {
	return func(context.Context) (requests []reconcile.Request) {
		for key := range services.Range {
			requests = append(requests, enqueue.Service(key.(types.NamespacedName))...)
		}
		return requests
	}
}

// listenersChanged passes what may end the wait for a listener.
var listenersChanged = enqueue.When(func(before, after *coordinationv1.Lease) bool {
	was, _ := replicas.ReportOn(before)
	is, _ := replicas.ReportOn(after)
	return !slices.Equal(was.Listening, is.Listening) || replicas.StandingChanged(was, is)
})

// inUse returns a test of whether a Service has had a connection through the proxies in the last minutes.
func (s *services) inUse(ctx context.Context) func(reconcile.Request) bool {
	all, _ := proxies.Replicas(ctx, s.Link) // Without them none goes first.
	return func(req reconcile.Request) bool {
		imported, _ := kube.Peek[mcs.ServiceImport](ctx, s.Local, req.NamespacedName)
		isRecent := func(l listeners.Listener) bool { return all.Recent(l.ProxyPort) }
		return len(all) > 0 && slices.ContainsFunc(listeners.Stored(kube.OrNew(imported).Annotations), isRecent)
	}
}
