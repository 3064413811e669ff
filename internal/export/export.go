package export

import (
	"cmp"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"

	"atoll.dev/atoll/apis/v1alpha1"
)

// OwnerLabels returns the labels of a member's records on the leader.
func OwnerLabels(clusterID string) labels.Set { return labels.Set{v1alpha1.LabelClusterID: clusterID} }

// Publish returns current, or a new export, with a copy of spec.
func Publish(current *v1alpha1.ResourceExport, spec v1alpha1.ResourceExportSpec) *v1alpha1.ResourceExport {
	if UpToDate(current, spec) {
		return current
	}
	current = cmp.Or(current, &v1alpha1.ResourceExport{})
	delete(current.Annotations, v1alpha1.AnnotationWithdrawnAt)
	spec.DeepCopyInto(&current.Spec)
	return current
}

// UpToDate reports whether export has spec already. A later generation of the source
// is no news by itself: it may differ only in what is not exported.
func UpToDate(export *v1alpha1.ResourceExport, spec v1alpha1.ResourceExportSpec) bool {
	if export == nil {
		return false
	}
	spec.SourceGeneration = min(spec.SourceGeneration, export.Spec.SourceGeneration)
	return equality.Semantic.DeepEqual(export.Spec, spec)
}
