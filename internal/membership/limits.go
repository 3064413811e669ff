package membership

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"atoll.dev/atoll/apis/v1alpha1"
)

// WithKeptLimits returns the spec that holds for a member, given its own status and its MemberCluster.
//
// A new MemberCluster has no limits, and that nobody has typed them again does not mean that they are lifted.
// So the member keeps those of the last one, until the new one has had them.
func WithKeptLimits(status *v1alpha1.ClusterSetStatus, member *v1alpha1.MemberCluster) v1alpha1.MemberClusterSpec {
	spec := member.Spec
	if status.MemberUID == member.UID {
		return spec
	}
	if len(spec.Namespaces) == 0 {
		spec.Namespaces = status.ExportNamespaces
	}
	if len(spec.AllowedPodCIDRs) == 0 {
		spec.AllowedPodCIDRs = status.AllowedPodCIDRs
	}
	// A quota that was raised is not the member's to give itself.
	if status.Quota.Exports < v1alpha1.DefaultQuotaExports {
		spec.Quota.Exports = cmp.Or(spec.Quota.Exports, status.Quota.Exports)
	}
	if status.Quota.Mebibytes < v1alpha1.DefaultQuotaMebibytes {
		spec.Quota.Mebibytes = cmp.Or(spec.Quota.Mebibytes, status.Quota.Mebibytes)
	}
	return spec
}

func recordLimits(status *v1alpha1.ClusterSetStatus, member *v1alpha1.MemberCluster) {
	spec := WithKeptLimits(status, member)
	status.ExportNamespaces = slices.Clone(spec.Namespaces)
	status.AllowedPodCIDRs = slices.Clone(spec.AllowedPodCIDRs)
	status.Quota = spec.Quota
	if equality.Semantic.DeepEqual(spec, member.Spec) {
		status.MemberUID = member.UID
	}
}
