package v1alpha1

import (
	"cmp"

	"k8s.io/apimachinery/pkg/api/meta"
)

// The defaults for the tunnel settings that the leader's ClusterSet leaves out.
const (
	DefaultTunnelPort = 4871
	// DefaultTunnelMTU leaves room for WireGuard over IPv6 on a network of 1,460 bytes.
	DefaultTunnelMTU = 1380
)

// NodeTunnelPort is the UDP port of the VXLAN tunnel between a member's Nodes and its gateway.
const NodeTunnelPort = 4872

// Tunnel is how gateways carry traffic between members.
type Tunnel struct {
	// Mode is WireGuard by default.
	// +optional
	Mode TunnelMode `json:"mode,omitempty"`

	// Port is the UDP port on which gateways listen, 4871 by default.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	// +kubebuilder:validation:XValidation:rule="self != 4872",message="port 4872 is taken by the tunnel within each member"
	Port int32 `json:"port,omitempty"`

	// MTU is the largest packet that a tunnel takes, 1380 by default. The network
	// between gateways must take 80 bytes more.
	// +optional
	// +kubebuilder:validation:Minimum=1280
	// +kubebuilder:validation:Maximum=8920
	MTU int32 `json:"mtu,omitempty"`
}

// TunnelMode is what gateways wrap packets in. With None they hand them to the network as they are.
//
// +kubebuilder:validation:Enum=WireGuard;VXLAN;None
type TunnelMode string

// The values of TunnelMode.
const (
	TunnelWireGuard TunnelMode = "WireGuard"
	TunnelVXLAN     TunnelMode = "VXLAN"
	TunnelNone      TunnelMode = "None"
)

// Ingress is what a tunnel lets in: connections to exported endpoints on their
// exported ports, or to all Pods. It never lets in a connection to a Node.
//
// +kubebuilder:validation:Enum=Exported;All
type Ingress string

// The values of Ingress.
const (
	IngressExported Ingress = "Exported"
	IngressAll      Ingress = "All"
)

// Or takes from other what t leaves out.
func (t Tunnel) Or(other Tunnel) Tunnel {
	return Tunnel{Mode: cmp.Or(t.Mode, other.Mode), Port: cmp.Or(t.Port, other.Port), MTU: cmp.Or(t.MTU, other.MTU)}
}

// OrDefaults fills in what t leaves out.
func (t Tunnel) OrDefaults() Tunnel {
	return t.Or(Tunnel{Mode: TunnelWireGuard, Port: DefaultTunnelPort, MTU: DefaultTunnelMTU})
}

// SharesNetwork reports whether a member reaches the Pods of a peer without a gateway.
func (c *ClusterSet) SharesNetwork(peer *ClusterInfo) bool {
	return c.Spec.Network != "" && c.Spec.Network == peer.Network
}

// HasAgents reports whether Atoll's agents run in a member. Without them, the way to peers is the network's own.
func (c *ClusterSet) HasAgents() bool {
	return meta.FindStatusCondition(c.Status.Conditions, ConditionGatewayReachable) != nil
}

// TunnelsTo reports whether a member has a tunnel to a peer.
func (c *ClusterSet) TunnelsTo(peer *ClusterInfo) bool {
	return c.PathTo(peer) == PathTunnel && c.Status.Tunnel.Mode != TunnelNone
}
