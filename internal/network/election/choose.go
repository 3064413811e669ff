package election

import (
	"cmp"
	"slices"

	"atoll.dev/atoll/apis/v1alpha1"
)

// Facts are all that an election depends on.
type Facts struct {
	// Candidates are sorted by name.
	Candidates []Candidate
	// LeaderInReach tells whether peers could learn of any new gateway. Otherwise they follow only to a standby.
	LeaderInReach bool
	// Published are the gateway and the standbys that peers know of. They say who
	// the incumbent was when somebody deletes the ClusterGateway.
	Published []v1alpha1.Gateway
}

// Choose returns the gateway, or nil for none. It changes current in place, so
// that a failover is one update and peers never see a gap.
func Choose(current *v1alpha1.ClusterGateway, facts Facts) *v1alpha1.ClusterGateway {
	if current != nil && wasPublished(current) && !facts.LeaderInReach {
		return chooseWithoutLeader(current, facts.Candidates)
	}
	if len(facts.Candidates) == 0 {
		return nil
	}

	winner := elect(incumbent(current, facts), facts.Candidates)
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
	for _, c := range nextInLine(facts.Candidates, winner) {
		if c.Agent.PublicKey != "" { // Without an agent it would send no probe.
			c.Spec.PublicKey = c.Agent.PublicKey
			current.Spec.Standbys = append(current.Spec.Standbys,
				v1alpha1.Standby{NodeName: c.Spec.NodeName, Gateway: c.Spec.Gateway})
		}
	}
	return current
}

// elect returns the gateway, unless one of the candidates that are next in line is strictly fitter. Both may be nil.
func elect(gateway *Candidate, candidates []Candidate) *Candidate {
	contenders := nextInLine(candidates, gateway)
	if gateway != nil {
		contenders = append(contenders, *gateway)
		gateway = &contenders[len(contenders)-1]
	}
	markDead(contenders, gateway)
	markCutOff(contenders, gateway)
	if best := challenger(contenders); best.fitness() > gateway.fitness() {
		return best
	}
	return gateway
}

// maxStandbys bounds the probes, even where every Node is a candidate.
const maxStandbys = 3

// nextInLine returns the fittest few valid candidates, other than the gateway. Only they can take its place.
// Their probes do not count here: one that lost its place for them would stop probing, and look fit again.
func nextInLine(candidates []Candidate, gateway *Candidate) []Candidate {
	others := slices.DeleteFunc(slices.Clone(candidates), func(c Candidate) bool {
		isGateway := gateway != nil && c.Spec.NodeName == gateway.Spec.NodeName
		return isGateway || c.Problem != nil || c.fitness() == down
	})
	slices.SortStableFunc(others, func(a, b Candidate) int { return cmp.Compare(b.fitness(), a.fitness()) })
	return others[:min(len(others), maxStandbys)]
}

// fitness ranks candidates. A gateway moves only to a Node that is strictly fitter.
type fitness int

const (
	// down cannot carry traffic.
	down fitness = iota
	// cutOff can carry less of it than another.
	cutOff
	// unwanted would give peers another kind of address than the member wants.
	unwanted
	// leaving can carry all, but should hand over.
	leaving
	fit
)

// fitness takes nil, for no candidate, as down.
func (c *Candidate) fitness() fitness {
	switch {
	case c == nil || !c.Ready || c.Agent.Silent || c.dead:
		return down
	case c.cutOff:
		return cutOff
	case c.lacksExternal:
		return unwanted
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
		if current == nil && c.Problem == nil && len(facts.Published) > 0 && c.hasAddressOf(facts.Published[0]) {
			return &c
		}
	}
	return nil
}

func (c *Candidate) hasAddressOf(gateway v1alpha1.Gateway) bool {
	return c.Spec.GatewayIP == gateway.GatewayIP && c.Spec.Port == gateway.Port
}
