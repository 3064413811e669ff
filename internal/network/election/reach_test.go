package election

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/names"
)

var east, north, worker = PeerTarget("east"), PeerTarget("north"), NodeTarget("worker")

func reaching(c Candidate, r Reach) Candidate {
	text, _ := json.Marshal(r)
	c.Agent.Reach, c.Agent.PublicKey = string(text), c.Spec.NodeName
	return c
}

func TestTheGatewayGoesToTheCandidateThatReachesMore(t *testing.T) {
	for sentence, c := range map[string]struct {
		gateway, standby Reach
		moves            bool
	}{
		"a peer that only the standby reaches": {Reach{east: Lost}, Reach{}, true},
		"a Node that only the standby reaches": {
			Reach{worker: Lost, NodeTarget("b"): Lost}, Reach{NodeTarget("a"): Lost}, true,
		},
		"beside a peer that is dead":                      {Reach{east: Lost, north: Lost}, Reach{north: Lost}, true},
		"though the standby has missed some other probe":  {Reach{east: Lost}, Reach{worker: Shaky}, true},
		"not for a dead peer":                             {Reach{east: Lost}, Reach{east: Lost}, false},
		"nor while the standby has yet to give it up":     {Reach{east: Lost}, Reach{east: Shaky}, false},
		"nor for a standby that has just begun":           {Reach{east: Lost}, Reach{east: Unknown}, false},
		"nor for one that does not probe":                 {Reach{east: Lost}, nil, false},
		"nor for one that would lose another peer":        {Reach{east: Lost}, Reach{north: Lost}, false},
		"nor for one that does not know another peer yet": {Reach{east: Lost}, Reach{north: Unknown}, false},
		"nor for a missed probe":                          {Reach{east: Shaky}, Reach{}, false},
		"nor because the two do not reach each other":     {Reach{NodeTarget("b"): Lost}, Reach{}, false},
	} {
		t.Run(sentence, func(t *testing.T) {
			facts := among(reaching(up("a"), c.gateway), reaching(up("b"), c.standby))
			chosen := Choose(&v1alpha1.ClusterGateway{Spec: up("a").Spec}, facts)
			g := NewWithT(t)
			g.Expect(chosen.Spec.NodeName).To(Equal(map[bool]string{false: "a", true: "b"}[c.moves]))
			g.Expect(Choose(chosen.DeepCopy(), facts)).To(Equal(chosen), "it moves once")
		})
	}
}

func TestADrainedGatewayDoesNotHandOverToOneThatMayBeCutOff(t *testing.T) {
	for _, standby := range []Reach{{east: Lost}, {east: Unknown}, nil} {
		facts := among(reaching(cordoned("a"), Reach{east: Shaky, worker: Shaky}), reaching(up("b"), standby))
		NewWithT(t).Expect(Choose(&v1alpha1.ClusterGateway{Spec: up("a").Spec}, facts).Spec.NodeName).To(Equal("a"))
	}
}

func TestAnOldReportExceedsNothing(t *testing.T) {
	dying := reaching(withAgent("b", AgentState{Missed: 2}), Reach{})
	facts := among(reaching(up("a"), Reach{worker: Lost}), dying)
	NewWithT(t).Expect(Choose(&v1alpha1.ClusterGateway{Spec: up("a").Spec}, facts).Spec.NodeName).To(Equal("a"))
}

func TestOnlyAFewCandidatesAreStandbys(t *testing.T) {
	all := []Candidate{notReady("0"), mistyped("1"), reaching(cordoned("2"), nil)}
	for n := 3; n < 100; n++ {
		all = append(all, reaching(up(fmt.Sprint(n)), nil))
	}
	NewWithT(t).Expect(Choose(nil, among(all...)).Spec.Standbys).
		To(HaveExactElements(HaveField("NodeName", "4"), HaveField("NodeName", "5"), HaveField("NodeName", "6")))
}

func readyNode(name string, addresses ...corev1.NodeAddress) corev1.Node {
	return corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1alpha1.GatewayCandidate: "true"}},
		Status: corev1.NodeStatus{
			Addresses:  addresses,
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
}

func TestACandidateWithTheWantedKindOfAddressGoesFirst(t *testing.T) {
	g := NewWithT(t)
	internal := corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: "10.0.0.1"}
	external := corev1.NodeAddress{Type: corev1.NodeExternalIP, Address: "192.0.2.1"}
	nodes := []corev1.Node{readyNode("a", internal), readyNode("b", internal, external)}
	choose := func(current *v1alpha1.ClusterGateway) *v1alpha1.ClusterGateway {
		return Choose(current, among(Candidates(nodes, v1alpha1.PrecedenceExternal)...))
	}

	gateway := choose(nil)
	g.Expect(gateway.Spec.GatewayIP).To(Equal(external.Address))
	nodes[1].Status.Conditions[0].Status = corev1.ConditionFalse
	g.Expect(choose(gateway).Spec.GatewayIP).To(Equal(internal.Address), "it is better than none")
	nodes[1].Status.Conditions[0].Status = corev1.ConditionTrue
	g.Expect(choose(gateway).Spec.GatewayIP).To(Equal(external.Address))
}

// probesOf has the gateway a, the Nodes b, c and d, and some of their reports.
func probesOf(reports ...AgentReport) NodeProbes {
	p := NodeProbes{Gateway: &v1alpha1.ClusterGateway{Spec: up("a").Spec}, Leases: map[string]*coordinationv1.Lease{}}
	for _, name := range []string{"a", "b", "c", "d"} {
		p.Nodes = append(p.Nodes, readyNode(name))
		p.Leases[names.AgentLease(name)] = &coordinationv1.Lease{}
	}
	for _, r := range reports {
		r.Write(p.Leases[names.AgentLease(r.Node)], time.Now())
	}
	return p
}

func ofGateway(r Reach) AgentReport { return AgentReport{Node: "a", Candidate: true, Reach: r} }

func TestANodeStaysUnreachedUntilItAnswers(t *testing.T) {
	g := NewWithT(t)
	after := func(r Reach) []string {
		p := probesOf(ofGateway(r))
		p.Gateway.Status.UnreachedNodes = []string{"a", "b"}
		return p.Unreached()
	}
	b, c := NodeTarget("b"), NodeTarget("c")
	g.Expect(after(Reach{b: Lost, c: Lost})).To(Equal([]string{"b", "c"}))
	g.Expect(after(Reach{b: Unknown, c: Unknown})).To(Equal([]string{"b"}), "the gateway's agent has restarted")
	g.Expect(after(nil)).To(Equal([]string{"b"}), "the gateway has just been elected")
	g.Expect(after(Reach{b: Shaky})).To(BeEmpty())
}

func TestTheGatewayIsGoneWhenMostNodesHaveLostItUnnoticed(t *testing.T) {
	g := NewWithT(t)
	lost := func(node string) AgentReport { return AgentReport{Node: node, LostGateway: "a"} }
	g.Expect(probesOf(lost("b"), lost("c")).GatewayReachable()).To(MatchError(ContainSubstring("Node a")))
	g.Expect(probesOf(lost("b")).GatewayReachable()).To(Succeed(), "one Node speaks only for itself")
	noticed := ofGateway(Reach{NodeTarget("b"): Lost, NodeTarget("c"): Lost})
	g.Expect(probesOf(noticed, lost("b"), lost("c")).GatewayReachable()).To(Succeed(), "the fault is with those Nodes")
	g.Expect(probesOf(noticed).NodesReached()).To(MatchError(ContainSubstring("Node b, c,")))
}

func TestTheGatewayIsGoneWhenItsTunnelHasEndedAndDoesNotReturn(t *testing.T) {
	g, p := NewWithT(t), probesOf(AgentReport{Node: "a", Candidate: true, Resigned: true, LostGateway: "a"})
	p.Now = time.Now()
	g.Expect(p.GatewayReachable()).To(Succeed())
	p.Now = p.Now.Add(returnWithin + time.Second)
	g.Expect(p.GatewayReachable()).To(MatchError(ContainSubstring("has stopped")))
}

func TestANodeWithoutAnAgentIsNamed(t *testing.T) {
	p := probesOf(ofGateway(Reach{NodeTarget("b"): Lost}))
	delete(p.Leases, names.AgentLease("b"))
	NewWithT(t).Expect(p.NodesReached()).To(MatchError(ContainSubstring("Node b,")))
}
