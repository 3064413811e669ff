package serviceimport

import (
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/names"
)

// OwnerLabels returns the labels of all that is derived from one imported Service.
func OwnerLabels(service string) labels.Set {
	return labels.Set{v1alpha1.LabelManagedBy: v1alpha1.ManagedByMember, v1alpha1.LabelService: service}
}

// Marked reports whether an object has any of the marks that the importer leaves.
// One is enough, so an object that has lost a label is still known, and repaired.
func Marked(obj metav1.Object) bool {
	labels, annotations := obj.GetLabels(), obj.GetAnnotations()
	return labels[v1alpha1.LabelManagedBy] == v1alpha1.ManagedByMember ||
		labels[v1alpha1.LabelService] != "" ||
		labels[discoveryv1.LabelManagedBy] == v1alpha1.ImportedSliceManager ||
		annotations[v1alpha1.AnnotationAgreement] != "" ||
		annotations[v1alpha1.AnnotationShard] != ""
}

// Origin returns the Service and the cluster that a slice was imported for, or "" if it is none of the importer's.
// It goes by the name where it can, since nobody can edit that.
func Origin(slice *discoveryv1.EndpointSlice) (service, clusterID string) {
	if service, clusterID, ok := names.SplitImportedSlice(slice.Name); ok && Marked(slice) {
		return service, clusterID
	}
	return slice.Labels[v1alpha1.LabelService], slice.Labels[mcs.LabelSourceCluster]
}

// IsGlobalCopy reports whether a slice is one that Atoll has attached to a global Service.
// It is known by its name too, so that one which has lost its label is repaired, and never exported.
func IsGlobalCopy(slice metav1.Object) bool {
	manager := slice.GetLabels()[discoveryv1.LabelManagedBy]
	return manager == v1alpha1.GlobalSliceManager || manager == "" && names.IsGlobalSlice(slice.GetName())
}
