package routing

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	discoveryv1 "k8s.io/api/discovery/v1"

	"atoll.dev/atoll/apis/v1alpha1"
)

// member returns the ClusterSet of a, whose peers b and c have the given marks.
func member(marks map[string]string) *v1alpha1.ClusterSet {
	set := &v1alpha1.ClusterSet{Spec: v1alpha1.ClusterSetSpec{ClusterID: "a"}}
	set.Status.Drained = marks["a"] == "drained"
	for _, id := range []string{"b", "c"} {
		peer := v1alpha1.Peer{ClusterID: id, State: v1alpha1.MemberReady, Drained: marks[id] == "drained"}
		switch marks[id] {
		case "unreachable":
			peer.State = v1alpha1.MemberUnreachable
		case "excluded":
			set.Spec.ExcludedClusters = append(set.Spec.ExcludedClusters, id)
		}
		set.Status.Peers = append(set.Status.Peers, peer)
	}
	return set
}

type marks = map[string]string

// slicesOf returns one slice for each of a, b and c, all of which have had traffic.
func slicesOf(m marks, ready, unconfirmed string) (all []Slice) {
	for _, id := range []string{"a", "b", "c"} {
		s := Slice{
			ClusterID:   id,
			Ready:       strings.Contains(ready, id),
			Unconfirmed: id == unconfirmed,
			Was:         Access{Named: true, Routed: true},
		}
		if m[id] == "tunnel down" {
			s.NoPath = TunnelDown
		}
		all = append(all, s)
	}
	return all
}

func TestRoute(t *testing.T) {
	for _, c := range []struct {
		sentence                   string
		marks                      marks
		prefer, ready, unconfirmed string
		routed, named              string
		// reasons are those of the ready slices.
		reasons map[string]Reason
	}{{
		sentence: "all get traffic",
		ready:    "abc", routed: "abc", named: "abc",
	}, {
		sentence: "an unreachable cluster is withheld",
		marks:    marks{"b": "unreachable"}, ready: "abc", routed: "ac", named: "ac",
		reasons: map[string]Reason{"b": Unreachable},
	}, {
		sentence: "except as the last resort",
		marks:    marks{"b": "unreachable"}, ready: "b", routed: "b", named: "abc",
		reasons: map[string]Reason{"b": Unreachable},
	}, {
		sentence: "so is one whose tunnel is down",
		marks:    marks{"b": "tunnel down"}, prefer: "b,*", ready: "abc", routed: "ac", named: "ac",
		reasons: map[string]Reason{"b": TunnelDown},
	}, {
		sentence: "and that is no last resort",
		marks:    marks{"b": "tunnel down"}, ready: "b", routed: "", named: "ac",
		reasons: map[string]Reason{"b": TunnelDown},
	}, {
		sentence: "an excluded one always is",
		marks:    marks{"b": "excluded"}, ready: "b", routed: "", named: "ac",
		reasons: map[string]Reason{"b": Excluded},
	}, {
		sentence: "a drained one keeps its names",
		marks:    marks{"a": "drained"}, ready: "abc", routed: "bc", named: "abc",
		reasons: map[string]Reason{"a": Drained},
	}, {
		sentence: "and comes before an unreachable one",
		marks:    marks{"b": "drained", "c": "unreachable"}, ready: "bc", routed: "b", named: "ab",
		reasons: map[string]Reason{"b": Drained, "c": Unreachable},
	}, {
		sentence: "the first ready entry gets it all",
		prefer:   "local,b,*", ready: "bc", routed: "b", named: "abc",
		reasons: map[string]Reason{"c": NotPreferred},
	}, {
		sentence: "a star is everyone else",
		prefer:   "local,*", ready: "bc", routed: "bc", named: "abc",
	}, {
		sentence: "without one it never spills",
		prefer:   "local,b", ready: "c", routed: "", named: "abc",
		reasons: map[string]Reason{"c": NotPreferred},
	}, {
		sentence: "draining outweighs preference",
		marks:    marks{"a": "drained"}, prefer: "local,*", ready: "abc", routed: "bc", named: "abc",
		reasons: map[string]Reason{"a": Drained},
	}, {
		sentence: "an unconfirmed slice takes no traffic away",
		prefer:   "b,*", ready: "bc", unconfirmed: "b", routed: "bc", named: "abc",
		reasons: map[string]Reason{"c": AwaitingConfirmation},
	}, {
		sentence: "nor does it withhold the one that served",
		marks:    marks{"c": "unreachable"}, ready: "bc", unconfirmed: "b", routed: "bc", named: "abc",
		reasons: map[string]Reason{"c": AwaitingConfirmation},
	}} {
		t.Run(c.sentence, func(t *testing.T) {
			g := NewWithT(t)
			all := slicesOf(c.marks, c.ready, c.unconfirmed)
			preference, _ := ParsePreference(c.prefer)
			var routed, named string
			for i, access := range Route(member(c.marks), Service{Preference: preference}, all) {
				id := all[i].ClusterID
				if access.Routed && all[i].Ready {
					routed += id
				}
				if access.Named {
					named += id
				}
				if all[i].Ready {
					g.Expect(access.Reason).To(Equal(c.reasons[id]), id)
				}
			}
			g.Expect(routed).To(Equal(c.routed))
			g.Expect(named).To(Equal(c.named))
		})
	}
}

func TestAHeadlessServiceIgnoresThePreference(t *testing.T) {
	access := Route(member(nil), Service{Preference: Preference{"b"}, Headless: true}, slicesOf(nil, "abc", ""))
	NewWithT(t).Expect(access).To(HaveEach(Access{Named: true, Routed: true}))
}

func TestNoSliceAttachesToSomeoneElsesService(t *testing.T) {
	access := Route(member(nil), Service{NameTaken: true}, slicesOf(nil, "abc", ""))
	NewWithT(t).Expect(access).To(HaveEach(Access{Named: true, Reason: NameTaken}))
}

func TestAClusterSetIPHasAReadyEndpointWheneverOneIsAllowed(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(5, 5))
	for range 1000 {
		m, all := marks{}, []Slice{}
		for _, id := range []string{"a", "b", "c"} {
			m[id] = []string{"", "drained", "unreachable", "excluded"}[random.IntN(4)]
			all = append(all, Slice{ClusterID: id, Ready: random.IntN(2) == 0, Unconfirmed: random.IntN(3) == 0})
		}
		preference := Preference{"local", "c", "*"}
		random.Shuffle(3, func(i, j int) { preference[i], preference[j] = preference[j], preference[i] })
		set, served := member(m), false
		for i, access := range Route(set, Service{Preference: preference}, all) {
			served = served || access.Routed && all[i].Ready
			g.Expect(access.Routed || access.Reason != "").To(BeTrue(), "a slice without traffic says why")
		}
		allowed := func(s Slice) bool { return s.Ready && !slices.Contains(set.Spec.ExcludedClusters, s.ClusterID) }
		g.Expect(served).To(Equal(slices.ContainsFunc(all, allowed)))
	}
}

func TestEachPortGoesToTheBestClustersThatServeIt(t *testing.T) {
	slice := func(id string, ready bool, ports ...string) Slice {
		s := Slice{ClusterID: id, Ready: ready}
		for _, port := range ports {
			s.Ports = append(s.Ports, discoveryv1.EndpointPort{Name: &port})
		}
		return s
	}
	access := Route(member(nil), Service{Preference: Preference{"local", "*"}}, []Slice{
		slice("a", true, "peer"),
		slice("a", false, "client"),
		slice("b", true, "peer"),
		slice("b", true, "client"),
		slice("c", true, "peer", "extra"),
	})
	all, none := Access{Named: true, Routed: true}, Access{Named: true, Reason: NotPreferred}
	onlyExtra := Access{Named: true, Routed: true, YieldedPorts: []string{"peer"}, Reason: NotPreferred}
	NewWithT(t).Expect(access).To(Equal([]Access{all, all, none, all, onlyExtra}))
}

func TestANodeLocalServiceKeepsItsLocalEndpoints(t *testing.T) {
	g, m := NewWithT(t), marks{"a": "drained"}
	for _, preference := range []Preference{nil, {"b"}, {"b", "local"}} {
		access := Route(member(m), Service{Preference: preference, NodeLocal: true}, slicesOf(m, "abc", ""))
		g.Expect(access[0].Routed).To(BeTrue())
	}
}
