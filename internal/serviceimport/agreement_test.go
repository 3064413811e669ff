package serviceimport

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export/withdrawal"
)

func TestAgree(t *testing.T) {
	contributors := func(ids string) (all []v1alpha1.Contributor) {
		for id := range strings.FieldsSeq(ids) {
			all = append(all, v1alpha1.Contributor{ClusterID: id})
		}
		return all
	}
	current, behind, held := Offer{Verdict: withdrawal.Use, Current: true}, Offer{Verdict: withdrawal.Use}, Offer{Verdict: withdrawal.Retain}
	dropped, awaited := Offer{Verdict: withdrawal.Drop}, Offer{Verdict: withdrawal.Retain, Awaited: true}
	for sentence, c := range map[string]struct {
		recorded, proposed string
		a, b               Offer
		spec, clusters     string
	}{
		"a first import takes what is proposed":           {"", "a", behind, held, "new", "a"},
		"a proposal that rests on everyone is taken":      {"a", "a b", current, current, "new", "a b"},
		"one that is behind an export changes no spec":    {"a", "a b", behind, current, "old", "a b"},
		"nor does one that lacks a held cluster":          {"a b", "b", held, current, "old", "a b"},
		"a withdrawn cluster goes before the leader acts": {"a b", "a b", dropped, current, "old", "b"},
		"a missing proposal withdraws nobody":             {"a b", "", held, held, "old", "a b"},
		"the import goes with its last cluster":           {"a", "a", dropped, held, "", ""},
		"unless another is on its way in":                 {"a", "a", dropped, awaited, "old", ""},
	} {
		t.Run(sentence, func(t *testing.T) {
			var recorded *Agreement
			var proposed *v1alpha1.ResourceImportSpec
			if c.recorded != "" {
				recorded = &Agreement{Service: v1alpha1.ServiceInfo{Type: "old"}, Clusters: contributors(c.recorded)}
			}
			if c.proposed != "" {
				proposed = &v1alpha1.ResourceImportSpec{Service: &v1alpha1.ServiceInfo{Type: "new"}, Clusters: contributors(c.proposed)}
			}
			if got := Agree(recorded, proposed, map[string]Offer{"a": c.a, "b": c.b}); c.spec == "" {
				NewWithT(t).Expect(got).To(BeNil())
			} else {
				NewWithT(t).Expect(got).To(And(HaveField("Service.Type", BeEquivalentTo(c.spec)), HaveField("Clusters", ConsistOf(contributors(c.clusters)))))
			}
		})
	}
}
