package consul

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/consul/catalog"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/leadercache"
	"atoll.dev/atoll/internal/membership"
	"atoll.dev/atoll/internal/network"
)

// planner gathers both sides, and has package catalog plan.
type planner struct {
	Options
	caches   leadercache.InCluster
	removals leadercache.Removals
	mirror   mirror
	changed  changedServices
	// members is what a member keeps in its ClusterSet's status. The first plan takes it from the catalog.
	members *v1alpha1.ClusterSetStatus
}

// plan is a Wish, and the way to it.
type plan struct {
	catalog.Wish
	changes []catalog.Change
}

func newPlanner(config *rest.Config, o Options) *planner {
	return &planner{
		Options: o,
		caches:  leadercache.InCluster{Config: config, Namespace: o.Namespace, PollsLeases: true},
	}
}

// sources also tells the cache which kinds to list.
func (p *planner) sources(predicates ...predicate.Predicate) []source.Source {
	only := func(kind v1alpha1.ResourceKind) []predicate.Predicate {
		return append([]predicate.Predicate{enqueue.OfKind(kind)}, predicates...)
	}
	return []source.Source{
		p.caches.Watch(&v1alpha1.ClusterSet{}, enqueue.Singleton),
		p.caches.Watch(&v1alpha1.MemberCluster{}, p.removals.Handler(p.caches.Latest), predicates...),
		p.caches.Watch(&v1alpha1.ResourceExport{}, enqueue.Singleton, only(v1alpha1.KindService)...),
		p.caches.Watch(&v1alpha1.ResourceExport{}, enqueue.Later(p.changed.note), only(v1alpha1.KindEndpoints)...),
		// That of a gateway counts too, for its Pod CIDRs.
		p.caches.Watch(&v1alpha1.ResourceImport{}, enqueue.Singleton, predicates...),
	}
}

// plan fails unless the catalog has been read whole.
func (p *planner) plan(
	ctx context.Context, cache *leadercache.Cache, leader *v1alpha1.ClusterSet, again enqueue.Callback,
) (plan, error) {
	facts := cache.Peers("", leader, &p.removals, again)
	var clusterIDs []string
	for _, member := range facts.Members {
		clusterIDs = append(clusterIDs, member.Name)
	}
	for _, peer := range kube.OrNew(p.members).Peers {
		clusterIDs = append(clusterIDs, peer.ClusterID)
	}
	if p.mirror.set != leader.Name {
		p.members = nil
	}
	if err := p.mirror.load(ctx, p.Consul, leader.Name, clusterIDs); err != nil {
		return plan{}, err
	}
	if p.members == nil {
		p.members = p.mirror.StoredStatus(leader.UID)
	}
	membership.UpdatePeers(p.members, facts)

	services, err := p.judge(ctx, cache, p.services(cache), again)
	if err != nil {
		return plan{}, err
	}
	wish, err := p.want(ctx, leader, network.NewRanges(cache.GrantedPodCIDRs()), services)
	if err != nil {
		return plan{}, err
	}
	changes, taken := p.mirror.Plan(wish.Catalog)
	wish.Problems = append(wish.Problems, taken...)
	return plan{wish, changes}, nil
}

// planSome is plan for some Services, with the members as plan last saw them.
func (p *planner) planSome(
	ctx context.Context, cache *leadercache.Cache, keys sets.Set[types.NamespacedName], again enqueue.Callback,
) (plan, error) {
	registered := map[types.NamespacedName][]*catalog.Instance{}
	for key := range keys {
		if p.allows(key.Namespace) {
			registered[key] = p.mirror.OwnOf(key)
		}
	}
	services, err := p.judge(ctx, cache, registered, again)
	if err != nil {
		return plan{}, err
	}
	wish := catalog.Want(p.mirror.set, p.members, network.NewRanges(cache.GrantedPodCIDRs()), services, nil)
	changes, taken := p.mirror.PlanFor(keys, wish.Catalog)
	wish.Problems = append(wish.Problems, taken...)
	return plan{wish, changes}, nil
}

// judge sets the exports of some Services beside their instances.
func (p *planner) judge(
	ctx context.Context, cache *leadercache.Cache,
	registered map[types.NamespacedName][]*catalog.Instance, again enqueue.Callback,
) (services []*catalog.Service, _ error) {
	for key, instances := range registered {
		published, err := cache.Published(ctx, key)
		if err != nil {
			return nil, err
		}
		services = append(services, catalog.NewService(published, instances, p.members, cache.Judge(again)))
	}
	return services, nil
}

// want asks Consul for the names in use only when a Service is about to take a new one.
func (p *planner) want(
	ctx context.Context, leader *v1alpha1.ClusterSet, ranges *network.Ranges, services []*catalog.Service,
) (catalog.Wish, error) {
	if purging(leader) {
		return catalog.Wish{Catalog: catalog.New(leader.Name)}, nil
	}
	wish := catalog.Want(leader.Name, p.members, ranges, services, nil)
	if !wish.NewNames {
		return wish, nil
	}
	names, err := p.Consul.Names(ctx)
	return catalog.Want(leader.Name, p.members, ranges, services, p.mirror.OthersNames(names)), err
}

func purging(leader *v1alpha1.ClusterSet) bool {
	return leader.Annotations[v1alpha1.AnnotationConsulPurge] != ""
}

// services returns each that is or should be in the catalog, and is allowed, with its instances there.
func (p *planner) services(cache *leadercache.Cache) map[types.NamespacedName][]*catalog.Instance {
	all := map[types.NamespacedName][]*catalog.Instance{}
	for _, proposed := range cache.AllImports() {
		if proposed.Spec.Kind == v1alpha1.KindService && p.allows(proposed.Spec.Namespace) {
			all[proposed.Spec.Key()] = nil
		}
	}
	for _, instance := range p.mirror.Own() {
		if key := instance.Service(); p.allows(key.Namespace) {
			all[key] = append(all[key], instance)
		}
	}
	return all
}
