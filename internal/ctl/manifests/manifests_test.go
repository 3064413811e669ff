package manifests

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	mcscrd "sigs.k8s.io/mcs-api/config/crd"
)

func TestNoMCSCRDIsDowngraded(t *testing.T) {
	g := NewWithT(t)
	crd := func(release, revision, served string) *apiextensionsv1.CustomResourceDefinition {
		c := &apiextensionsv1.CustomResourceDefinition{}
		c.Labels = map[string]string{
			mcscrd.ReleaseVersionLabel:                         release,
			mcscrd.CustomResourceDefinitionSchemaRevisionLabel: revision,
		}
		c.Spec.Versions = []apiextensionsv1.CustomResourceDefinitionVersion{{Name: served, Served: true}}
		return c
	}
	ours := crd("v0.5.2", "1", "v1beta1")
	g.Expect(Supersedes(ours, crd("v0.4.0", "7", "v1beta1"))).To(BeTrue())
	g.Expect(Supersedes(ours, crd("v0.5.2", "0", "v1beta1"))).To(BeTrue())
	g.Expect(Supersedes(ours, crd("", "", "v1alpha1"))).To(BeTrue())
	g.Expect(Supersedes(ours, crd("v0.5.2", "2", "v1beta1"))).To(BeFalse())
	g.Expect(Supersedes(ours, crd("v0.10.0", "0", "v1beta1"))).To(BeFalse())
	g.Expect(Supersedes(ours, crd("", "", "v1beta1"))).To(BeFalse())
}

func TestAnotherNamespaceLeavesNoTraceOfTheDefault(t *testing.T) {
	g := NewWithT(t)
	objects, err := For(Options{Role: Member, Namespace: "elsewhere", Image: "atoll"})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(json.Marshal(objects)).To(And(ContainSubstring("elsewhere"), Not(ContainSubstring(Member.Namespace()))))
}
