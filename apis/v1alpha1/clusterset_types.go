package v1alpha1

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// The settings of a set whose leader gives none.
const (
	DefaultLeaseDuration = 30 * time.Second
	DefaultEvictAfter    = 24 * time.Hour
)

// The bounds of the settings.
const (
	MinDuration      = time.Second
	MaxLeaseDuration = time.Hour
)

// ClusterSet makes its Namespace the leader of a set or, with spec.leader, makes
// its cluster a member. Its name is the name of the set. Of several in one
// Namespace only the oldest counts.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=cset,categories=atoll
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.spec.clusterID`
// +kubebuilder:printcolumn:name="Leader",type=string,JSONPath=`.spec.leader.server`
// +kubebuilder:printcolumn:name="Connected",type=string,JSONPath=`.status.conditions[?(@.type=="Connected")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ClusterSet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ClusterSetSpec `json:"spec"`
	// +optional
	Status ClusterSetStatus `json:"status,omitzero"`
}

// ClusterSetSpec is this cluster's part in the set.
//
// +kubebuilder:validation:XValidation:rule="has(self.leader) == has(oldSelf.leader)",message="a ClusterSet cannot change between leader and member"
// +kubebuilder:validation:XValidation:rule="!has(self.leader) || !(has(self.leaseDuration) || has(self.evictAfter) || has(self.tunnel))",message="leaseDuration, evictAfter and tunnel are set on the leader's ClusterSet"
// +kubebuilder:validation:XValidation:rule="has(self.leader) || !(has(self.podCIDRs) || has(self.serviceCIDRs) || has(self.gatewayIPPrecedence) || has(self.network) || has(self.excludedClusters) || has(self.importNamespaces))",message="podCIDRs, serviceCIDRs, gatewayIPPrecedence, network, excludedClusters and importNamespaces are set on a member's ClusterSet, which has spec.leader"
// +kubebuilder:validation:XValidation:rule="has(self.leader) || !(has(self.ingress) || has(self.reachableCIDRs))",message="ingress and reachableCIDRs are set on a member's ClusterSet, which has spec.leader"
// +kubebuilder:validation:XValidation:rule="has(self.leader) || !(has(self.paths) || has(self.proxy))",message="paths and proxy are set on a member's ClusterSet, which has spec.leader"
// +kubebuilder:validation:XValidation:rule="has(self.leader) || !has(self.createNamespaces)",message="createNamespaces is set on a member's ClusterSet, which has spec.leader"
type ClusterSetSpec struct {
	// ClusterID is this cluster's name within the set.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="clusterID cannot change: leave, then join again"
	ClusterID ClusterID `json:"clusterID"`

	// Leader is how a member reaches the leader. The leader's own ClusterSet has none.
	// +optional
	Leader *LeaderReference `json:"leader,omitempty"`

	// PodCIDRs are a member's Pod networks. By default they are read from its Nodes.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	PodCIDRs []CIDR `json:"podCIDRs,omitempty"`

	// ServiceCIDRs are a member's Service networks. By default they are read from
	// the ServiceCIDR API.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	ServiceCIDRs []CIDR `json:"serviceCIDRs,omitempty"`

	// GatewayIPPrecedence is which address of the gateway Node peers are given,
	// when it has both. The default is Internal.
	// +optional
	GatewayIPPrecedence GatewayIPPrecedence `json:"gatewayIPPrecedence,omitempty"`

	// Network names the network that this member's Pods are on. Members that
	// name the same one reach each other's Pods directly.
	// +optional
	Network DNSLabel `json:"network,omitempty"`

	// Paths are those that this member offers its peers. The default is Tunnel.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=2
	// +kubebuilder:validation:items:Enum=Tunnel;Proxy
	Paths []Path `json:"paths,omitempty"`

	// +optional
	Proxy ProxySettings `json:"proxy,omitzero"`

	// Ingress is what peers may connect to through a tunnel. The default is Exported.
	// +optional
	Ingress Ingress `json:"ingress,omitempty"`

	// ReachableCIDRs are addresses outside peers' Pod CIDRs that this member's own network
	// leads to. No tunnel carries those, so a peer's endpoints there are otherwise withheld.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	ReachableCIDRs []CIDR `json:"reachableCIDRs,omitempty"`

	// ExcludedClusters get no traffic from this member, not even as a last resort.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1000
	ExcludedClusters []DNSLabel `json:"excludedClusters,omitempty"`

	// ImportNamespaces are those into which a member imports Services. Empty is all.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=10000
	ImportNamespaces []DNSLabel `json:"importNamespaces,omitempty"`

	// CreateNamespaces lets a member create the Namespace of a Service that it would import. It never deletes one.
	// +optional
	CreateNamespaces bool `json:"createNamespaces,omitempty"`

	Settings `json:",inline"`
}

// Settings are what the leader decides for the whole set.
type Settings struct {
	// LeaseDuration is how long a member may be silent before it is Unreachable:
	// from 1s to 1h, 30s by default. Members heartbeat every third of it.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s') && duration(self) <= duration('1h')",message="must be a duration from 1s to 1h"
	LeaseDuration *metav1.Duration `json:"leaseDuration,omitempty"`

	// EvictAfter is how long a member may be Unreachable before its records are
	// removed: at least 1s, 24h by default.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s')",message="must be a duration of at least 1s"
	EvictAfter *metav1.Duration `json:"evictAfter,omitempty"`

	// +optional
	Tunnel Tunnel `json:"tunnel,omitzero"`
}

// Lease returns LeaseDuration, or its default.
func (s Settings) Lease() time.Duration {
	return ptr.Deref(s.LeaseDuration, metav1.Duration{Duration: DefaultLeaseDuration}).Duration
}

// Heartbeat returns the time between two heartbeats of a member.
func (s Settings) Heartbeat() time.Duration { return s.Lease() / 3 }

// Eviction returns EvictAfter, or its default.
func (s Settings) Eviction() time.Duration {
	return ptr.Deref(s.EvictAfter, metav1.Duration{Duration: DefaultEvictAfter}).Duration
}

// LeaderReference is where the leader is, and which credential to use. Every field may change.
//
// +kubebuilder:validation:XValidation:rule="has(self.secretName) || (has(self.projectedToken) && self.projectedToken)",message="give secretName, or set projectedToken"
type LeaderReference struct {
	// Server is the URL of the leader's API server.
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="isURL(self) && url(self).getScheme() == 'https' && url(self).getHostname() != ''",message="must be an https URL"
	Server string `json:"server"`

	// Namespace is the leader's Namespace.
	// +optional
	// +kubebuilder:default=atoll-leader
	Namespace DNSLabel `json:"namespace,omitempty"`

	// TLSServerName is the name to expect in the server's certificate, if not the one in Server.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	TLSServerName string `json:"tlsServerName,omitempty"`

	// CA is the PEM bundle to trust, unless the Secret has one. With neither, the system's roots are trusted.
	// +optional
	// +kubebuilder:validation:MaxLength=262144
	CA string `json:"ca,omitempty"`

	// ProjectedToken has the controller present its own ServiceAccount's token, for the audience
	// leader.atoll.dev, and not the Secret's. The leader's API server must trust this cluster's issuer.
	// +optional
	ProjectedToken bool `json:"projectedToken,omitempty"`

	// SecretName is a Secret beside this ClusterSet, with the key "token". It may also have "ca.crt", and
	// "proxy-url" for an HTTP or SOCKS proxy on the way to the leader. With ProjectedToken there need be none.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	SecretName string `json:"secretName,omitempty"`
}

// GatewayIPPrecedence chooses between a Node's InternalIP and its ExternalIP.
//
// +kubebuilder:validation:Enum=Internal;External
type GatewayIPPrecedence string

// The values of GatewayIPPrecedence.
const (
	PrecedenceInternal GatewayIPPrecedence = "Internal"
	PrecedenceExternal GatewayIPPrecedence = "External"
)

// ClusterSetStatus is, on a member, the last known state of the set. The member
// works from it while the leader is unreachable.
type ClusterSetStatus struct {
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=32
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// ConsulEmpty is set, on the leader, while the Consul sync has no instance in the catalog.
	// +optional
	ConsulEmpty bool `json:"consulEmpty,omitempty"`

	// LeaderUID is the UID of the leader's ClusterSet. A new one means that the leader was rebuilt.
	// +optional
	LeaderUID types.UID `json:"leaderUID,omitempty"`

	Settings `json:",inline"`

	// Drained is set while this member is drained.
	// +optional
	Drained bool `json:"drained,omitempty"`

	// ExportNamespaces are those from which the leader lets this member export Services. Empty is all.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=10000
	ExportNamespaces []DNSLabel `json:"exportNamespaces,omitempty"`

	// AllowedPodCIDRs and Quota are the other limits on this member's MemberCluster.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	AllowedPodCIDRs []string `json:"allowedPodCIDRs,omitempty"`
	// +optional
	Quota Quota `json:"quota,omitzero"`

	// MemberUID is the UID of the MemberCluster that has those three limits.
	// If a new one lacks any, as after a rebuild of the leader, the member puts it back.
	// +optional
	MemberUID types.UID `json:"memberUID,omitempty"`

	// PodCIDRs and ServiceCIDRs are this member's own networks, as configured or discovered.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	PodCIDRs []string `json:"podCIDRs,omitempty"`
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	ServiceCIDRs []string `json:"serviceCIDRs,omitempty"`

	// Paths are those that this member offers at this moment. One that is taken out of spec.paths stays
	// until 15 seconds after PathAddedAt, so that the one which replaces it has time to come up.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=2
	// +kubebuilder:validation:items:Enum=Tunnel;Proxy
	Paths []Path `json:"paths,omitempty"`
	// +optional
	PathAddedAt *metav1.Time `json:"pathAddedAt,omitempty"`

	// Proxy is what this member tells its peers of its proxy.
	// +optional
	Proxy *ProxyInfo `json:"proxy,omitempty"`

	// Peers are the other members.
	// +optional
	// +listType=map
	// +listMapKey=clusterID
	// +kubebuilder:validation:MaxItems=1000
	Peers []Peer `json:"peers,omitempty"`

	// Removals are the latest peers that this member saw removed. Each counts as Left until
	// it is admitted anew, even if a backup of the leader brings its MemberCluster back.
	// +optional
	// +listType=map
	// +listMapKey=clusterID
	// +kubebuilder:validation:MaxItems=50
	Removals []Removal `json:"removals,omitempty"`
}

// Peer is the last known state of another member.
type Peer struct {
	ClusterID ClusterID   `json:"clusterID"`
	State     MemberState `json:"state"`

	// +optional
	Drained bool `json:"drained,omitempty"`

	// HeldUntil is set while a rebuilt leader does not know this peer. The peer
	// is retained, in its last state, until it rejoins or until this time.
	// +optional
	HeldUntil *metav1.Time `json:"heldUntil,omitempty"`

	// Labels are those of its MemberCluster, by which atoll.dev/export-to-selector selects.
	// +optional
	// +mapType=atomic
	Labels map[string]string `json:"labels,omitempty"`

	// KeptLabels are the keys of those Labels that are from before a rebuild of the leader.
	// Each holds until the new MemberCluster, which has MemberUID, has had that key.
	// +optional
	// +listType=atomic
	KeptLabels []string `json:"keptLabels,omitempty"`
	// +optional
	MemberUID types.UID `json:"memberUID,omitempty"`
}

// IsMember tells a member's ClusterSet from the leader's.
func (c *ClusterSet) IsMember() bool { return c.Spec.Leader != nil }

// Reserves reports whether a member neither exports from a Namespace nor imports into it.
func (c *ClusterSet) Reserves(namespace string) bool {
	return namespace == metav1.NamespaceSystem ||
		namespace == c.Namespace ||
		(c.IsMember() && namespace == c.Spec.Leader.Namespace)
}

// Imports reports whether a member imports Services into a Namespace.
func (c *ClusterSet) Imports(namespace string) bool {
	selected := len(c.Spec.ImportNamespaces) == 0 || slices.Contains(c.Spec.ImportNamespaces, namespace)
	return selected && !c.Reserves(namespace)
}

// Conditions returns the conditions, for reading and writing.
func (c *ClusterSet) Conditions() *[]metav1.Condition { return &c.Status.Conditions }

// ClusterSetList is a list of ClusterSets.
//
// +kubebuilder:object:root=true
type ClusterSetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ClusterSet `json:"items"`
}
