package election

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/problem"
)

// Facts are all that an election depends on.
type Facts struct {
	Candidates []Candidate
	// LeaderInReach tells whether peers could learn of a new gateway.
	LeaderInReach bool
	// Published are the gateways that peers know of. They say who the incumbent
	// was when somebody deletes the ClusterGateway.
	Published []v1alpha1.Gateway
}

// Choose returns the gateway, or nil for none. It changes current in place, so
// that a failover is one update and peers never see a gap.
func Choose(current *v1alpha1.ClusterGateway, facts Facts) *v1alpha1.ClusterGateway {
	if current != nil && !facts.LeaderInReach && published(current) {
		return current
	}
	if len(facts.Candidates) == 0 {
		return nil
	}

	incumbent := find(facts.Candidates, func(c Candidate) bool {
		if current == nil {
			return c.Problem == nil && slices.ContainsFunc(facts.Published, func(g v1alpha1.Gateway) bool { return g.GatewayIP == c.Spec.GatewayIP && g.Port == c.Spec.Port })
		}
		return c.Spec.NodeName == current.Spec.NodeName
	})
	winner := incumbent
	if challenger := fittest(facts.Candidates); challenger.fitness() > incumbent.fitness() {
		winner = challenger
	}
	if winner == nil || winner.Problem != nil {
		return current
	}
	if current == nil {
		current = &v1alpha1.ClusterGateway{}
	}
	key := winner.Agent.PublicKey
	if current.Spec.NodeName == winner.Spec.NodeName {
		key = cmp.Or(key, current.Spec.PublicKey) // Unknown is not empty.
	}
	current.Spec = winner.Spec
	current.Spec.PublicKey = key
	return current
}

// fittest prefers, among equals, the agent that was heard last: another may have died with the gateway.
func fittest(candidates []Candidate) (best *Candidate) {
	for i := range candidates {
		c := &candidates[i]
		if c.Problem == nil && (best == nil || cmp.Or(cmp.Compare(c.fitness(), best.fitness()), cmp.Compare(best.Agent.Missed, c.Agent.Missed)) > 0) {
			best = c
		}
	}
	return best
}

// published reports whether peers know of gateway as it now is. An edit since then is still repaired.
func published(gateway *v1alpha1.ClusterGateway) bool {
	c := meta.FindStatusCondition(gateway.Status.Conditions, v1alpha1.ConditionPublished)
	return c != nil && c.Status == metav1.ConditionTrue && c.ObservedGeneration == gateway.Generation
}

// Health says why gateway, the outcome of Choose, cannot carry traffic.
func Health(gateway *v1alpha1.ClusterGateway, candidates []Candidate) *problem.Problem {
	switch {
	case len(candidates) == 0:
		return problem.New(v1alpha1.ReasonNoCandidate, "no Node is a gateway candidate: run `kubectl label node NODE %s=true`", v1alpha1.GatewayCandidate)
	case gateway == nil:
		return problem.New(v1alpha1.ReasonNodeNotReady, "no gateway candidate is both ready and valid: repair one, or label another Node %s=true", v1alpha1.GatewayCandidate)
	case find(candidates, func(c Candidate) bool { return c.fitness() > down && c.Spec.NodeName == gateway.Spec.NodeName }) == nil:
		return problem.New(v1alpha1.ReasonNodeNotReady,
			"the gateway Node %s is not a ready candidate or has a silent agent, and stays until another is ready and the leader is in reach: repair it, or label another Node %s=true",
			gateway.Spec.NodeName, v1alpha1.GatewayCandidate)
	}
	return nil
}

func find(candidates []Candidate, match func(Candidate) bool) *Candidate {
	if i := slices.IndexFunc(candidates, match); i >= 0 {
		return &candidates[i]
	}
	return nil
}
