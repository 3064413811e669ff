package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ClusterInfoImport tells a member how to reach the Pods of a peer. It is named
// by the peer's cluster ID.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=cii,categories=atoll
// +kubebuilder:printcolumn:name="Path",type=string,JSONPath=`.status.path`
// +kubebuilder:printcolumn:name="Gateway IP",type=string,JSONPath=`.spec.gateways[0].gatewayIP`
// +kubebuilder:printcolumn:name="Pod CIDRs",type=string,JSONPath=`.spec.podCIDRs`
// +kubebuilder:printcolumn:name="Service CIDRs",type=string,JSONPath=`.spec.serviceCIDRs`,priority=1
// +kubebuilder:printcolumn:name="Network",type=string,JSONPath=`.spec.network`,priority=1
// +kubebuilder:printcolumn:name="Tunnel",type=string,JSONPath=`.status.conditions[?(@.type=="TunnelReady")].status`
// +kubebuilder:printcolumn:name="Proxy",type=string,JSONPath=`.status.conditions[?(@.type=="ProxyReady")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ClusterInfoImport struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ClusterInfoImportSpec `json:"spec"`
	// +optional
	Status ClusterInfoImportStatus `json:"status,omitzero"`
}

// ClusterInfoImportSpec is as much of a peer's ClusterInfo as this member can use.
type ClusterInfoImportSpec struct {
	ClusterID ClusterID `json:"clusterID"`

	ClusterInfo `json:",inline"`
}

// ClusterInfoImportStatus is the path to the peer, and its health.
type ClusterInfoImportStatus struct {
	// Path is the best that both members offer: Direct, Tunnel, Proxy or None.
	// +optional
	// +kubebuilder:validation:MaxLength=32
	Path Path `json:"path,omitempty"`

	// PathReason says why no better path serves.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	PathReason string `json:"pathReason,omitempty"`

	// GatewayMove is set while one of the peer's standbys has taken over, and the leader has yet to tell of that.
	// +optional
	GatewayMove *GatewayMove `json:"gatewayMove,omitempty"`

	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=32
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// GatewayMove is a failover that a peer's new gateway has announced through the tunnel.
type GatewayMove struct {
	// From is the address and port of the first of spec.gateways. The move ends when that changes.
	// +kubebuilder:validation:MaxLength=64
	From string `json:"from"`

	// To is the address and port of the standby to which the tunnel now leads.
	// +kubebuilder:validation:MaxLength=64
	To string `json:"to"`
}

// Conditions returns the conditions, for reading and writing.
func (i *ClusterInfoImport) Conditions() *[]metav1.Condition { return &i.Status.Conditions }

// TunnelDown reports whether the gateway has found the tunnel to the peer broken.
func (i *ClusterInfoImport) TunnelDown() bool {
	return meta.IsStatusConditionFalse(i.Status.Conditions, ConditionTunnelReady)
}

// TunnelUp reports whether the gateway has found the tunnel to the peer working.
func (i *ClusterInfoImport) TunnelUp() bool {
	return meta.IsStatusConditionTrue(i.Status.Conditions, ConditionTunnelReady)
}

// ProxyDown reports whether the proxies have found no link to the peer.
func (i *ClusterInfoImport) ProxyDown() bool {
	return meta.IsStatusConditionFalse(i.Status.Conditions, ConditionProxyReady)
}

// ProxyUp reports whether a proxy has a link to the peer.
func (i *ClusterInfoImport) ProxyUp() bool {
	return meta.IsStatusConditionTrue(i.Status.Conditions, ConditionProxyReady)
}

// ClusterInfoImportList is a list of ClusterInfoImports.
//
// +kubebuilder:object:root=true
type ClusterInfoImportList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ClusterInfoImport `json:"items"`
}
