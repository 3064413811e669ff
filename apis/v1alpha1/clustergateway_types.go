package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ActiveGatewayName is the only name that a ClusterGateway may have.
const ActiveGatewayName = "active"

// ClusterGateway is the Node through which peers reach this member. There is at
// most one, named "active"; a failover updates it in place.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=cgw,categories=atoll
// +kubebuilder:printcolumn:name="Node",type=string,JSONPath=`.spec.nodeName`
// +kubebuilder:printcolumn:name="Gateway IP",type=string,JSONPath=`.spec.gatewayIP`
// +kubebuilder:printcolumn:name="Port",type=integer,JSONPath=`.spec.port`,priority=1
// +kubebuilder:printcolumn:name="Internal IP",type=string,JSONPath=`.spec.internalIP`,priority=1
// +kubebuilder:printcolumn:name="Published",type=string,JSONPath=`.status.conditions[?(@.type=="Published")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ClusterGateway struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ClusterGatewaySpec `json:"spec"`
	// +optional
	Status ClusterGatewayStatus `json:"status,omitzero"`
}

// ClusterGatewaySpec is the elected Node and its addresses.
type ClusterGatewaySpec struct {
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	NodeName string `json:"nodeName"`

	Gateway `json:",inline"`

	// InternalIP is where the cluster's other Nodes reach the gateway.
	// +optional
	InternalIP IP `json:"internalIP,omitempty"`

	// Standbys are the candidates that are next in line. Peers answer their probes, so that a
	// gateway which is cut off can be told from a peer that is down.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=7
	Standbys []Standby `json:"standbys,omitempty"`
}

// Standby is a Node that could be the gateway, and where peers would reach it.
type Standby struct {
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	NodeName string `json:"nodeName"`

	Gateway `json:",inline"`
}

// Gateway is where peers reach a member.
type Gateway struct {
	GatewayIP IP `json:"gatewayIP"`

	// Port is set when peers must use another port than the set's, as behind a NAT.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port,omitempty"`

	// PublicKey is the WireGuard key of the Node's agent.
	// +optional
	// +kubebuilder:validation:MaxLength=44
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9+/]{43}=$`
	PublicKey string `json:"publicKey,omitempty"`
}

// ClusterGatewayStatus tells whether peers know of the gateway, and which Nodes it cannot reach.
type ClusterGatewayStatus struct {
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=32
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// UnreachedNodes do not answer the gateway's probes. Their endpoints are withheld from peers.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=10000
	// +kubebuilder:validation:items:MaxLength=253
	UnreachedNodes []string `json:"unreachedNodes,omitempty"`
}

// Conditions returns the conditions, for reading and writing.
func (g *ClusterGateway) Conditions() *[]metav1.Condition { return &g.Status.Conditions }

// ClusterGatewayList is a list of ClusterGateways.
//
// +kubebuilder:object:root=true
type ClusterGatewayList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ClusterGateway `json:"items"`
}
