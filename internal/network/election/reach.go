package election

import (
	"encoding/json"
	"slices"

	"atoll.dev/atoll/internal/network"
)

// Target is what a candidate probes: a peer's gateway, or another Node of its own member.
type Target string

// PeerTarget returns the Target for a peer.
func PeerTarget(clusterID string) Target { return Target(network.Digest("peer/" + clusterID)) }

// NodeTarget returns the Target for a Node.
func NodeTarget(name string) Target { return Target(network.Digest("node/" + name)) }

// Answer is how a Target answers.
type Answer string

// The values of Answer.
const (
	// Steady has answered every probe for a while.
	Steady Answer = ""
	// Shaky answers, but has only just begun to, or has lately missed a probe or a few.
	Shaky Answer = "shaky"
	// Lost has missed several probes in a row.
	Lost Answer = "lost"
	// Unknown has had too few probes to be any of those.
	Unknown Answer = "unknown"
)

// Reach has the Targets of one candidate that are not Steady. It is nil for a candidate that probes none.
type Reach map[Target]Answer

// ParseReach reads the annotation atoll.dev/reach.
func ParseReach(text string) (r Reach) {
	if json.Unmarshal([]byte(text), &r) != nil {
		return nil
	}
	return r
}

// lacks reports whether r has lost, or does not know, a Target that other has not lost. Those in own do not count.
func (r Reach) lacks(other Reach, own []Target) bool {
	for target, answer := range r {
		if answer != Shaky && other[target] != Lost && !slices.Contains(own, target) {
			return true
		}
	}
	return r == nil
}

// exceeds reports whether r lacks nothing, and steadily has a Target that other has lost. Whoever
// loses a dead Target first, the other has missed a probe by then: so a death exceeds nothing.
func (r Reach) exceeds(other Reach, own []Target) bool {
	for target, answer := range other {
		if answer == Lost && r[target] == Steady && !slices.Contains(own, target) {
			return !r.lacks(other, own)
		}
	}
	return false
}

// reach returns nil unless the candidate's agent probes, and has just said so. An old report would show all as Steady.
func (c *Candidate) reach() Reach {
	if c.fitness() == down || c.Agent.Late() {
		return nil
	}
	return ParseReach(c.Agent.Reach)
}

// isDead reports whether another candidate has lost c, and c has not noticed. One that
// lives finds the other shaky first. So a broken link between the two kills neither.
func (c *Candidate) isDead(others []Candidate) bool {
	own := ParseReach(c.Agent.Reach)
	return slices.ContainsFunc(others, func(other Candidate) bool {
		hasNoticed := own[NodeTarget(other.Spec.NodeName)] != Steady && !c.Agent.Silent
		return other.reach()[NodeTarget(c.Spec.NodeName)] == Lost && !hasNoticed
	})
}

// markDead leaves out the standbys that do not probe yet, since those could not notice. gateway may be nil.
func markDead(candidates []Candidate, gateway *Candidate) {
	before := slices.Clone(candidates)
	for i := range candidates {
		if c := &candidates[i]; c == gateway || c.Agent.Reach != "" {
			c.dead = c.isDead(before)
		}
	}
}

// markCutOff marks each candidate that reaches less than another, and each that lacks
// something which the gateway has. So no move can be undone by a missed probe. gateway may be nil.
func markCutOff(candidates []Candidate, gateway *Candidate) {
	reaches := make([]Reach, len(candidates))
	for i := range candidates {
		reaches[i] = candidates[i].reach()
	}
	for i := range candidates {
		for j, other := range reaches {
			// Two candidates that do not reach each other are equally to blame.
			own := []Target{NodeTarget(candidates[i].Spec.NodeName), NodeTarget(candidates[j].Spec.NodeName)}
			isGateway := &candidates[j] == gateway
			if i != j && other != nil && (other.exceeds(reaches[i], own) || isGateway && reaches[i].lacks(other, own)) {
				candidates[i].cutOff = true
			}
		}
	}
}
