package election

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/problem"
)

func up(name string) Candidate {
	spec := v1alpha1.ClusterGatewaySpec{NodeName: name, Gateway: v1alpha1.Gateway{GatewayIP: name}}
	return Candidate{Spec: spec, Ready: true}
}

func notReady(name string) Candidate { return Candidate{Spec: up(name).Spec} }

func mistyped(name string) Candidate {
	return Candidate{Spec: up(name).Spec, Ready: true, Problem: &problem.Problem{}}
}

func cordoned(name string) Candidate {
	return Candidate{Spec: up(name).Spec, Ready: true, Cordoned: true}
}

func withAgent(name string, state AgentState) Candidate {
	return Candidate{Spec: up(name).Spec, Ready: true, Agent: state}
}

func among(candidates ...Candidate) Facts { return Facts{Candidates: candidates, LeaderInReach: true} }

func leaderAway(candidates ...Candidate) Facts { return Facts{Candidates: candidates} }

func TestChoose(t *testing.T) {
	for sentence, c := range map[string]struct {
		incumbent, want string
		published       bool
		facts           Facts
	}{
		"the first ready candidate is elected": {
			want: "b", facts: leaderAway(notReady("a"), up("b"), up("c")),
		},
		"nobody is elected while none is ready": {
			facts: leaderAway(notReady("a"), mistyped("b")),
		},
		"a healthy incumbent stays": {
			incumbent: "b", want: "b", facts: leaderAway(up("a"), up("b")),
		},
		"an incumbent with a typo stays": {
			incumbent: "b", want: "b", facts: leaderAway(up("a"), mistyped("b")),
		},
		"a failed incumbent stays for want of others": {
			incumbent: "b", want: "b", facts: leaderAway(notReady("a"), notReady("b")),
		},
		"a silent agent is replaced": {
			incumbent: "b", want: "a", facts: among(up("a"), withAgent("b", AgentState{Silent: true})),
		},
		"a late agent is not replaced": {
			incumbent: "b", want: "b", facts: among(up("a"), withAgent("b", AgentState{Missed: 4})),
		},
		"an agent that resigns is replaced": {
			incumbent: "b", want: "a", facts: among(up("a"), withAgent("b", AgentState{Resigned: true})),
		},
		"the challenger that renewed last wins": {
			incumbent: "b", want: "c", facts: among(withAgent("a", AgentState{Missed: 4}), notReady("b"), up("c")),
		},
		"a cordoned incumbent hands over": {
			incumbent: "b", want: "a", facts: among(up("a"), cordoned("b")),
		},
		"a cordoned incumbent does not hand over to another cordoned Node": {
			incumbent: "b", want: "b", facts: among(cordoned("a"), cordoned("b")),
		},
		"a cordoned Node is better than none": {
			incumbent: "b", want: "a", facts: among(cordoned("a"), notReady("b")),
		},
		"a failed incumbent is replaced": {
			incumbent: "b", published: true, want: "a", facts: among(up("a"), notReady("b")),
		},
		"a published gateway stays while the leader is away": {
			incumbent: "b", published: true, want: "b", facts: leaderAway(up("a"), notReady("b")),
		},
		"an unpublished gateway moves while the leader is away": {
			incumbent: "b", want: "a", facts: leaderAway(up("a"), notReady("b")),
		},
		"the gateway goes with the last candidate": {
			incumbent: "b", published: true, facts: Facts{LeaderInReach: true},
		},
		"a deleted gateway returns where peers know it": {
			want:  "b",
			facts: Facts{Candidates: []Candidate{up("a"), up("b")}, Published: []v1alpha1.Gateway{{GatewayIP: "b"}}},
		},
	} {
		t.Run(sentence, func(t *testing.T) {
			var current *v1alpha1.ClusterGateway
			if c.incumbent != "" {
				current = &v1alpha1.ClusterGateway{Spec: up(c.incumbent).Spec}
			}
			if c.published {
				current.Status.Conditions = []metav1.Condition{problem.Condition(v1alpha1.ConditionPublished, nil)}
			}
			if got := Choose(current, c.facts); c.want == "" {
				NewWithT(t).Expect(got).To(BeNil())
			} else {
				NewWithT(t).Expect(got).To(HaveField("Spec.NodeName", c.want))
			}
		})
	}
}
