package v1alpha1

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
)

// Path is how the Pods of two members reach each other.
type Path string

// The values of Path, from best to worst.
const (
	// PathDirect is for members on one network. Nothing of Atoll's is in the way.
	PathDirect Path = "Direct"
	// PathTunnel leads through the agents. Pods keep their addresses.
	PathTunnel Path = "Tunnel"
	// PathProxy leads through both members' proxies. It needs nothing of the CNI.
	PathProxy Path = "Proxy"
	// PathNone is for two members that offer no path in common.
	PathNone Path = "None"
)

// DefaultProxyPort is the TCP port on which a member's proxies take links.
const DefaultProxyPort = 4873

// MaxProxyAddresses is the most addresses that a member's proxy may have.
const MaxProxyAddresses = 8

// HostPort is a host name or an IP address, and a port: "proxy.example.com:4873" or "[2001:db8::7]:4873".
//
// +kubebuilder:validation:MaxLength=260
// +kubebuilder:validation:Pattern=`^([-.a-zA-Z0-9]+|\[[:.0-9a-fA-F]+\]):([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])$`
type HostPort = string

// ProxySettings are a member's choices for its proxy.
type ProxySettings struct {
	// Addresses are where peers dial the proxy. By default they are read from the
	// Service atoll-proxy. A member that has none is outbound only.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	Addresses []HostPort `json:"addresses,omitempty"`
}

// ProxyInfo is how to reach a member's proxy, and how to know it.
type ProxyInfo struct {
	// Addresses are where peers dial. A member that has none is outbound only.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	Addresses []HostPort `json:"addresses,omitempty"`

	// PublicKeys are in PKIX form and base64, oldest first. There are two during a rotation.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=2
	// +kubebuilder:validation:items:MaxLength=1024
	PublicKeys []string `json:"publicKeys,omitempty"`

	// Only is set if no other path can lead to the member, since its Pods' addresses mean nothing elsewhere.
	// +optional
	Only bool `json:"only,omitempty"`
}

// The conditions of paths.
const (
	// ConditionPathFound is on a ClusterInfoImport, and false, while the two members have no path.
	ConditionPathFound = "PathFound"
	// ConditionTunnelPossible is on a member's ClusterSet, and false, while its agents find that no
	// tunnel can work with the cluster's CNI. The member then offers none, whatever spec.paths says.
	ConditionTunnelPossible = "TunnelPossible"
	// ConditionProxyReady is on a ClusterInfoImport where both members offer the Proxy path: their proxies have a link.
	ConditionProxyReady = "ProxyReady"
	// ConditionProxyAddressReached is on a ClusterInfoImport, and false, while the proxies have
	// links to the peer only at addresses that it no longer publishes, and cannot reach the new ones.
	ConditionProxyAddressReached = "ProxyAddressReached"
	// ConditionProxyRunning is on the ClusterSet of a member that offers the Proxy path: it has a replica and a key.
	ConditionProxyRunning = "ProxyRunning"
	// ConditionGatewayGranted is on a MemberCluster and on that member's ClusterGateway, and false,
	// while the leader refuses the member's gateway and accepts its proxy.
	ConditionGatewayGranted = "GatewayGranted"
)

// Why a path does not work.
const (
	ReasonNoPath       = "NoPath"
	ReasonLinkDown     = "LinkDown"
	ReasonNoLocalProxy = "NoLocalProxy"
	ReasonInvalidKey   = "InvalidKey"
	// ReasonUnsuitableCNI is for Pods that are outside spec.podCIDRs, or pass by the kernel's routing.
	ReasonUnsuitableCNI = "UnsuitableCNI"
	// ReasonAddressUnreachable is for a peer's new address.
	ReasonAddressUnreachable = "AddressUnreachable"
	// ReasonProtocolNotProxied is for SCTP.
	ReasonProtocolNotProxied = "ProtocolNotProxied"
	// ReasonTooManyHosts is for a headless Service with more named Pods than get an address of their own.
	ReasonTooManyHosts = "TooManyHosts"
	// ReasonTooManyListeners is for a member whose proxies have no port left.
	ReasonTooManyListeners = "TooManyListeners"
	// ReasonAmbiguousAddress is for endpoints whose addresses could be another member's too.
	ReasonAmbiguousAddress = "AmbiguousAddress"
)

// OfferedPaths returns the paths that a member offers its peers at this moment.
func (c *ClusterSet) OfferedPaths() []Path {
	switch {
	case len(c.Status.Paths) > 0:
		return c.Status.Paths
	case c.TunnelRuledOut():
		return nil
	case c.HasDeclared():
		return []Path{PathTunnel}
	}
	return c.Spec.WantedPaths()
}

// TunnelRuledOut reports whether a member has found that no tunnel can work with its CNI.
func (c *ClusterSet) TunnelRuledOut() bool {
	return meta.IsStatusConditionFalse(c.Status.Conditions, ConditionTunnelPossible)
}

// WantedPaths returns Paths, or its default.
func (s *ClusterSetSpec) WantedPaths() []Path {
	if len(s.Paths) == 0 {
		return []Path{PathTunnel}
	}
	return s.Paths
}

// HasDeclared reports whether a member's controller has looked at its networks and its paths.
func (c *ClusterSet) HasDeclared() bool {
	return len(c.Status.Paths) > 0 || meta.FindStatusCondition(c.Status.Conditions, ConditionCIDRsKnown) != nil
}

// Offers reports whether a member offers a path.
func (c *ClusterSet) Offers(path Path) bool { return slices.Contains(c.OfferedPaths(), path) }

// ProxyOnly reports whether a member keeps its Pods' addresses to itself. A new one does until it knows better.
func (c *ClusterSet) ProxyOnly() bool {
	return c.Offers(PathProxy) && (c.Status.Proxy == nil || c.Status.Proxy.Only)
}

// PathTo returns the best path that a member has to a peer, given the spec of its ClusterInfoImport.
// That has only the parts of the peer's ClusterInfo which this member can use.
func (c *ClusterSet) PathTo(peer *ClusterInfo) Path {
	switch {
	case c.SharesNetwork(peer):
		return PathDirect
	case len(peer.Gateways) > 0:
		return PathTunnel
	case peer.Proxy != nil:
		return PathProxy
	}
	return PathNone
}
