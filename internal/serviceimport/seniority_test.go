package serviceimport

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
)

func TestWhichExportIsOldest(t *testing.T) {
	// export states one time, and was stored at another.
	export := func(id string, stated, stored int64, older ...string) *v1alpha1.ResourceExport {
		e := offer(id, stated)
		e.CreationTimestamp, e.Spec.SourceUID, e.Spec.Service.OlderExporters = metav1.Unix(stored, 0), "first", older
		return e
	}
	remade := export("a", 9, 1)
	remade.Spec.SourceUID = "second"

	type exports = []*v1alpha1.ResourceExport
	for sentence, c := range map[string]struct {
		exports      exports
		listed, want string
	}{
		"a newcomer cannot say that it is older":    {exports{export("a", 5, 5), export("b", 0, 6)}, "a", "a b"},
		"nor can one that is listed":                {exports{export("a", 5, 5), export("b", 0, 0)}, "a b", "a b"},
		"nor can one whose old record was empty":    {exports{export("a", 5, 5), export("b", 0, 0)}, "a", "a b"},
		"nor when the import is lost":               {exports{export("a", 5, 5), export("b", 0, 6)}, "", "a b"},
		"a lost export gets its place back":         {exports{export("a", 1, 9), export("b", 2, 2, "a")}, "b", "a b"},
		"also when the import was lost with it":     {exports{export("a", 1, 9), export("b", 2, 2, "a")}, "", "a b"},
		"one that was made again starts at the end": {exports{remade, export("b", 2, 2, "a")}, "a b", "b a"},
		"a member can give away only its own place": {
			exports{export("a", 1, 1), export("b", 2, 2, "c"), export("c", 0, 3)}, "a b", "a c b",
		},
	} {
		t.Run(sentence, func(t *testing.T) {
			existing := &v1alpha1.ResourceImport{}
			for id := range strings.FieldsSeq(c.listed) {
				existing.Spec.Seen = append(existing.Spec.Seen, v1alpha1.Exporter{ClusterID: id, SourceUID: "first"})
			}
			var got []string
			ordered, _ := oldestFirst(c.exports, existing)
			for _, e := range ordered {
				got = append(got, e.Spec.ClusterID)
			}
			NewWithT(t).Expect(got).To(Equal(strings.Fields(c.want)))
		})
	}
}

func TestAnAbsentExportKeepsItsPlaceWithNobodysWord(t *testing.T) {
	a, b := offer("a", 1), offer("b", 0)
	a.Spec.SourceUID, b.Spec.SourceUID = "of-a", "of-b"
	// As an earlier release has stored it.
	existing := &v1alpha1.ResourceImport{Spec: v1alpha1.ResourceImportSpec{
		Clusters: []v1alpha1.Contributor{{ClusterID: "a"}, {ClusterID: "b"}},
	}}
	existing.Spec = Merge([]*v1alpha1.ResourceExport{b}, existing)
	NewWithT(t).Expect(Merge([]*v1alpha1.ResourceExport{a, b}, existing).Clusters).
		To(HaveExactElements(HaveField("ClusterID", "a"), HaveField("ClusterID", "b")))
}
