package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"
)

// The limits of an exported Service.
const (
	// MaxPorts is the most ports of a Service, and of the union of all its exports.
	MaxPorts = 100
	// MaxExportedMetadata is the most bytes in its exportedLabels and exportedAnnotations together.
	MaxExportedMetadata = 32 << 10
	// MaxPreferenceLength is the most characters of an atoll.dev/prefer or atoll.dev/weights annotation.
	MaxPreferenceLength = 4096
	// MaxEndpoints is the most endpoints of one shard, as of one EndpointSlice.
	MaxEndpoints = 1000
	// MaxZoneLength is the most characters of an endpoint's zone, as of the label that it comes from.
	MaxZoneLength = 63
)

// ServiceInfo is what a ServiceImport is made from.
type ServiceInfo struct {
	// +kubebuilder:validation:Enum=ClusterSetIP;Headless
	Type mcs.ServiceImportType `json:"type"`

	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	Ports []mcs.ServicePort `json:"ports,omitempty"`

	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=2
	IPFamilies []corev1.IPFamily `json:"ipFamilies,omitempty"`

	// +optional
	SessionAffinity corev1.ServiceAffinity `json:"sessionAffinity,omitempty"`
	// +optional
	SessionAffinityConfig *corev1.SessionAffinityConfig `json:"sessionAffinityConfig,omitempty"`
	// +optional
	InternalTrafficPolicy corev1.ServiceInternalTrafficPolicy `json:"internalTrafficPolicy,omitempty"`
	// +optional
	// +kubebuilder:validation:MaxLength=63
	TrafficDistribution string `json:"trafficDistribution,omitempty"`

	// Prefer is the ServiceExport's atoll.dev/prefer.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	Prefer string `json:"prefer,omitempty"`

	// Weights is the ServiceExport's atoll.dev/weights.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	Weights string `json:"weights,omitempty"`

	// Labels are the ServiceExport's exportedLabels.
	// +optional
	// +mapType=atomic
	// +kubebuilder:validation:MaxProperties=16384
	// +kubebuilder:validation:XValidation:rule="self.all(key, key.size() <= 317)",message="a key has at most 317 characters"
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations are its exportedAnnotations. With the labels they may have 32 KiB.
	// +optional
	// +mapType=atomic
	// +kubebuilder:validation:MaxProperties=16384
	// +kubebuilder:validation:XValidation:rule="self.all(key, key.size() <= 317)",message="a key has at most 317 characters"
	Annotations map[string]string `json:"annotations,omitempty"`
}

// NodeLocal reports whether the ClusterSet IP leads only to endpoints on the client's own Node.
func (s *ServiceInfo) NodeLocal() bool {
	return s.Type == mcs.ClusterSetIP && s.InternalTrafficPolicy == corev1.ServiceInternalTrafficPolicyLocal
}

// ServiceOffer is one member's Service.
type ServiceOffer struct {
	ServiceInfo `json:",inline"`

	// ExportedAt is when the ServiceExport was created. It puts no export before one that the leader had first.
	ExportedAt metav1.Time `json:"exportedAt"`

	// OlderExporters are the members whose exports this one knows to be older. With
	// that, an export that the leader has lost gets its place back when it returns.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1000
	OlderExporters []DNSLabel `json:"olderExporters,omitempty"`

	// ProxyOnly is set if the member's shards have no addresses.
	// +optional
	ProxyOnly bool `json:"proxyOnly,omitempty"`

	// Callers is set if not every member may call this one's endpoints.
	// Importers follow it, and this member enforces it.
	// +optional
	Callers *Callers `json:"callers,omitempty"`

	// ConsulSync says whether this member's endpoints may go into Consul.
	// +optional
	ConsulSync ConsulSync `json:"consulSync,omitempty"`

	// ConsulAnnotations are the other consul.hashicorp.com/service- annotations of the Service and the ServiceExport.
	// +optional
	// +mapType=atomic
	// +kubebuilder:validation:MaxProperties=128
	// +kubebuilder:validation:XValidation:rule="self.all(key, key.size() <= 317)",message="a key has at most 317 characters"
	ConsulAnnotations map[string]string `json:"consulAnnotations,omitempty"`
}

// Shard is one EndpointSlice of one member's Service. It is flat, since the API
// server's time for a custom resource grows with its number of fields.
type Shard struct {
	// Slice is the name of the EndpointSlice.
	// +kubebuilder:validation:MaxLength=253
	Slice string `json:"slice"`

	// +kubebuilder:validation:Enum=IPv4;IPv6
	AddressType discoveryv1.AddressType `json:"addressType"`

	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	Ports []discoveryv1.EndpointPort `json:"ports,omitempty"`

	// Groups have at most 1,000 endpoints together.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1000
	Groups []EndpointGroup `json:"groups,omitempty"`

	// Counted are the endpoints whose addresses mean nothing in another cluster. Only
	// the Proxy path leads to them. They count towards the 1,000.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1000
	Counted []CountedGroup `json:"counted,omitempty"`
}

// CountedGroup is the endpoints of a shard that have one state, without their addresses.
type CountedGroup struct {
	EndpointState `json:",inline"`

	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	Count int32 `json:"count"`

	// Hostnames are of those endpoints that have one.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:MaxLength=63
	Hostnames []string `json:"hostnames,omitempty"`
}

// EndpointGroup is the endpoints of a shard that have one state.
type EndpointGroup struct {
	EndpointState `json:",inline"`

	// Addresses has an entry for each endpoint. If an endpoint has several addresses, spaces separate them.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:MaxLength=4600
	Addresses []string `json:"addresses"`

	// Hostnames is empty, or has an entry for each endpoint.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:MaxLength=63
	Hostnames []string `json:"hostnames,omitempty"`

	// Unopened is set while the endpoints' Node has yet to let peers in. The group
	// itself is then neither ready nor serving, so no reader can miss that.
	// +optional
	Unopened *Unopened `json:"unopened,omitempty"`
}

// State returns the state that the endpoints have in their own cluster.
func (g *EndpointGroup) State() EndpointState {
	state := g.EndpointState
	if g.Unopened != nil {
		state.Ready, state.Serving = g.Unopened.Ready, g.Unopened.Serving
	}
	return state
}

// Unopened tells of endpoints that no tunnel leads to yet.
type Unopened struct {
	Node NodeName `json:"node"`

	// Misrouted is set if none ever will, since their addresses are in the Pod CIDRs of another Node.
	// +optional
	Misrouted bool `json:"misrouted,omitempty"`

	// Ready and Serving are for those who need no tunnel.
	// +optional
	Ready bool `json:"ready,omitempty"`
	// +optional
	Serving bool `json:"serving,omitempty"`
}

// EndpointState is an endpoint's conditions and zone.
type EndpointState struct {
	// +optional
	Ready bool `json:"ready,omitempty"`
	// +optional
	Serving bool `json:"serving,omitempty"`
	// +optional
	Terminating bool `json:"terminating,omitempty"`
	// +optional
	Zone string `json:"zone,omitempty"`
}

// Conflict is a way in which the exports of a Service disagree.
type Conflict struct {
	// Reason is one of the MCS API's, such as PortConflict.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=64
	Reason mcs.ServiceExportConditionReason `json:"reason"`
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message"`
}
