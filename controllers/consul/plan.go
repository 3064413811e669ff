package consul

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/catalog"
	"atoll.dev/atoll/internal/converge"
	"atoll.dev/atoll/internal/exports"
	"atoll.dev/atoll/internal/hold"
	"atoll.dev/atoll/internal/imports"
	"atoll.dev/atoll/internal/peers"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/view"
	"atoll.dev/atoll/internal/wake"
)

// planner gathers both sides, and judges the exports.
type planner struct {
	Options
	home     view.Home
	removals view.Removals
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
	return &planner{Options: o, home: view.Home{Config: config, Namespace: o.Namespace, Listening: true}}
}

// sources also tells the View which kinds to list.
func (p *planner) sources(predicates ...predicate.Predicate) []source.Source {
	ofServices := append([]predicate.Predicate{wake.OfKind(v1alpha1.KindService, v1alpha1.KindEndpoints)}, predicates...)
	return []source.Source{
		p.home.Watch(&v1alpha1.ClusterSet{}, wake.Always),
		p.home.Watch(&v1alpha1.MemberCluster{}, p.removals.Handler(), predicates...),
		p.home.Watch(&v1alpha1.ResourceExport{}, wake.Always, ofServices...),
		p.home.Watch(&v1alpha1.ResourceImport{}, wake.Always, ofServices...),
	}
}

// plan fails unless the catalog has been read whole.
func (p *planner) plan(ctx context.Context, v *view.View, leader *v1alpha1.ClusterSet, call wake.Call) (next plan, err error) {
	facts := v.Peers("", leader, &p.removals, call)
	var clusterIDs []string
	for _, member := range facts.Members {
		clusterIDs = append(clusterIDs, member.Name)
	}
	for _, peer := range converge.OrNew(p.belief).Peers {
		clusterIDs = append(clusterIDs, peer.ClusterID)
	}
	if p.mirror.set != leader.Name {
		p.belief = nil
	}
	if err := p.mirror.refresh(ctx, p.Consul, leader.Name, clusterIDs); err != nil {
		return next, err
	}
	if p.belief == nil {
		p.belief = p.mirror.Belief(leader.UID)
	}
	peers.Update(p.belief, facts)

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
func (p *planner) services(v *view.View) map[types.NamespacedName][]*catalog.Instance {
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

func (p *planner) judge(ctx context.Context, v *view.View, key types.NamespacedName, standing []*catalog.Instance, call wake.Call) (_ *catalog.Service, err error) {
	s := &catalog.Service{Key: key, Offers: map[string]imports.Offer{}, Shards: map[string]*catalog.Shard{}}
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
	for _, contributor := range converge.OrNew(s.Proposal).Spec.Clusters {
		offered[contributor.ClusterID] = nil
	}
	for _, instance := range standing {
		of := shard(instance.Cluster(), instance.Shard())
		of.Standing, offered[of.Cluster] = append(of.Standing, instance), nil
	}
	for _, export := range v.Exports(view.OfService(key)) {
		switch {
		case !exports.WellNamed(export):
		case export.Spec.Kind == v1alpha1.KindService:
			offered[export.Spec.ClusterID] = export
		default:
			shard(export.Spec.ClusterID, export.Name).Export = export
		}
	}

	for id, export := range offered {
		if s.Offers[id] = (imports.Offer{Verdict: hold.Drop}); !peers.Gone(p.belief, id) {
			s.Offers[id] = v.JudgeOffer(id, key, export, s.Proposal.Contributor(id), call)
		}
	}
	for name, shard := range s.Shards {
		if shard.Verdict = s.Offers[shard.Cluster].Verdict; shard.Verdict != hold.Drop {
			c := hold.Case{Export: shard.Export, Listed: s.Proposal.Contributor(shard.Cluster) != nil, Regresses: shard.Regresses()}
			shard.Verdict, shard.Unproven = v.JudgeShard(shard.Cluster, name, c, call), shard.Export == nil || v.Unproven(shard.Export, call)
		}
	}
	return s, nil
}
