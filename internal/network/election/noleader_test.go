package election

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/problem"
)

// publishedAt returns the gateway a as peers know it, with the standby b.
func publishedAt() *v1alpha1.ClusterGateway {
	gateway := Choose(nil, among(reaching(up("a"), Reach{}), reaching(up("b"), Reach{})))
	gateway.Status.Conditions = []metav1.Condition{problem.Condition(v1alpha1.ConditionPublished, nil)}
	return gateway
}

func TestAGatewayIsDeadWhenAStandbyHasLostItUnnoticed(t *testing.T) {
	a, b := NodeTarget("a"), NodeTarget("b")
	hasLostA := reaching(up("b"), Reach{a: Lost})
	for sentence, c := range map[string]struct {
		gateway, standby Candidate
		dead             bool
	}{
		"its last report has the standby steady": {reaching(up("a"), Reach{}), hasLostA, true},
		"its agent was restarting":               {up("a"), hasLostA, true},
		"it had noticed, and is silent since": {
			reaching(withAgent("a", AgentState{Silent: true}), Reach{b: Lost}), hasLostA, true,
		},
		"not if it finds the standby shaky": {reaching(up("a"), Reach{b: Shaky}), hasLostA, false},
		"nor if it has lost the standby":    {reaching(up("a"), Reach{b: Lost}), hasLostA, false},
		"nor for a few missed probes":       {reaching(up("a"), Reach{}), reaching(up("b"), Reach{a: Shaky}), false},
		"nor on the word of a standby that is cut off itself": {
			up("a"), reaching(up("b"), Reach{a: Lost, worker: Lost}), false,
		},
		"nor on a standby's old report": {
			reaching(up("a"), Reach{}), reaching(withAgent("b", AgentState{Missed: 2}), Reach{a: Lost}), false,
		},
	} {
		t.Run(sentence, func(t *testing.T) {
			g, want := NewWithT(t), map[bool]string{false: "a", true: "b"}[c.dead]
			g.Expect(CanFailOverAlone(publishedAt(), []Candidate{c.gateway, c.standby})).To(Equal(c.dead))
			for _, facts := range []Facts{among(c.gateway, c.standby), leaderAway(c.gateway, c.standby)} {
				chosen := Choose(publishedAt(), facts)
				g.Expect(chosen.Spec.NodeName).To(Equal(want))
				g.Expect(Choose(chosen.DeepCopy(), facts)).To(Equal(chosen), "it moves once")
			}
		})
	}
}

func TestAGatewayLivesWhileOneStandbyHasIt(t *testing.T) {
	cutOff := reaching(up("b"), Reach{NodeTarget("a"): Lost})
	facts := among(reaching(up("a"), Reach{}), cutOff, reaching(up("c"), Reach{}))
	NewWithT(t).Expect(Choose(publishedAt(), facts).Spec.NodeName).To(Equal("a"))
}

func TestWithoutTheLeaderAGatewayMovesOnlyWherePeersCanFollow(t *testing.T) {
	dead, witness := reaching(up("a"), Reach{}), reaching(up("b"), Reach{NodeTarget("a"): Lost})
	moved := witness
	moved.Spec.GatewayIP = "elsewhere"
	for sentence, c := range map[string]struct {
		candidates []Candidate
		want       string
	}{
		"to a standby, though another comes first": {[]Candidate{up("0"), dead, witness}, "b"},
		"even to a cordoned one": {
			[]Candidate{dead, reaching(cordoned("b"), Reach{NodeTarget("a"): Lost})}, "b",
		},
		"when its Node is deleted":          {[]Candidate{witness}, "b"},
		"not to a standby at a new address": {[]Candidate{dead, moved}, "a"},
		"for any cause, if all peers answer the standby": {
			[]Candidate{cordoned("a"), reaching(up("b"), Reach{})}, "b",
		},
		"but not while a peer may be of an earlier release": {
			[]Candidate{withAgent("a", AgentState{Resigned: true}), reaching(up("b"), Reach{east: Lost})}, "a",
		},
		"nor to a standby that does not probe": {
			[]Candidate{withAgent("a", AgentState{Silent: true}), up("b")}, "a",
		},
	} {
		t.Run(sentence, func(t *testing.T) {
			g, chosen := NewWithT(t), Choose(publishedAt(), leaderAway(c.candidates...))
			g.Expect(chosen.Spec.NodeName).To(Equal(c.want))
			g.Expect([]string{chosen.Spec.PublicKey, chosen.Spec.Standbys[0].PublicKey}).To(ConsistOf("a", "b"))
			g.Expect(Choose(chosen.DeepCopy(), leaderAway(c.candidates...))).To(Equal(chosen), "it moves once")
		})
	}
}
