package v1alpha1

import "cmp"

// The quota of a member whose MemberCluster sets none.
const (
	DefaultQuotaExports   = 50_000
	DefaultQuotaMebibytes = 128
)

// ConditionWithinQuota is on a MemberCluster, and false, while the member has used up its quota. The
// leader's admission policy reads it, and refuses the member's new exports with its message.
const ConditionWithinQuota = "WithinQuota"

// ReasonQuotaReached says that the member's new exports wait.
const ReasonQuotaReached = "QuotaReached"

// Quota bounds what one member keeps on the leader. At either limit its new exports wait. Those
// that it has go on changing.
type Quota struct {
	// Exports is the most ResourceExports: one for each Service, and one for each of its EndpointSlices.
	// The default is 50,000.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000000000
	Exports int64 `json:"exports,omitempty"`

	// Mebibytes is the most that they hold together, as JSON without managedFields. The default is 128.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000000000
	Mebibytes int64 `json:"mebibytes,omitempty"`
}

// OrDefault returns the quota with the default for each limit that is not set.
func (q Quota) OrDefault() Quota {
	return Quota{
		Exports:   cmp.Or(q.Exports, DefaultQuotaExports),
		Mebibytes: cmp.Or(q.Mebibytes, DefaultQuotaMebibytes),
	}
}
