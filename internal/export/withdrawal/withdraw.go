package withdrawal

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
)

// Withdraw returns current marked as withdrawn, or nil once it has been so for
// a lease: time enough for every connected reader to have seen it.
func Withdraw(current *v1alpha1.ResourceExport, lease time.Duration, now time.Time) *v1alpha1.ResourceExport {
	at, withdrawn := withdrawnAt(current)
	if current == nil || withdrawn && now.Sub(at) >= lease {
		return nil
	}
	if !withdrawn {
		stamp := now.UTC().Format(time.RFC3339Nano)
		metav1.SetMetaDataAnnotation(&current.ObjectMeta, v1alpha1.AnnotationWithdrawnAt, stamp)
		current.Spec.Withdrawn = true
		current.Spec.ClusterInfo, current.Spec.Service, current.Spec.Endpoints = nil, nil, nil
	}
	return current
}

// UntilRemoval is how long until Withdraw removes export. It is zero for one that is absent or not withdrawn.
func UntilRemoval(export *v1alpha1.ResourceExport, lease time.Duration, now time.Time) time.Duration {
	at, withdrawn := withdrawnAt(export)
	if !withdrawn {
		return 0
	}
	return max(lease-now.Sub(at), time.Millisecond)
}

func withdrawnAt(export *v1alpha1.ResourceExport) (time.Time, bool) {
	if export == nil || !export.Spec.Withdrawn {
		return time.Time{}, false
	}
	at, err := time.Parse(time.RFC3339Nano, export.Annotations[v1alpha1.AnnotationWithdrawnAt])
	return at, err == nil
}
