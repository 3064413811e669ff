package gateway

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/member/link"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/kube/report"
	"atoll.dev/atoll/internal/membership/clusterset"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/network/election"
	"atoll.dev/atoll/internal/problem"
)

// probeTimeout is how long a failover waits to learn whether the leader is in reach.
const probeTimeout = 2 * time.Second

var failovers = promauto.With(metrics.Registry).NewCounter(prometheus.CounterOpts{
	Name: "atoll_member_gateway_failovers_total", Help: "Moves of the gateway to another Node that this replica made.",
})

// elector keeps the ClusterGateway.
type elector struct {
	*link.Link
	agents agents
}

func setupElector(mgr manager.Manager, l *link.Link) error {
	e := &elector{Link: l}
	return watching(mgr, l, "gateway-election").Watches(&coordinationv1.Lease{}, enqueue.Singleton, builder.WithPredicates(e.agents.verdicts())).Complete(e)
}

func (e *elector) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	state, err := e.State(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}

	var facts election.Facts
	var was string
	gateways := converge.For[v1alpha1.ClusterGateway](e.Local, converge.OwnedBy(v1alpha1.ManagedByMember))
	gateway, err := gateways.ConvergeLive(ctx, activeKey(e.Link), func(live bool) (converge.Decide[v1alpha1.ClusterGateway], error) {
		set, err := clusterset.Member(ctx, e.Local.Reader(live), e.Namespace)
		if set == nil {
			return converge.Remove, err
		}
		facts, err = e.gather(ctx, set, state, live)
		return func(current *v1alpha1.ClusterGateway) *v1alpha1.ClusterGateway {
			was = kube.OrNew(current).Spec.NodeName
			return election.Choose(current, facts)
		}, err
	})
	blocked, err := problem.Split(err)
	if err != nil || state.Set == nil {
		return reconcile.Result{}, err
	}
	if now := kube.OrNew(gateway).Spec.NodeName; now != was {
		log.FromContext(ctx).Info("The gateway changed", "from", was, "to", now)
		failovers.Add(kube.OneIf(was != "" && now != ""))
	}

	var result reconcile.Result
	if state.Leader != nil && !facts.LeaderInReach {
		result.RequeueAfter = time.Second // The link has not noticed yet, so it may never wake us.
	}
	return result, e.report(ctx, state.Set, gateway, facts.Candidates, blocked)
}

func (e *elector) gather(ctx context.Context, set *v1alpha1.ClusterSet, state link.State, live bool) (election.Facts, error) {
	all, err := kube.ListNodes(ctx, e.Local.Reader(live))
	var leases coordinationv1.LeaseList
	if live && err == nil {
		err = e.Local.Live.List(ctx, &leases, client.InNamespace(e.Namespace), client.MatchingLabels(converge.OwnedBy(v1alpha1.ManagedByAgent)))
	}
	facts := election.Facts{Candidates: election.Candidates(all, set.Spec.GatewayIPPrecedence)}
	e.agents.annotate(facts.Candidates, leases.Items)
	if state.Leader == nil {
		return facts, err
	}
	// Before a write this read is live, and so proves that the leader is in reach now.
	probe, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	export, unreachable := kube.Get[v1alpha1.ResourceExport](probe, state.Leader.Reader(live), state.Leader.Key(names.ClusterInfoExport(set.Spec.ClusterID)))
	facts.LeaderInReach = unreachable == nil
	if export != nil && export.Spec.ClusterInfo != nil {
		facts.Published = export.Spec.ClusterInfo.Gateways
	}
	return facts, errors.Join(err, ctx.Err())
}

func (e *elector) report(ctx context.Context, set *v1alpha1.ClusterSet, gateway *v1alpha1.ClusterGateway, candidates []election.Candidate, blocked *problem.Problem) error {
	health := blocked
	if health == nil {
		health = election.Health(gateway, candidates)
	}
	var invalid []*problem.Problem
	for _, c := range candidates {
		invalid = append(invalid, c.Problem)
	}
	return report.Conditions(ctx, e.Reporter, set,
		problem.Condition(v1alpha1.ConditionGatewayReady, health),
		problem.Condition(v1alpha1.ConditionCandidatesValid, problem.Join(invalid...)))
}
