package withdrawal

import (
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"atoll.dev/atoll/apis/v1alpha1"
)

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

// UntilRemoval is how long until Withdraw removes export. It is zero if that is not ahead.
func UntilRemoval(export *v1alpha1.ResourceExport, lease time.Duration, now time.Time) time.Duration {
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
