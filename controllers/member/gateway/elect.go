package gateway

import (
	"cmp"
	"context"
	"slices"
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
	"atoll.dev/atoll/internal/membership/clusterset"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/network/election"
	"atoll.dev/atoll/internal/problem"
)

// probeTimeout is how long a failover waits to learn whether the leader is in reach.
const probeTimeout = 2 * time.Second

// elector keeps the ClusterGateway as election.Choose decides.
type elector struct {
	*link.Link
	nodes     *nodes
	agents    agentLeases
	failovers prometheus.Counter
}

func setupElector(mgr manager.Manager, l *link.Link, n *nodes) error {
	e := &elector{Link: l, nodes: n, agents: agentLeases{monitor: election.NewAgentMonitor()}}
	e.failovers = promauto.With(metrics.Registry).NewCounter(prometheus.CounterOpts{
		Name: "atoll_member_gateway_failovers_total",
		Help: "Moves of the gateway to another Node that this replica made.",
	})
	return newController(mgr, l, n, "gateway-election").
		Watches(&coordinationv1.Lease{}, enqueue.Singleton, builder.WithPredicates(e.agents.stateChanges())).
		Complete(converge.RetryingRejections(e))
}

func (e *elector) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	state, err := e.State(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}

	var (
		facts    election.Facts
		previous string
	)
	decide := func(live bool) (converge.Decide[v1alpha1.ClusterGateway], error) {
		set, err := clusterset.Member(ctx, e.Local.Reader(live), e.Namespace)
		if set == nil {
			return converge.Remove, err
		}
		facts, err = e.gather(ctx, set, state, live)
		return func(current *v1alpha1.ClusterGateway) *v1alpha1.ClusterGateway {
			previous = kube.OrNew(current).Spec.NodeName
			return election.Choose(current, facts)
		}, err
	}
	gateway, err := converge.For[v1alpha1.ClusterGateway](e.Local, converge.OwnedBy(v1alpha1.ManagedByMember)).
		ConvergeLive(ctx, activeKey(e.Link), decide)
	refusal, err := problem.Split(err)
	if err != nil || state.Set == nil {
		return reconcile.Result{}, err
	}
	if elected := kube.OrNew(gateway).Spec.NodeName; elected != previous {
		log.FromContext(ctx).Info("The gateway changed", "from", previous, "to", elected)
		e.failovers.Add(kube.OneIf(previous != "" && elected != ""))
	}

	probes, err := e.gatherProbes(ctx, gateway)
	if err != nil {
		return reconcile.Result{}, err
	}
	// No event ends these waits. The link has not noticed the outage, so it may never tell us of its end.
	unnoticedOutage := state.Leader != nil && !facts.LeaderInReach
	anyLate := slices.ContainsFunc(facts.Candidates, func(c election.Candidate) bool { return c.Agent.Late() })
	var result reconcile.Result
	if unnoticedOutage || anyLate || kube.OrNew(probes).TunnelEnded() {
		result.RequeueAfter = time.Second
	}
	return result, e.report(ctx, state.Set, gateway, probes,
		problem.Condition(v1alpha1.ConditionGatewayReady, cmp.Or(refusal, election.Health(gateway, facts.Candidates))),
		problem.Condition(v1alpha1.ConditionCandidatesValid, election.Invalid(facts.Candidates)))
}

// gather reads from caches, or before a write from the API servers themselves.
func (e *elector) gather(
	ctx context.Context, set *v1alpha1.ClusterSet, state link.State, live bool,
) (facts election.Facts, err error) {
	var leases coordinationv1.LeaseList
	if live {
		ofCandidates := client.MatchingLabelsSelector{Selector: election.OfCandidates}
		if err := e.Local.Live.List(ctx, &leases, client.InNamespace(e.Namespace), ofCandidates); err != nil {
			return facts, err
		}
	}
	readCandidates := func(live bool) ([]election.Candidate, error) {
		nodes, err := e.nodes.read(ctx, live)
		candidates := election.Candidates(nodes.marked, set.Spec.GatewayIPPrecedence)
		e.agents.setStates(candidates, leases.Items)
		return candidates, err
	}
	facts.Candidates, err = readCandidates(false)
	if err != nil {
		return facts, err
	}
	if live {
		// A list of all Nodes, or a leader that does not answer, takes longer than such a failover may.
		current, err := kube.Peek[v1alpha1.ClusterGateway](ctx, e.Local, activeKey(e.Link))
		if err != nil || election.CanFailOverAlone(current, facts.Candidates) {
			return facts, err
		}
		facts.Candidates, err = readCandidates(true)
		if err != nil {
			return facts, err
		}
	}
	if state.Leader == nil {
		return facts, nil
	}

	// Before a write this read is live, and so proves that the leader is in reach.
	probe, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	published, err := kube.Get[v1alpha1.ResourceExport](probe, state.Leader.Reader(live),
		state.Leader.Key(names.ClusterInfoExport(set.Spec.ClusterID)))
	facts.LeaderInReach = err == nil
	facts.Published = kube.OrNew(kube.OrNew(published).Spec.ClusterInfo).Gateways
	return facts, ctx.Err()
}
