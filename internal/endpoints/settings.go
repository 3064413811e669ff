package endpoints

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/problem"
)

// Unsuited returns a Problem if a Service that has one of the annotations for endpoints cannot take any.
func Unsuited(service *corev1.Service, annotation string) error {
	if len(service.Spec.Selector) == 0 && service.Spec.Type != corev1.ServiceTypeExternalName {
		return nil
	}
	return problem.New(v1alpha1.ReasonInvalidAnnotation,
		"%s is for a Service with no selector and no external name: remove the one or the other. "+
			"Until then no endpoint is added", annotation)
}

// BadSetting returns the first Problem that keeps Atoll from adding endpoints to a Service, or nil.
func BadSetting(service *corev1.Service) (err error) {
	if metav1.HasAnnotation(service.ObjectMeta, v1alpha1.AnnotationPodSelector) {
		_, mistyped := PodSelector(service)
		err = cmp.Or(Unsuited(service, v1alpha1.AnnotationPodSelector), mistyped)
	}
	if metav1.HasAnnotation(service.ObjectMeta, v1alpha1.AnnotationLeasedEndpoints) && leasedValue(service) != "false" {
		_, mistyped := FromRecords(service, nil)
		err = cmp.Or(err, Unsuited(service, v1alpha1.AnnotationLeasedEndpoints), mistyped)
	}
	return err
}
