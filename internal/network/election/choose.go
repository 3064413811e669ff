package election

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
)

// Facts are all that an election depends on.
type Facts struct {
	// Candidates are sorted by name.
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
	if current != nil && isPublished(current) && !facts.LeaderInReach {
		return current // Peers could not learn of another.
	}
	if len(facts.Candidates) == 0 {
		return nil
	}

	winner := incumbent(current, facts)
	if best := challenger(facts.Candidates); best.fitness() > winner.fitness() {
		winner = best
	}
	if winner == nil || winner.Problem != nil {
		return current
	}

	current = cmp.Or(current, &v1alpha1.ClusterGateway{})
	key := winner.Agent.PublicKey
	if key == "" && current.Spec.NodeName == winner.Spec.NodeName {
		key = current.Spec.PublicKey // Unknown is not empty.
	}
	current.Spec = winner.Spec
	current.Spec.PublicKey = key
	return current
}

// fitness ranks candidates. A gateway moves only to a Node that is strictly fitter.
type fitness int

const (
	// down cannot carry traffic.
	down fitness = iota
	// leaving still can, but should hand over.
	leaving
	fit
)

// fitness takes nil, for no candidate, as down.
func (c *Candidate) fitness() fitness {
	switch {
	case c == nil || !c.Ready || c.Agent.Silent:
		return down
	case c.Cordoned || c.Agent.Resigned:
		return leaving
	}
	return fit
}

// outranks reports whether c would be the better gateway. Of two that are equally fit it prefers the agent that has
// missed fewer renewals: the other may have died with the gateway.
func (c *Candidate) outranks(other *Candidate) bool {
	return other == nil || cmp.Or(
		cmp.Compare(c.fitness(), other.fitness()),
		cmp.Compare(other.Agent.Missed, c.Agent.Missed),
	) > 0
}

// challenger returns the first valid candidate that no other outranks, or nil if none is valid.
func challenger(candidates []Candidate) (best *Candidate) {
	for _, c := range candidates {
		if c.Problem == nil && c.outranks(best) {
			best = &c
		}
	}
	return best
}

// incumbent returns the candidate that is the gateway, or nil. Without a ClusterGateway it is the one that peers know.
func incumbent(current *v1alpha1.ClusterGateway, facts Facts) *Candidate {
	for _, c := range facts.Candidates {
		if current != nil && c.Spec.NodeName == current.Spec.NodeName {
			return &c
		}
		if current == nil && c.Problem == nil && slices.ContainsFunc(facts.Published, c.hasAddressOf) {
			return &c
		}
	}
	return nil
}

func (c *Candidate) hasAddressOf(gateway v1alpha1.Gateway) bool {
	return c.Spec.GatewayIP == gateway.GatewayIP && c.Spec.Port == gateway.Port
}

// isPublished reports whether peers know of this generation of gateway. So an edit since then is still repaired.
func isPublished(gateway *v1alpha1.ClusterGateway) bool {
	c := meta.FindStatusCondition(gateway.Status.Conditions, v1alpha1.ConditionPublished)
	return c != nil && c.Status == metav1.ConditionTrue && c.ObservedGeneration == gateway.Generation
}
