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
	var (
		current  = withdrawal.Offer{Verdict: withdrawal.Use, Current: true}
		behind   = withdrawal.Offer{Verdict: withdrawal.Use}
		retained = withdrawal.Offer{Verdict: withdrawal.Retain}
		awaited  = withdrawal.Offer{Verdict: withdrawal.Retain, Awaited: true}
		dropped  = withdrawal.Offer{Verdict: withdrawal.Drop}
	)
	for sentence, c := range map[string]struct {
		recorded, proposed string
		a, b               withdrawal.Offer
		spec, clusters     string
	}{
		"a first import takes what is proposed":           {"", "a", behind, retained, "new", "a"},
		"a proposal that rests on everyone is taken":      {"a", "a b", current, current, "new", "a b"},
		"one that is behind an export changes no spec":    {"a", "a b", behind, current, "old", "a b"},
		"nor does one that lacks a retained cluster":      {"a b", "b", retained, current, "old", "a b"},
		"a withdrawn cluster goes before the leader acts": {"a b", "a b", dropped, current, "old", "b"},
		"a missing proposal withdraws nobody":             {"a b", "", retained, retained, "old", "a b"},
		"the import goes with its last cluster":           {"a", "a", dropped, retained, "", ""},
		"unless another is on its way in":                 {"a", "a", dropped, awaited, "old", ""},
	} {
		t.Run(sentence, func(t *testing.T) {
			var recorded *Agreement
			var proposed *v1alpha1.ResourceImport
			if c.recorded != "" {
				recorded = &Agreement{Service: v1alpha1.ServiceInfo{Type: "old"}, Clusters: contributors(c.recorded)}
			}
			if c.proposed != "" {
				proposed = &v1alpha1.ResourceImport{Spec: v1alpha1.ResourceImportSpec{
					Service:  &v1alpha1.ServiceInfo{Type: "new"},
					Clusters: contributors(c.proposed),
				}}
			}
			g := NewWithT(t)
			got := Agree(recorded, proposed, withdrawal.Offers{"a": c.a, "b": c.b})
			if c.spec == "" {
				g.Expect(got).To(BeNil())
				return
			}
			g.Expect(got.Service.Type).To(BeEquivalentTo(c.spec))
			g.Expect(got.Clusters).To(ConsistOf(contributors(c.clusters)))
		})
	}
}
