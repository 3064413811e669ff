package datapath

import (
	"net/netip"

	"go4.org/netipx"

	"atoll.dev/atoll/internal/problem"
)

// The devices.
const (
	// Local is the VXLAN tunnel between a member's Nodes and its gateway.
	Local = "atoll-local"
	// WAN is the tunnel between gateways. Every candidate has it, to be ready for its turn.
	WAN = "atoll-wan"
)

// The routing tables.
const (
	// TableWAN leads to peers through this Node's own WAN.
	TableWAN = 4870 + iota
	// TableNodes leads to the Pods of other Nodes through Local, the way that their answers take.
	TableNodes
	// TablePeers leads to peers through the gateway, whichever Node that is.
	TablePeers
)

// The priorities of the routing rules. They come before those of common CNIs.
const (
	priorityOutbound = 70 + iota
	priorityInbound
	priorityPeers
)

// Plan is all that Atoll puts on one Node. The zero value is a clean Node.
type Plan struct {
	Devices  []Device
	Routes   []Route
	Rules    []Rule
	Firewall *Firewall

	// Tunnels are the gateway's, by cluster ID.
	Tunnels map[string]Tunnel
	Probes  []Probe
	// PodCIDRs are each peer's, by cluster ID.
	PodCIDRs map[string][]netip.Prefix
}

// Tunnel is the way to one peer.
type Tunnel struct {
	// Address is where the peer's gateway answers probes.
	Address netip.Addr
	// Published is the gateway in the peer's import. Endpoint is that, or the standby which has since taken over.
	Published, Endpoint netip.AddrPort
	// Problem is set if there can be no tunnel.
	Problem *problem.Problem
}

// Device is one end of a tunnel.
type Device struct {
	Name string
	Port uint16
	MTU  int
	// Addresses are the sources of the Node's own packets.
	Addresses []netip.Addr
	Remotes   []Remote

	// Underlay and MAC are for VXLAN. An unspecified Underlay tells only the IP family.
	Underlay netip.Addr
	MAC      MAC

	// WireGuard is set if it is not VXLAN.
	WireGuard bool
	// Active makes WireGuard start a handshake with each remote, without waiting for traffic.
	Active bool
}

// MAC is an Ethernet address.
type MAC [6]byte

// Remote is another end of a tunnel.
type Remote struct {
	Endpoint netip.AddrPort

	// MAC and Hops are for VXLAN. A route leads to the Remote by naming one of the Hops.
	MAC  MAC
	Hops []netip.Addr

	// PublicKey and Prefixes are for WireGuard.
	PublicKey string
	Prefixes  []netip.Prefix
}

// Route is one entry of a table.
type Route struct {
	Table int
	To    netip.Prefix
	Kind  RouteKind

	// The rest is for Forward.
	Device      string
	Via, Source netip.Addr
}

// RouteKind is what a Route does.
type RouteKind int

// The values of RouteKind.
const (
	Forward RouteKind = iota
	// Throw leaves the packet to the Node's other routes.
	Throw
	// Blackhole lies beneath another route, and drops the packet when that is gone with its device.
	Blackhole
)

// Rule sends packets to a table.
type Rule struct {
	Priority, Table int
	IPv6            bool
	// Device and From limit it to packets that came in by that device, or from those addresses.
	Device string
	From   netip.Prefix
}

// Firewall is the content of the nftables table.
type Firewall struct {
	// Own and Peers are the addresses on the two sides of the tunnels. Transit is the part of Own on other Nodes.
	Own, Peers, Transit *netipx.IPSet
	// Sources replace that of a packet to Peers which is not from Own. Only a gateway with no tunnel has them:
	// elsewhere the routes see to it.
	Sources []netip.Addr
	// Senders may send to the port of Local. It is nil without that device.
	Senders *netipx.IPSet
	// Gateways may send to the port of a VXLAN WAN. Each has the addresses whose packets it may bring.
	Gateways map[netip.Addr]*netipx.IPSet

	// Probed may be pinged by Probers, who may do nothing else.
	Probed  []netip.Addr
	Probers *netipx.IPSet
	// Nodes are the addresses in Own that are Nodes' own.
	Nodes *netipx.IPSet
	// AllPods lets peers connect to any Pod. Otherwise they may only to the kernel's openings.
	AllPods bool
}
