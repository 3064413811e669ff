package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// ResourceKind is what an export or an import carries.
type ResourceKind string

// The values of ResourceKind.
const (
	KindClusterInfo ResourceKind = "ClusterInfo"
	KindService     ResourceKind = "Service"
	// KindEndpoints is a shard. Shards are never aggregated: members read them straight from the leader.
	KindEndpoints ResourceKind = "Endpoints"
)

// ResourceExport is one thing that a member offers the set. It lives on the
// leader, and only its owner writes its spec.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=rex,categories=atoll
// +kubebuilder:selectablefield:JSONPath=`.spec.kind`
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.spec.clusterID`
// +kubebuilder:printcolumn:name="Kind",type=string,JSONPath=`.spec.kind`
// +kubebuilder:printcolumn:name="Withdrawn",type=boolean,JSONPath=`.spec.withdrawn`
// +kubebuilder:printcolumn:name="Refused",type=string,JSONPath=`.status.conditions[?(@.type=="Accepted")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ResourceExport struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ResourceExportSpec `json:"spec"`
	// +optional
	Status ResourceExportStatus `json:"status,omitzero"`
}

// ResourceExportSpec has the one payload that fits its kind.
type ResourceExportSpec struct {
	// +kubebuilder:validation:Enum=ClusterInfo;Service;Endpoints
	Kind ResourceKind `json:"kind"`

	// ClusterID is the owner.
	ClusterID ClusterID `json:"clusterID"`

	ServiceName `json:",inline"`

	// Withdrawn is how the owner takes an export back. An export that is merely
	// deleted is not withdrawn: readers retain what they derived from it.
	// +optional
	Withdrawn bool `json:"withdrawn,omitempty"`

	// SourceUID is the UID of the object that this was made from.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=64
	SourceUID types.UID `json:"sourceUID,omitempty"`

	// SourceGeneration is the generation of that object, where it has one.
	// +optional
	SourceGeneration int64 `json:"sourceGeneration,omitempty"`

	// +optional
	ClusterInfo *ClusterInfo `json:"clusterInfo,omitempty"`
	// +optional
	Service *ServiceOffer `json:"service,omitempty"`
	// +optional
	Endpoints *Shard `json:"endpoints,omitempty"`
}

// ServiceName is the Service that a record is about. A ClusterInfo has none.
type ServiceName struct {
	// +optional
	Namespace DNSLabel `json:"namespace,omitempty"`
	// +optional
	Name DNSLabel `json:"name,omitempty"`
}

// Key returns the name as clients and queues take it.
func (n ServiceName) Key() types.NamespacedName { return types.NamespacedName(n) }

// ClusterInfo is how to reach a member's Pods.
type ClusterInfo struct {
	// Gateways are the gateway, and then its standbys. A member that offers no Tunnel has none.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	Gateways []Gateway `json:"gateways,omitempty"`

	// Proxy is set if the member offers the Proxy path.
	// +optional
	Proxy *ProxyInfo `json:"proxy,omitempty"`

	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	PodCIDRs []CIDR `json:"podCIDRs,omitempty"`

	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	ServiceCIDRs []CIDR `json:"serviceCIDRs,omitempty"`

	// Network is the member's spec.network.
	// +optional
	Network DNSLabel `json:"network,omitempty"`

	// UnreachedNodes do not answer the gateway's probes. Peers that need a tunnel withhold the endpoints there.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1000
	UnreachedNodes []UnreachedNode `json:"unreachedNodes,omitempty"`
}

// MaxUnreachedNodes is the most that a ClusterInfo lists.
const MaxUnreachedNodes = 1000

// UnreachedNode is a Node that no tunnel leads to.
type UnreachedNode struct {
	Name NodeName `json:"name"`

	// +listType=atomic
	// +kubebuilder:validation:MaxItems=2
	PodCIDRs []CIDR `json:"podCIDRs"`
}

// ResourceExportStatus is empty unless the leader refuses the export.
type ResourceExportStatus struct {
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=32
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Conditions returns the conditions, for reading and writing.
func (e *ResourceExport) Conditions() *[]metav1.Condition { return &e.Status.Conditions }

// Refusal returns the condition with which the leader refuses the export's current generation, or nil.
func (e *ResourceExport) Refusal() *metav1.Condition {
	if c := refusal(e.Status.Conditions); c != nil && c.ObservedGeneration == e.Generation {
		return c
	}
	return nil
}

// ResourceExportList is a list of ResourceExports.
//
// +kubebuilder:object:root=true
type ResourceExportList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ResourceExport `json:"items"`
}
