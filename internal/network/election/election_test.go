package election

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/problem"
)

func TestChoose(t *testing.T) {
	up := func(name string) Candidate {
		return Candidate{Spec: v1alpha1.ClusterGatewaySpec{NodeName: name, Gateway: v1alpha1.Gateway{GatewayIP: name}}, Ready: true}
	}
	down := func(name string) Candidate { return Candidate{Spec: up(name).Spec} }
	mistyped := func(name string) Candidate {
		return Candidate{Spec: up(name).Spec, Ready: true, Problem: &problem.Problem{}}
	}
	cordoned := func(name string) Candidate { return Candidate{Spec: up(name).Spec, Ready: true, Cordoned: true} }
	says := func(name string, word AgentState) Candidate {
		return Candidate{Spec: up(name).Spec, Ready: true, Agent: word}
	}
	among := func(candidates ...Candidate) Facts { return Facts{Candidates: candidates, LeaderInReach: true} }
	for sentence, c := range map[string]struct {
		incumbent, want string
		published       bool
		facts           Facts
	}{
		"the first ready candidate is elected":        {want: "b", facts: Facts{Candidates: []Candidate{down("a"), up("b"), up("c")}}},
		"nobody is elected while none is ready":       {facts: Facts{Candidates: []Candidate{down("a"), mistyped("b")}}},
		"a healthy incumbent stays":                   {incumbent: "b", want: "b", facts: Facts{Candidates: []Candidate{up("a"), up("b")}}},
		"an incumbent with a typo stays":              {incumbent: "b", want: "b", facts: Facts{Candidates: []Candidate{up("a"), mistyped("b")}}},
		"a failed incumbent stays for want of others": {incumbent: "b", want: "b", facts: Facts{Candidates: []Candidate{down("a"), down("b")}}},
		"a silent agent is replaced":                  {incumbent: "b", want: "a", facts: among(up("a"), says("b", AgentState{Silent: true}))},
		"a late one is not":                           {incumbent: "b", want: "b", facts: among(up("a"), says("b", AgentState{Missed: 4}))},
		"one that resigns is":                         {incumbent: "b", want: "a", facts: among(up("a"), says("b", AgentState{Resigned: true}))},
		"the challenger that was heard last wins":     {incumbent: "b", want: "c", facts: among(says("a", AgentState{Missed: 4}), down("b"), up("c"))},
		"a cordoned incumbent hands over":             {incumbent: "b", want: "a", facts: among(up("a"), cordoned("b"))},
		"but not to one that is cordoned too":         {incumbent: "b", want: "b", facts: among(cordoned("a"), cordoned("b"))},
		"a cordoned Node is better than none":         {incumbent: "b", want: "a", facts: among(cordoned("a"), down("b"))},
		"a failed incumbent is replaced": {
			incumbent: "b", published: true, want: "a", facts: Facts{Candidates: []Candidate{up("a"), down("b")}, LeaderInReach: true},
		},
		"a published gateway stays while the leader is away": {incumbent: "b", published: true, want: "b", facts: Facts{Candidates: []Candidate{up("a"), down("b")}}},
		"an unpublished one need not":                        {incumbent: "b", want: "a", facts: Facts{Candidates: []Candidate{up("a"), down("b")}}},
		"the gateway goes with the last candidate":           {incumbent: "b", published: true, facts: Facts{LeaderInReach: true}},
		"a deleted gateway returns where peers know it": {
			want: "b", facts: Facts{Candidates: []Candidate{up("a"), up("b")}, Published: []v1alpha1.Gateway{{GatewayIP: "b"}}},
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

func TestConsider(t *testing.T) {
	for sentence, c := range map[string]struct {
		mark, override string
		precedence     v1alpha1.GatewayIPPrecedence
		want           v1alpha1.Gateway
		complaint      string
	}{
		"the internal address is the default": {mark: " True ", want: v1alpha1.Gateway{GatewayIP: "10.0.0.1"}},
		"the external one can be preferred":   {mark: "true", precedence: v1alpha1.PrecedenceExternal, want: v1alpha1.Gateway{GatewayIP: "2001:db8::1"}},
		"an override may have a port":         {mark: "true", override: "192.0.2.1:4500", want: v1alpha1.Gateway{GatewayIP: "192.0.2.1", Port: 4500}},
		"a mark must be true or false":        {mark: "yes", complaint: "set it to true or false"},
		"a host name is no address":           {mark: "true", override: "gw.example.com", complaint: "is not an IP address"},
		"port 0 is no port":                   {mark: "true", override: "192.0.2.1:0", complaint: "is not an IP address"},
		"loopback is of no use to peers":      {mark: "true", override: "127.0.0.1", complaint: "another cluster could reach"},
	} {
		t.Run(sentence, func(t *testing.T) {
			g := NewWithT(t)
			node := &corev1.Node{Status: corev1.NodeStatus{Addresses: []corev1.NodeAddress{
				{Type: corev1.NodeExternalIP, Address: "2001:db8::1"}, {Type: corev1.NodeInternalIP, Address: "10.0.0.1"},
			}}}
			node.Annotations = map[string]string{v1alpha1.GatewayCandidate: c.mark}
			if c.override != "" {
				node.Annotations[v1alpha1.AnnotationGatewayIP] = c.override
			}
			candidate, ok := Consider(node, c.precedence)
			g.Expect(ok).To(BeTrue())
			g.Expect(candidate.Spec.Gateway).To(Equal(c.want))
			if c.complaint != "" {
				g.Expect(candidate.Problem).To(MatchError(ContainSubstring(c.complaint)))
			}
		})
	}
}
