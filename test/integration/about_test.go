package integration

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/membership/about"
	"atoll.dev/atoll/internal/sandbox"
)

func installPropertiesCRD(c *sandbox.Cluster) {
	GinkgoHelper()
	crd := &apiextensionsv1.CustomResourceDefinition{Spec: apiextensionsv1.CustomResourceDefinitionSpec{
		Group: about.GroupVersion.Group,
		Scope: apiextensionsv1.ClusterScoped,
		Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: "ClusterProperty", Plural: "clusterproperties"},
		Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
			Name: about.GroupVersion.Version, Served: true, Storage: true,
			Schema: &apiextensionsv1.CustomResourceValidation{
				OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)},
			},
		}},
	}}
	crd.Annotations = map[string]string{apiextensionsv1.KubeAPIApprovedAnnotation: "unapproved, for a test"}
	in[apiextensionsv1.CustomResourceDefinition](c, "", "clusterproperties.about.k8s.io").create(crd)
}

var _ = Describe("What neighbours look for", func() {
	It("the ClusterProperties say who a member is, while it is one, and another's are left", func() {
		installPropertiesCRD(north)
		id := in[about.ClusterProperty](north, "", about.ClusterID)
		ofSet := in[about.ClusterProperty](north, "", about.ClusterSet)
		Eventually(ofSet.Create).
			WithArguments(ctx, &about.ClusterProperty{Spec: about.ClusterPropertySpec{Value: "another"}}).
			Should(Succeed())
		joinNorth()
		Expect(id.get().Spec.Value).To(Equal("north"))
		Eventually(clusterSet(north).read).
			Should(haveReason(v1alpha1.ConditionPropertiesPublished, v1alpha1.ReasonNameTaken, `"another"`))

		ctl(north, "leave", noWait)
		Eventually(id.read).Should(BeNil())
		Expect(ofSet.get().Spec.Value).To(Equal("another"))
		ofSet.remove()
		joinNorth()
		Expect(ofSet.get().Spec.Value).To(Equal(sandbox.SetName))
	})

	It("a ServiceImport names its derived Service", func() {
		cart := newService()
		cart.serve(east, 1)
		Expect(cart.imported(west).get().Annotations).
			To(HaveKeyWithValue(v1alpha1.AnnotationDerivedService, cart.derived(west).get().Name))
	})

	It("a member that asks for it creates the Namespace of a Service that admits it, and never deletes that", func() {
		cart, guarded := inNewNamespace(east), inNewNamespace(east)
		cart.offer(east, 1)
		guarded.source(east).create(sandbox.Service(guarded.Namespace, guarded.Name))
		toNobody := &mcs.ServiceExport{}
		toNobody.Annotations = map[string]string{exportTo: "local"}
		guarded.export(east).create(toNobody)
		guarded.merged().get()
		namespace := in[corev1.Namespace](west, "", cart.Namespace)
		Consistently(namespace.read).Should(BeNil())

		editSet(west, func(spec *v1alpha1.ClusterSetSpec) { spec.CreateNamespaces = true })
		Eventually(cart.routed(west)).Should(HaveLen(1))
		cart.export(east).remove()
		cart.expectGone(west)
		Consistently(namespace.read).Should(HaveField("DeletionTimestamp", BeNil()))
		Expect(in[corev1.Namespace](west, "", guarded.Namespace).read()).To(BeNil())
	})
})
