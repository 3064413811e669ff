package datapath

import (
	"net/netip"
	"slices"

	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/network"
	"atoll.dev/atoll/internal/network/election"
)

// Facts are all that a Plan depends on.
type Facts struct {
	// Set is nil in a cluster that is no member.
	Set *v1alpha1.ClusterSet
	// Node is the one to plan for, and is among Nodes.
	Node    *corev1.Node
	Nodes   []corev1.Node
	Gateway *v1alpha1.ClusterGateway
	Imports []v1alpha1.ClusterInfoImport
	// Leader are the addresses of the leader's API server.
	Leader []netip.Addr
	// Sealed are the Blackholes that stand.
	Sealed []netip.Prefix
}

// IsGateway reports whether the Node is the gateway.
func (f Facts) IsGateway() bool { return f.Gateway != nil && f.Gateway.Spec.NodeName == f.Node.Name }

// MayBeGateway reports whether the Node is the gateway or a candidate.
func (f Facts) MayBeGateway() bool {
	_, candidate := election.Consider(f.Node, "")
	return f.Set != nil && (candidate || f.IsGateway())
}

// The rules come before those of common CNIs.
const (
	priorityOutbound = 70 + iota
	priorityInbound
	priorityPeers
)

type planner struct {
	Facts
	Plan
	tunnel v1alpha1.Tunnel
	// own are the member's Pod addresses.
	own  *netipx.IPSet
	ipv6 bool
	// self is the member's TunnelAddress, and endpoint is where peers reach this Node as their gateway.
	self     netip.Addr
	endpoint netip.AddrPort
	sources  []netip.Addr
	// orphaned are the addresses of peers that have no gateway now.
	orphaned []netip.Prefix
}

// Make returns the Plan for a Node.
func Make(f Facts) Plan {
	if f.Set == nil {
		return Plan{}
	}
	p := &planner{Facts: f, tunnel: f.Set.Status.Tunnel.OrDefaults(), own: network.AddressSet(f.Set.Status.PodCIDRs), self: TunnelAddress(f.Set.Spec.ClusterID)}
	p.ipv6, p.sources = p.own.OverlapsPrefix(netip.PrefixFrom(netip.IPv6Unspecified(), 0)), sources(f.Node, p.own)
	if candidate, _ := election.Consider(f.Node, f.Set.Spec.GatewayIPPrecedence); f.IsGateway() {
		p.endpoint = endpointOf(f.Gateway.Spec.Gateway, p.tunnel)
	} else {
		p.endpoint = endpointOf(candidate.Spec.Gateway, p.tunnel)
	}
	peers := p.peers()
	if len(peers) == 0 && len(p.orphaned) == 0 {
		return Plan{}
	}

	var ours, theirs netipx.IPSetBuilder
	ours.AddSet(p.own)
	ours.Add(p.self)
	for _, prefix := range p.orphaned {
		p.Routes = append(p.Routes, Route{Table: TablePeers, To: prefix, Kind: Blackhole})
	}
	for _, peer := range peers {
		for _, prefix := range append(slices.Clip(peer.prefixes), single(peer.Address)) {
			theirs.AddPrefix(prefix)
			p.Routes = append(p.Routes, Route{Table: TablePeers, To: prefix, Kind: Blackhole})
		}
	}
	p.Firewall = &Firewall{Own: built(&ours), Peers: built(&theirs), Transit: &netipx.IPSet{}, Senders: map[string]*netipx.IPSet{}}
	p.rule(Rule{Priority: priorityPeers, Table: TablePeers})
	p.planLocal(peers)
	if p.MayBeGateway() && p.endpoint.IsValid() {
		p.planWAN(peers)
	}
	p.exempt()
	return p.Plan
}

// planLocal leads from this Node to the gateway and, on a candidate, back to every Node.
func (p *planner) planLocal(peers []peer) {
	own := internalIPs(p.Node)
	if len(own) == 0 {
		return
	}
	device := p.device(Local, v1alpha1.NodeTunnelPort)
	device.Underlay, device.MAC = own[0], macOf(netip.AddrPortFrom(own[0], v1alpha1.NodeTunnelPort))
	var senders, transit netipx.IPSetBuilder
	mayBeGateway := p.MayBeGateway()
	for i := range p.Nodes {
		node := &p.Nodes[i]
		ip := like(own[0], internalIPs(node))
		isGateway := p.Gateway != nil && p.Gateway.Spec.NodeName == node.Name
		// A candidate may know sooner than we do that it is the gateway.
		if _, candidate := election.Consider(node, ""); node.Name == p.Node.Name || !ip.IsValid() || !mayBeGateway && !isGateway && !candidate {
			continue
		}
		remote := vxlanRemote(netip.AddrPortFrom(ip, v1alpha1.NodeTunnelPort), ip, p.ipv6)
		device.Remotes = append(device.Remotes, remote)
		senders.Add(ip)
		if mayBeGateway {
			pods := intersect(network.AddressSet(node.Spec.PodCIDRs), p.own)
			transit.AddSet(pods)
			p.forward(TableNodes, Local, remote, pods.Prefixes())
		}
		if isGateway {
			for _, peer := range peers {
				p.forward(TablePeers, Local, remote, peer.prefixes)
			}
		}
	}
	p.Devices = append(p.Devices, device)
	p.Firewall.Transit, p.Firewall.Senders[Local] = built(&transit), built(&senders)
}

// planWAN leads from a candidate to the peers. Only the gateway sends its own Pods'
// packets that way, but any candidate passes on what reaches it: so a handover has no gap.
func (p *planner) planWAN(peers []peer) {
	tables := []int{TableWAN}
	if p.IsGateway() {
		tables = append(tables, TablePeers)
	}
	p.rule(Rule{Priority: priorityOutbound, Table: TableWAN, Device: Local})
	if p.tunnel.Mode == v1alpha1.TunnelNone {
		p.planPlain(peers)
		return
	}
	p.rule(Rule{Priority: priorityInbound, Table: TableNodes, Device: WAN})

	device := p.device(WAN, uint16(p.tunnel.Port))
	tunnels := map[string]Tunnel{}
	var senders netipx.IPSetBuilder
	for _, peer := range peers {
		if tunnels[peer.id] = peer.Tunnel; peer.Obstacle != nil {
			continue
		}
		prefixes := append(slices.Clip(peer.prefixes), single(peer.Address))
		remote := Remote{Endpoint: peer.Endpoint, PublicKey: peer.publicKey, Prefixes: prefixes}
		if p.tunnel.Mode == v1alpha1.TunnelVXLAN {
			remote = vxlanRemote(peer.Endpoint, peer.Address, p.ipv6)
		}
		device.Remotes = append(device.Remotes, remote)
		senders.Add(peer.Endpoint.Addr())
		for _, table := range tables {
			p.forward(table, WAN, remote, prefixes)
		}
	}
	if p.tunnel.Mode == v1alpha1.TunnelVXLAN {
		device.MAC, device.Underlay = macOf(p.endpoint), netip.PrefixFrom(p.endpoint.Addr(), 0).Masked().Addr()
		p.Firewall.Senders[WAN] = built(&senders)
	} else {
		device.WireGuard, device.Active = true, p.IsGateway()
	}
	if p.Devices = append(p.Devices, device); p.IsGateway() {
		p.Tunnels = tunnels
	}
}

// planPlain is for a network that routes the Pod CIDRs between gateways itself.
func (p *planner) planPlain(peers []peer) {
	if p.IsGateway() {
		p.Firewall.Sources = p.sources
	}
	for _, peer := range peers {
		for _, prefix := range peer.prefixes {
			p.Rules = append(p.Rules, Rule{Priority: priorityInbound, Table: TableNodes, IPv6: prefix.Addr().Is6(), From: prefix})
			if p.IsGateway() {
				p.Routes = append(p.Routes, Route{Table: TablePeers, To: prefix, Kind: Throw})
			}
		}
	}
}

// exempt keeps the addresses that carry the tunnels, and the leader's, out of them.
func (p *planner) exempt() {
	addresses := slices.Clone(p.Leader)
	for i := range p.Nodes {
		addresses = append(addresses, internalIPs(&p.Nodes[i])...)
	}
	for i := range p.Imports {
		for _, gateway := range p.Imports[i].Spec.Gateways {
			addresses = append(addresses, endpointOf(gateway, p.tunnel).Addr())
		}
	}
	var rest netipx.IPSetBuilder
	rest.AddSet(p.Firewall.Peers)
	for _, address := range addresses {
		if address = address.Unmap(); p.Firewall.Peers.Contains(address) {
			rest.Remove(address)
			p.Routes = append(p.Routes, Route{Table: TablePeers, To: single(address), Kind: Throw})
		}
	}
	p.Firewall.Peers = built(&rest)
}

func (p *planner) device(name string, port uint16) Device {
	return Device{Name: name, Port: port, MTU: int(p.tunnel.MTU), Addresses: append(slices.Clip(p.sources), p.self)}
}

func (p *planner) forward(table int, device string, to Remote, prefixes []netip.Prefix) {
	for _, prefix := range prefixes {
		source := like(prefix.Addr(), p.sources)
		if prefix.IsSingleIP() && IsTunnelAddress(prefix.Addr()) {
			source = p.self
		}
		p.Routes = append(p.Routes, Route{Table: table, To: prefix, Device: device, Via: to.hop(prefix), Source: source})
	}
}

// rule adds one for each IP family. IPv4 always has one, for the probes.
func (p *planner) rule(r Rule) {
	if p.Rules = append(p.Rules, r); p.ipv6 {
		r.IPv6 = true
		p.Rules = append(p.Rules, r)
	}
}
