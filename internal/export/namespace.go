package export

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/keys"
	"atoll.dev/atoll/internal/problem"
)

// This file decides on the ServiceExports that Atoll keeps for a Namespace which is exported as a whole.

// PassedOver reports whether a Service is left out where many are exported at once.
func PassedOver(service *corev1.Service) bool {
	isAPIServer := service.Namespace == metav1.NamespaceDefault && service.Name == "kubernetes"
	return isAPIServer || checkType(service) != nil
}

// Whole reports whether a Namespace is exported as a whole, or why that is not clear.
func Whole(namespace *corev1.Namespace) (bool, *problem.Problem) {
	text, annotated := namespace.Annotations[v1alpha1.AnnotationExport]
	value := strings.ToLower(strings.TrimSpace(text))
	switch {
	case value == "false":
		return false, nil
	case annotated && value != "true":
		return false, problem.New(v1alpha1.ReasonInvalidAnnotation,
			"%s=%.64q changes nothing: use true or false", v1alpha1.AnnotationExport, text)
	}
	return annotated, keys.Doubtful(keys.Namespace, namespace)
}

// OptsOut reports whether a Service is to be left out of its Namespace's export, or why that is not clear.
func OptsOut(service *corev1.Service) (bool, *problem.Problem) {
	text, annotated := service.Annotations[v1alpha1.AnnotationExport]
	switch {
	case !annotated:
		return false, keys.Doubtful(keys.Service, service)
	case strings.EqualFold(strings.TrimSpace(text), "false"):
		return true, nil
	}
	return false, problem.New(v1alpha1.ReasonInvalidAnnotation,
		"%s=%.64q changes nothing, since a Service takes only false: to export it, create a ServiceExport",
		v1alpha1.AnnotationExport, text)
}

// ForNamespace returns the ServiceExport that Atoll keeps for a Service, or nil. service and current may be nil.
// While a mistake leaves the user's wish unclear, nothing is newly exported and nothing is withdrawn.
func ForNamespace(namespace *corev1.Namespace, service *corev1.Service, current *mcs.ServiceExport) *mcs.ServiceExport {
	whole, unclear := Whole(namespace)
	switch {
	case !whole && unclear == nil:
		return nil
	case service == nil && current != nil && hasOwnSettings(current):
		return current // The Service may come back, and must not lose its rule.
	case service == nil || PassedOver(service):
		return nil
	}
	optsOut, unclearService := OptsOut(service)
	switch {
	case optsOut:
		return nil
	case unclear != nil, unclearService != nil && current == nil:
		return current
	}
	return inherit(namespace, cmp.Or(current, &mcs.ServiceExport{}))
}

// inherit gives a ServiceExport its Namespace's rule of access, unless a user has given it another.
func inherit(namespace *corev1.Namespace, export *mcs.ServiceExport) *mcs.ServiceExport {
	if hasOwnRule(export) || keys.Doubtful(keys.ServiceExport, export) != nil {
		return export
	}
	delete(export.Annotations, v1alpha1.AnnotationInherited)
	CopyRule(namespace, export)
	if rule := ruleOf(export); rule != "" {
		export.Annotations[v1alpha1.AnnotationInherited] = rule
	}
	return export
}

// CopyRule gives a ServiceExport a Namespace's rule of access, in place of any that it has.
func CopyRule(namespace *corev1.Namespace, export *mcs.ServiceExport) {
	for _, key := range ruleKeys {
		delete(export.Annotations, key)
		if value, ok := namespace.Annotations[key]; ok {
			metav1.SetMetaDataAnnotation(&export.ObjectMeta, key, value)
		}
	}
}

var ruleKeys = []string{v1alpha1.AnnotationExportTo, v1alpha1.AnnotationExportToSelector}

// ruleOf returns the annotations of a rule as they were typed.
func ruleOf(export *mcs.ServiceExport) string {
	var parts []string
	for _, key := range ruleKeys {
		if value, ok := export.Annotations[key]; ok {
			parts = append(parts, key+"="+value)
		}
	}
	return strings.Join(parts, "; ")
}

// FollowsNamespace reports whether a ServiceExport is one that Atoll keeps, and has its Namespace's rule.
func FollowsNamespace(export *mcs.ServiceExport) bool {
	return export.Labels[v1alpha1.LabelManagedBy] == v1alpha1.ManagedByNamespace && !hasOwnRule(export)
}

func hasOwnRule(export *mcs.ServiceExport) bool {
	rule := ruleOf(export)
	return rule != "" && rule != export.Annotations[v1alpha1.AnnotationInherited]
}

func hasOwnSettings(export *mcs.ServiceExport) bool {
	return hasOwnRule(export) ||
		metav1.HasAnnotation(export.ObjectMeta, v1alpha1.AnnotationPrefer) ||
		metav1.HasAnnotation(export.ObjectMeta, v1alpha1.AnnotationWeights) ||
		len(export.Spec.ExportedLabels) > 0 || len(export.Spec.ExportedAnnotations) > 0
}
