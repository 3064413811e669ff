// Package exports is the life of a ResourceExport: how its owner publishes it,
// withdraws it and removes it, and what readers require of it. It is pure.
package exports

import (
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"

	"atoll.dev/atoll/apis/v1alpha1"
)

// Owner returns the labels of a member's records on the leader.
func Owner(clusterID string) labels.Set { return labels.Set{v1alpha1.LabelClusterID: clusterID} }

// Publish returns current, or a new export, with a copy of spec.
func Publish(current *v1alpha1.ResourceExport, spec v1alpha1.ResourceExportSpec) *v1alpha1.ResourceExport {
	if Says(current, spec) {
		return current
	}
	if current == nil {
		current = &v1alpha1.ResourceExport{}
	}
	delete(current.Annotations, v1alpha1.AnnotationWithdrawnAt)
	spec.DeepCopyInto(&current.Spec)
	return current
}

// Says reports whether export has spec already. A later generation of the source
// is no news by itself: it may differ only in what is not exported.
func Says(export *v1alpha1.ResourceExport, spec v1alpha1.ResourceExportSpec) bool {
	if export == nil {
		return false
	}
	spec.SourceGeneration = min(spec.SourceGeneration, export.Spec.SourceGeneration)
	return equality.Semantic.DeepEqual(export.Spec, spec)
}

// Withdraw returns current marked as withdrawn, or nil once it has been so for
// a lease: time enough for every connected reader to have seen it.
func Withdraw(current *v1alpha1.ResourceExport, lease time.Duration, now time.Time) *v1alpha1.ResourceExport {
	if current == nil {
		return nil
	}
	if at, ok := withdrawnAt(current); ok {
		if now.Sub(at) >= lease {
			return nil
		}
		return current
	}
	current.Annotations = labels.Merge(current.Annotations, labels.Set{v1alpha1.AnnotationWithdrawnAt: now.UTC().Format(time.RFC3339Nano)})
	current.Spec.Withdrawn = true
	current.Spec.ClusterInfo, current.Spec.Service, current.Spec.Endpoints = nil, nil, nil
	return current
}

// Linger is how long until Withdraw removes export. It is zero if that is not ahead.
func Linger(export *v1alpha1.ResourceExport, lease time.Duration, now time.Time) time.Duration {
	if export == nil {
		return 0
	}
	at, ok := withdrawnAt(export)
	if !ok {
		return 0
	}
	return max(lease-now.Sub(at), time.Millisecond)
}

func withdrawnAt(export *v1alpha1.ResourceExport) (time.Time, bool) {
	at, err := time.Parse(time.RFC3339Nano, export.Annotations[v1alpha1.AnnotationWithdrawnAt])
	return at, err == nil && export.Spec.Withdrawn
}
