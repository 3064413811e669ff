package serviceimport

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
)

// putMetadata replaces what the last Agreement put on a ServiceImport. The importing cluster's own keys win.
func (a *Agreement) putMetadata(object *metav1.ObjectMeta) {
	var last v1alpha1.ServiceInfo
	if recorded := RecordedAgreement(object.Annotations); recorded != nil {
		last = recorded.Service
	}
	ownLabels := object.Annotations[v1alpha1.AnnotationOwnLabels]
	ownAnnotations := object.Annotations[v1alpha1.AnnotationOwnAnnotations]
	object.Labels, ownLabels = overlay(object.Labels, last.Labels, a.Service.Labels, ownLabels)
	object.Annotations, ownAnnotations = overlay(
		object.Annotations, last.Annotations, a.Service.Annotations, ownAnnotations)

	object.Annotations[v1alpha1.AnnotationAgreement] = a.String()
	setUnlessEmpty(object.Annotations, v1alpha1.AnnotationOwnLabels, ownLabels)
	setUnlessEmpty(object.Annotations, v1alpha1.AnnotationOwnAnnotations, ownAnnotations)
	setUnlessEmpty(object.Annotations, v1alpha1.AnnotationExportedPrefer, a.Service.Prefer)
	setUnlessEmpty(object.Annotations, v1alpha1.AnnotationExportedWeights, a.Service.Weights)
}

// overlay returns current, with the exported keys next in place of last.
//
// A key is the importer's own if its value is not the exported one. It stays so when the two values come to agree,
// which is why own lists, with spaces between them, the exported keys that were the importer's.
func overlay(current, last, next map[string]string, own string) (_ map[string]string, stillOwn string) {
	wereOwn := strings.Fields(own)
	kept := maps.Clone(current)
	maps.DeleteFunc(kept, func(key, value string) bool {
		exported, ok := last[key]
		return ok && exported == value && !slices.Contains(wereOwn, key)
	})

	var areOwn []string
	for _, key := range slices.Sorted(maps.Keys(next)) {
		if _, ok := kept[key]; ok {
			areOwn = append(areOwn, key)
		}
	}
	return labels.Merge(export.Crossing(next), kept), strings.Join(areOwn, " ")
}

// setIf sets a label or an annotation if it is wanted, and removes it if not.
func setIf(wanted bool, metadata map[string]string, key, value string) {
	if wanted {
		metadata[key] = value
	} else {
		delete(metadata, key)
	}
}

func setUnlessEmpty(metadata map[string]string, key, value string) {
	setIf(value != "", metadata, key, value)
}
