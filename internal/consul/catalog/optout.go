package catalog

import (
	"k8s.io/utils/ptr"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/problem"
)

// keepsOut reports whether a cluster's own service-sync leaves it with no instance. A typo changes nothing.
func (s *Service) keepsOut(clusterID string) bool {
	switch ptr.Deref(s.Proposal.Contributor(clusterID), v1alpha1.Contributor{}).ConsulSync {
	case v1alpha1.ConsulSyncOff:
		return true
	case v1alpha1.ConsulSyncMistyped:
		return !s.registered.Has(clusterID)
	}
	return false
}

func (s *Service) mistypedSyncs() (problems []*problem.Problem) {
	for _, c := range ptr.Deref(s.Proposal, v1alpha1.ResourceImport{}).Spec.Clusters {
		if c.ConsulSync == v1alpha1.ConsulSyncMistyped {
			problems = append(problems, problem.New(v1alpha1.ReasonInvalidAnnotation,
				"Service %s has a mistyped %s in %s, on the Service or its ServiceExport: use true or false. "+
					"Or it has over 128 service- annotations there, or one of over 4 KiB",
				s.Key, AnnotationSync, c.ClusterID))
		}
	}
	return problems
}
