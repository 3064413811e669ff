package consul

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/consul/catalog"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/export/withdrawal"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/leadercache"
	"atoll.dev/atoll/internal/membership"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/serviceimport"
)

// planner gathers both sides, and judges the exports.
type planner struct {
	Options
	home     leadercache.InCluster
	removals leadercache.Removals
	mirror   mirror
	// belief is what a member keeps in its ClusterSet's status. The first plan takes it from the catalog.
	belief *v1alpha1.ClusterSetStatus
}

// plan is a Wish, and the way to it.
type plan struct {
	catalog.Wish
	changes []catalog.Change
}

func newPlanner(config *rest.Config, o Options) *planner {
	return &planner{Options: o, home: leadercache.InCluster{Config: config, Namespace: o.Namespace, PollsLeases: true}}
}

// sources also tells the View which kinds to list.
func (p *planner) sources(predicates ...predicate.Predicate) []source.Source {
	ofServices := append([]predicate.Predicate{enqueue.OfKind(v1alpha1.KindService, v1alpha1.KindEndpoints)}, predicates...)
	return []source.Source{
		p.home.Watch(&v1alpha1.ClusterSet{}, enqueue.Singleton),
		p.home.Watch(&v1alpha1.MemberCluster{}, p.removals.Handler(), predicates...),
		p.home.Watch(&v1alpha1.ResourceExport{}, enqueue.Singleton, ofServices...),
		p.home.Watch(&v1alpha1.ResourceImport{}, enqueue.Singleton, ofServices...),
	}
}

// plan fails unless the catalog has been read whole.
func (p *planner) plan(ctx context.Context, v *leadercache.Cache, leader *v1alpha1.ClusterSet, call enqueue.Callback) (next plan, err error) {
	facts := v.Peers("", leader, &p.removals, call)
	var clusterIDs []string
	for _, member := range facts.Members {
		clusterIDs = append(clusterIDs, member.Name)
	}
	for _, peer := range kube.OrNew(p.belief).Peers {
		clusterIDs = append(clusterIDs, peer.ClusterID)
	}
	if p.mirror.set != leader.Name {
		p.belief = nil
	}
	if err := p.mirror.refresh(ctx, p.Consul, leader.Name, clusterIDs); err != nil {
		return next, err
	}
	if p.belief == nil {
		p.belief = p.mirror.StoredStatus(leader.UID)
	}
	membership.UpdatePeers(p.belief, facts)

	var services []*catalog.Service
	for key, standing := range p.services(v) {
		service, err := p.judge(ctx, v, key, standing, call)
		if err != nil {
			return next, err
		}
		services = append(services, service)
	}
	next.Wish = catalog.Want(leader.Name, p.belief, services)
	var taken []*problem.Problem
	next.changes, taken = p.mirror.Plan(next.Catalog)
	next.Problems = append(next.Problems, taken...)
	return next, nil
}

// services returns each that is or should be in the catalog, and is allowed, with its instances there.
func (p *planner) services(v *leadercache.Cache) map[types.NamespacedName][]*catalog.Instance {
	all := map[types.NamespacedName][]*catalog.Instance{}
	for _, proposed := range v.AllImports() {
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

func (p *planner) judge(ctx context.Context, v *leadercache.Cache, key types.NamespacedName, standing []*catalog.Instance, call enqueue.Callback) (_ *catalog.Service, err error) {
	s := &catalog.Service{Key: key, Offers: map[string]serviceimport.Offer{}, Shards: map[string]*catalog.Shard{}}
	if s.Proposal, err = v.Proposal(ctx, key); err != nil {
		return nil, err
	}
	// offered has every cluster that has or had a part in the Service, with its export or nil.
	offered := map[string]*v1alpha1.ResourceExport{}
	shard := func(clusterID, name string) *catalog.Shard {
		if s.Shards[name] == nil {
			s.Shards[name] = &catalog.Shard{Cluster: clusterID}
		}
		return s.Shards[name]
	}
	for _, contributor := range kube.OrNew(s.Proposal).Spec.Clusters {
		offered[contributor.ClusterID] = nil
	}
	for _, instance := range standing {
		of := shard(instance.Cluster(), instance.Shard())
		of.Existing, offered[of.Cluster] = append(of.Existing, instance), nil
	}
	for _, exp := range v.Exports(leadercache.OfService(key)) {
		switch {
		case !export.WellNamed(exp):
		case exp.Spec.Kind == v1alpha1.KindService:
			offered[exp.Spec.ClusterID] = exp
		default:
			shard(exp.Spec.ClusterID, exp.Name).Export = exp
		}
	}

	for id, export := range offered {
		if s.Offers[id] = (serviceimport.Offer{Verdict: withdrawal.Drop}); !membership.PeerGone(p.belief, id) {
			s.Offers[id] = v.JudgeOffer(id, key, export, s.Proposal.Contributor(id), call)
		}
	}
	for name, shard := range s.Shards {
		if shard.Verdict = s.Offers[shard.Cluster].Verdict; shard.Verdict != withdrawal.Drop {
			c := withdrawal.Facts{Export: shard.Export, Listed: s.Proposal.Contributor(shard.Cluster) != nil, Regresses: shard.Regresses()}
			shard.Verdict, shard.Unproven = v.JudgeShard(shard.Cluster, name, c, call), shard.Export == nil || v.Unproven(shard.Export, call)
		}
	}
	return s, nil
}
