// Package global decides what makes a Service's own name reach the whole set. It imports no client.
//
// It routes nothing itself, and mirrors what the importer has attached to the derived Service:
//
//   - Each of those slices that is not this cluster's gets a copy, under the Service's own port names.
//   - The slices that Atoll writes for the Service give up each port on which routing leaves this cluster out.
//
// A copy is never exported, and a slice that has given up a port is exported with it. So no call goes in a circle.
package global

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/serviceimport"
)

// The values of the annotation.
const (
	On  = "true"
	Off = "false"
	// External is On for a Service that the outside can call too.
	External = "external"
)

// valueOn returns an object's annotation, which is Off if it is absent.
func valueOn(obj metav1.Object) (value string, mistyped *problem.Problem) {
	text, ok := obj.GetAnnotations()[v1alpha1.AnnotationGlobal]
	if !ok {
		return Off, nil
	}
	value = strings.ToLower(strings.TrimSpace(text))
	if slices.Contains([]string{On, Off, External}, value) {
		return value, nil
	}
	return "", invalid("%s=%.64q changes nothing: use true, external or false", v1alpha1.AnnotationGlobal, text)
}

func invalid(format string, args ...any) *problem.Problem {
	return problem.New(v1alpha1.ReasonInvalidAnnotation, format, args...)
}

// Exposed reports whether the outside can call a Service.
func Exposed(service *corev1.Service) bool {
	return service.Spec.Type == corev1.ServiceTypeNodePort || service.Spec.Type == corev1.ServiceTypeLoadBalancer ||
		len(service.Spec.ExternalIPs) > 0
}

// Reaches reports whether a Service is to reach the whole set, and what is wrong with its annotation.
// With a typo it stays as it was, unless that could let the outside in.
func Reaches(service *corev1.Service, was bool) (bool, *problem.Problem) {
	switch value, mistyped := valueOn(service); {
	case Exposed(service) && value == On:
		return false, invalid("%s=true is ignored, since this Service would let the outside reach peers' Pods: "+
			"if that is meant, use the value external", v1alpha1.AnnotationGlobal)
	case mistyped != nil:
		return was && !Exposed(service), mistyped
	case value == Off:
		return export.MadeForImport(service) && !Exposed(service), nil
	case service.Spec.Type == corev1.ServiceTypeExternalName:
		return false, invalid("%s is ignored, since an ExternalName Service has no endpoints",
			v1alpha1.AnnotationGlobal)
	}
	return true, nil
}

// NeedsService reports whether Atoll is to keep a Service under an import's own name, and what is in the way.
// Both may be nil.
func NeedsService(imported *mcs.ServiceImport, existing *corev1.Service) (bool, *problem.Problem) {
	if imported == nil || !serviceimport.Marked(imported) {
		return false, nil
	}
	isOurs := existing != nil && export.MadeForImport(existing)
	switch value, mistyped := valueOn(imported); {
	case mistyped != nil:
		return isOurs, mistyped
	case value == Off:
		return false, nil
	case existing == nil || isOurs:
		return true, nil
	case metav1.HasAnnotation(existing.ObjectMeta, v1alpha1.AnnotationGlobal):
		return false, nil
	}
	return false, problem.New(v1alpha1.ReasonNameTaken,
		"%s on the ServiceImport does nothing, since there is a Service of its name: annotate that instead",
		v1alpha1.AnnotationGlobal)
}

// ServiceFor returns the Service that Atoll keeps under an import's own name, given the present one or nil.
// It is nil if the present one must go first.
func ServiceFor(agreement *serviceimport.Agreement, current *corev1.Service) *corev1.Service {
	if current != nil && !agreement.Fits(current) {
		return nil
	}
	service := agreement.DerivedService(current, mcs.ServiceImportSpec{})
	delete(service.Annotations, v1alpha1.AnnotationAgreement) // The importer would take it for its own.
	return service
}
