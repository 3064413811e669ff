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

func TestRoute(t *testing.T) {
	type marks = map[string]string
	for sentence, c := range map[string]struct {
		marks                   marks
		prefer, ready, unproven string
		routed, named           string
	}{
		"all get traffic":                          {nil, "", "abc", "", "abc", "abc"},
		"an unreachable cluster is withheld":       {marks{"b": "unreachable"}, "", "abc", "", "ac", "ac"},
		"except as the last resort":                {marks{"b": "unreachable"}, "", "b", "", "b", "abc"},
		"so is one whose tunnel is down":           {marks{"b": "cut"}, "b,*", "abc", "", "ac", "ac"},
		"an excluded one always is":                {marks{"b": "excluded"}, "", "b", "", "", "ac"},
		"a drained one keeps its names":            {marks{"a": "drained"}, "", "abc", "", "bc", "abc"},
		"and comes before an unreachable one":      {marks{"b": "drained", "c": "unreachable"}, "", "bc", "", "b", "ab"},
		"the first ready entry gets it all":        {nil, "local,b,*", "bc", "", "b", "abc"},
		"a star is everyone else":                  {nil, "local,*", "bc", "", "bc", "abc"},
		"without one it never spills":              {nil, "local,b", "c", "", "", "abc"},
		"draining outweighs preference":            {marks{"a": "drained"}, "local,*", "abc", "", "bc", "abc"},
		"old news takes no traffic away":           {nil, "b,*", "bc", "b", "bc", "abc"},
		"nor does it withhold the one that served": {marks{"c": "unreachable"}, "", "bc", "b", "bc", "abc"},
	} {
		t.Run(sentence, func(t *testing.T) {
			var all []Slice
			for _, id := range []string{"a", "b", "c"} {
				all = append(all, Slice{ClusterID: id, Ready: strings.Contains(c.ready, id), Unproven: id == c.unproven, Cut: c.marks[id] == "cut", Was: Access{Named: true, Routed: true}})
			}
			preference, _ := ParsePreference(c.prefer)
			var routed, named string
			for i, access := range Route(member(c.marks), preference, all) {
				if access.Routed && all[i].Ready {
					routed += all[i].ClusterID
				}
				if access.Named {
					named += all[i].ClusterID
				}
			}
			NewWithT(t).Expect([]string{routed, named}).To(Equal([]string{c.routed, c.named}))
		})
	}
}

func TestAClusterSetIPHasAReadyEndpointWheneverOneIsAllowed(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(5, 5))
	for range 1000 {
		marks, all := map[string]string{}, []Slice{}
		for _, id := range []string{"a", "b", "c"} {
			marks[id] = []string{"", "drained", "unreachable", "excluded"}[random.IntN(4)]
			all = append(all, Slice{ClusterID: id, Ready: random.IntN(2) == 0, Unproven: random.IntN(3) == 0})
		}
		preference := Preference{"local", "c", "*"}
		random.Shuffle(3, func(i, j int) { preference[i], preference[j] = preference[j], preference[i] })
		set, served := member(marks), false
		for i, access := range Route(set, preference, all) {
			served = served || access.Routed && all[i].Ready
		}
		g.Expect(served).To(Equal(slices.ContainsFunc(all, func(s Slice) bool { return s.Ready && !slices.Contains(set.Spec.ExcludedClusters, s.ClusterID) })))
	}
}

func TestASliceYieldsOnlyToOneThatSharesAPort(t *testing.T) {
	slice := func(id string, ready bool, ports ...string) Slice {
		s := Slice{ClusterID: id, Ready: ready}
		for _, port := range ports {
			s.Ports = append(s.Ports, discoveryv1.EndpointPort{Name: &port})
		}
		return s
	}
	var routed []bool
	for _, access := range Route(member(nil), Preference{"local", "*"}, []Slice{
		slice("a", true, "peer"), slice("a", false, "client"), slice("b", true, "peer"), slice("b", true, "client"), slice("c", true, "peer", "extra"),
	}) {
		routed = append(routed, access.Routed)
	}
	NewWithT(t).Expect(routed).To(Equal([]bool{true, true, false, true, false}))
}

func TestAPreferenceIsReadAsPeopleTypeIt(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Annotated(map[string]string{"k": " Local , B,*,\n"}, "k", member(nil))).To(Equal(Preference{"local", "b", "*"}))
	for text, cause := range map[string]string{"lcoal,*": `no member "lcoal"`, "local b": "neither a cluster ID", "b,b": "b twice", " ": "it is empty"} {
		preference, mistyped := Annotated(map[string]string{"k": text}, "k", member(nil))
		g.Expect(preference).To(BeNil())
		g.Expect(mistyped).To(MatchError(ContainSubstring(cause)))
	}
}
