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

// isDead reports whether some other candidate has lost c, and none steadily has it.
func (c *Candidate) isDead(candidates []Candidate) (dead bool) {
	for i := range candidates {
		other := &candidates[i]
		if other.Spec.NodeName == c.Spec.NodeName || other.reach() == nil {
			continue
		}
		switch other.reach()[NodeTarget(c.Spec.NodeName)] {
		case Steady:
			return false
		case Lost:
			dead = dead || c.Agent.Silent || !other.mayBeToBlame(c)
		default:
		}
	}
	return dead
}

// mayBeToBlame reports whether the fault could be c's own, when it has lost another candidate. That is so if the
// other has noticed, as one that lives does first. It is also so if c has lost more than the other has.
func (c *Candidate) mayBeToBlame(lost *Candidate) bool {
	theirs := ParseReach(lost.Agent.Reach)
	return theirs[NodeTarget(c.Spec.NodeName)] != Steady || c.reach().lacks(theirs, ownTargets(c, lost))
}

// ownTargets are left out where two candidates are compared. If they do not reach each other, both are to blame.
func ownTargets(a, b *Candidate) []Target {
	return []Target{NodeTarget(a.Spec.NodeName), NodeTarget(b.Spec.NodeName)}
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
			own := ownTargets(&candidates[i], &candidates[j])
			isGateway := &candidates[j] == gateway
			if i != j && other != nil && (other.exceeds(reaches[i], own) || isGateway && reaches[i].lacks(other, own)) {
				candidates[i].cutOff = true
			}
		}
	}
}
