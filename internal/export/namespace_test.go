package export

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
)

func TestANamespaceOpensNoServiceToMoreThanItsOwnerMeant(t *testing.T) {
	const on, to, typo = v1alpha1.AnnotationExport, v1alpha1.AnnotationExportTo, "atoll.dev/export-too"
	type annotations = map[string]string
	inherited := func(rule string) annotations {
		return annotations{to: rule, v1alpha1.AnnotationInherited: to + "=" + rule}
	}
	plain, external := &corev1.Service{}, &corev1.Service{}
	external.Spec.Type = corev1.ServiceTypeExternalName
	for name, c := range map[string]struct {
		namespace, before, after annotations
		service                  *corev1.Service
	}{
		"a rule narrows despite an unknown key": {
			annotations{on: "true", to: "local", typo: ""}, inherited("west"), inherited("local"), plain},
		"a rule that is renamed holds": {
			annotations{on: "true", typo: "west"}, inherited("west"), inherited("west"), plain},
		"a rule that is taken away goes": {
			annotations{on: "true"}, inherited("west"), annotations{}, plain},
		"an own rule outlasts the Namespace's export": {
			annotations{on: "false"}, annotations{to: "local"}, annotations{to: "local"}, plain},
		"an own rule outlasts a change of type": {
			annotations{on: "true"}, annotations{to: "local"}, annotations{to: "local"}, external},
		"a mistyped own rule outlasts the Service": {
			annotations{on: "true", to: "west"}, annotations{typo: "local"}, annotations{typo: "local"}, nil},
		"an export with nothing of a user's goes with the Service": {
			annotations{on: "true", to: "west"}, inherited("west"), nil, nil},
	} {
		current := &mcs.ServiceExport{ObjectMeta: metav1.ObjectMeta{
			Labels: annotations{v1alpha1.LabelManagedBy: v1alpha1.ManagedByNamespace}, Annotations: c.before,
		}}
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Annotations: c.namespace}}
		if wanted := ForNamespace(namespace, c.service, current); c.after == nil {
			NewWithT(t).Expect(wanted).To(BeNil(), name)
		} else {
			NewWithT(t).Expect(wanted).To(HaveField("Annotations", c.after), name)
		}
	}
}
