package datapath

import (
	"atoll.dev/atoll/apis/v1alpha1"
)

// planWAN leads from a candidate to the peers. Only the gateway sends its own Pods'
// packets that way, but any candidate passes on what reaches it: so a handover has no gap.
func (p *planner) planWAN(peers []peer) {
	p.addRule(Rule{Priority: priorityOutbound, Table: TableWAN, Device: Local})
	if p.tunnel.Mode == v1alpha1.TunnelNone {
		p.planWithoutTunnel(peers)
		return
	}
	p.addRule(Rule{Priority: priorityInbound, Table: TableNodes, Device: WAN})

	device := p.newDevice(WAN, uint16(p.tunnel.Port))
	tunnels := map[string]Tunnel{}
	for _, peer := range peers {
		tunnels[peer.id] = peer.Tunnel
		if peer.Problem != nil {
			continue
		}
		remote := Remote{Endpoint: peer.Endpoint, PublicKey: peer.publicKey, Prefixes: peer.destinations}
		if p.tunnel.Mode == v1alpha1.TunnelVXLAN {
			remote = vxlanRemote(peer.Endpoint, peer.Address, p.ipv6)
		}
		device.Remotes = append(device.Remotes, remote)
		p.addRoutes(TableWAN, WAN, remote, peer.destinations)
		if p.IsGateway() {
			p.addRoutes(TablePeers, WAN, remote, peer.destinations)
		}
	}
	if p.tunnel.Mode == v1alpha1.TunnelVXLAN {
		device.MAC = macOf(p.endpoint)
		device.Underlay = wholeFamily(p.endpoint.Addr()).Addr()
		p.Firewall.Senders[WAN] = device.senders()
	} else {
		device.WireGuard, device.Active = true, p.IsGateway()
	}
	p.Devices = append(p.Devices, device)
	if p.IsGateway() {
		p.Tunnels = tunnels
	}
}

// planWithoutTunnel is for a network that routes the Pod CIDRs between gateways itself.
func (p *planner) planWithoutTunnel(peers []peer) {
	if p.IsGateway() {
		p.Firewall.Sources = p.sources
	}
	for _, peer := range peers {
		for _, prefix := range peer.podCIDRs {
			p.Rules = append(p.Rules,
				Rule{Priority: priorityInbound, Table: TableNodes, IPv6: prefix.Addr().Is6(), From: prefix})
			if p.IsGateway() {
				p.Routes = append(p.Routes, Route{Table: TablePeers, To: prefix, Kind: Throw})
			}
		}
	}
}
