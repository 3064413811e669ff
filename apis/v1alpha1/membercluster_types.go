package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// MemberCluster admits a cluster to the set. It lives on the leader and is
// named by the cluster ID.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=member;members,categories=atoll
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name="Drained",type=boolean,JSONPath=`.spec.drained`
// +kubebuilder:printcolumn:name="Since",type=date,JSONPath=`.status.since`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule="self.metadata.name.size() <= 63 && !self.metadata.name.contains('.') && self.metadata.name != 'local'",message="the name is a cluster ID: a DNS label other than 'local'"
type MemberCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	Spec MemberClusterSpec `json:"spec,omitzero"`
	// +optional
	// +kubebuilder:default={}
	Status MemberClusterStatus `json:"status,omitzero"`
}

// MemberClusterSpec is written by the leader's administrator.
type MemberClusterSpec struct {
	// Drained takes ClusterSet IP traffic off the member, except as a last resort.
	// +optional
	Drained bool `json:"drained,omitempty"`

	// Namespaces are those from which the member may export Services. Empty is all.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=10000
	Namespaces []DNSLabel `json:"namespaces,omitempty"`

	// AllowedPodCIDRs bound the Pod CIDRs that the member may claim. Empty is any that no other member holds.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	AllowedPodCIDRs []CIDR `json:"allowedPodCIDRs,omitempty"`

	// +optional
	Quota Quota `json:"quota,omitzero"`
}

// MemberState is a member's state, as decided by the leader.
//
// +kubebuilder:validation:Enum=Pending;Ready;Unreachable;Evicted;Left
type MemberState string

// The values of MemberState.
const (
	// MemberPending is admitted, but has not joined yet.
	MemberPending MemberState = "Pending"
	// MemberReady sends heartbeats.
	MemberReady MemberState = "Ready"
	// MemberUnreachable has sent no heartbeat for leaseDuration.
	MemberUnreachable MemberState = "Unreachable"
	// MemberEvicted has been Unreachable for evictAfter. Its records are gone, but it may come back.
	MemberEvicted MemberState = "Evicted"
	// MemberLeft has released its Lease.
	MemberLeft MemberState = "Left"
)

// Gone reports whether all that a member in this state exported is dropped.
func (s MemberState) Gone() bool { return s == MemberLeft || s == MemberEvicted }

// MemberClusterStatus is written by the leader's controller.
type MemberClusterStatus struct {
	// +optional
	// +kubebuilder:default=Pending
	State MemberState `json:"state,omitempty"`

	// Since is when the member entered its state. Eviction is counted from it.
	// +optional
	Since *metav1.Time `json:"since,omitempty"`

	// JoinedAt is when the leader saw the member's first heartbeat.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Format=date-time
	// +kubebuilder:validation:Pattern=`^[1-8]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$`
	JoinedAt *metav1.MicroTime `json:"joinedAt,omitempty"`

	// +optional
	Grant Grant `json:"grant,omitzero"`

	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=32
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Conditions returns the conditions, for reading and writing.
func (m *MemberCluster) Conditions() *[]metav1.Condition { return &m.Status.Conditions }

// Refusal returns the condition with which the leader leaves the member out, or nil.
func (m *MemberCluster) Refusal() *metav1.Condition { return refusal(m.Status.Conditions) }

// MemberClusterList is a list of MemberClusters.
//
// +kubebuilder:object:root=true
type MemberClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []MemberCluster `json:"items"`
}
