package export

import (
	"slices"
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
func ForNamespace(
	namespace *corev1.Namespace, service *corev1.Service, current *mcs.ServiceExport,
) *mcs.ServiceExport {
	whole, unclear := Whole(namespace)
	var optsOut bool
	var unclearService *problem.Problem
	if service != nil {
		optsOut, unclearService = OptsOut(service)
	}
	isExported := whole || unclear != nil
	isWanted := isExported && service != nil && !PassedOver(service)
	switch {
	case optsOut && isExported:
		return nil
	case current == nil && isWanted && unclear == nil && unclearService == nil:
		return inherit(namespace, &mcs.ServiceExport{})
	case current == nil, !isWanted && !Claimed(current):
		return nil
	case !isExported, unclear != nil && ruleOf(namespace) == "": // Its rule may be the key that is mistyped.
		return current
	}
	return inherit(namespace, current)
}

// inherit gives a ServiceExport its Namespace's rule of access, unless a user has given it another.
func inherit(namespace *corev1.Namespace, export *mcs.ServiceExport) *mcs.ServiceExport {
	mayHaveRenamedRule := ruleOf(export) == "" && keys.Doubtful(keys.ServiceExport, export) != nil
	if hasOwnRule(export) || mayHaveRenamedRule {
		return export
	}
	delete(export.Annotations, v1alpha1.AnnotationInherited)
	for _, key := range ruleKeys {
		delete(export.Annotations, key)
		if value, ok := namespace.Annotations[key]; ok {
			metav1.SetMetaDataAnnotation(&export.ObjectMeta, key, value)
		}
	}
	if rule := ruleOf(export); rule != "" {
		export.Annotations[v1alpha1.AnnotationInherited] = rule
	}
	return export
}

// ByName returns the ServiceExport for a Service that a user exports by name, in a Namespace that is exported whole.
func ByName(namespace *corev1.Namespace, name string) *mcs.ServiceExport {
	return inherit(namespace, &mcs.ServiceExport{ObjectMeta: metav1.ObjectMeta{
		Namespace:   namespace.Name,
		Name:        name,
		Labels:      map[string]string{v1alpha1.LabelManagedBy: v1alpha1.ManagedByNamespace},
		Annotations: map[string]string{v1alpha1.AnnotationByName: "true"},
	}})
}

var ruleKeys = []string{v1alpha1.AnnotationExportTo, v1alpha1.AnnotationExportToSelector}

// ruleOf returns the annotations of a rule as they were typed.
func ruleOf(obj metav1.Object) string {
	var parts []string
	for _, key := range ruleKeys {
		if value, ok := obj.GetAnnotations()[key]; ok {
			parts = append(parts, key+"="+value)
		}
	}
	return strings.Join(parts, "; ")
}

// OfNamespace reports whether Atoll has made a ServiceExport for its Namespace.
func OfNamespace(export *mcs.ServiceExport) bool {
	return export.Labels[v1alpha1.LabelManagedBy] == v1alpha1.ManagedByNamespace
}

// FollowsNamespace reports whether a ServiceExport gets its Namespace's rule.
func FollowsNamespace(export *mcs.ServiceExport) bool {
	return OfNamespace(export) && !hasOwnRule(export)
}

func hasOwnRule(export *mcs.ServiceExport) bool {
	rule := ruleOf(export)
	return rule != "" && rule != export.Annotations[v1alpha1.AnnotationInherited]
}

// Claimed reports whether a user has made a ServiceExport, asked for it, or set something on it. Such a one outlasts
// its Service and its Namespace's export: to make it anew would lose the user's rule, and open it to more.
func Claimed(export *mcs.ServiceExport) bool {
	has := func(key string) bool { return metav1.HasAnnotation(export.ObjectMeta, key) }
	marks := []string{
		v1alpha1.AnnotationByName, v1alpha1.AnnotationPrefer, v1alpha1.AnnotationWeights,
		corev1.LastAppliedConfigAnnotation,
	}
	return !OfNamespace(export) || hasOwnRule(export) || slices.ContainsFunc(marks, has) ||
		keys.Mistakes(keys.ServiceExport, export) != nil ||
		len(export.Spec.ExportedLabels) > 0 || len(export.Spec.ExportedAnnotations) > 0
}
