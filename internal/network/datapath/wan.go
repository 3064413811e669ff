package datapath

import (
	"net/netip"
	"slices"

	"go4.org/netipx"
	"k8s.io/apimachinery/pkg/util/sets"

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
	device.Addresses = append(device.Addresses, p.asCandidate)
	for _, peer := range peers {
		if peer.Problem == nil {
			device.Remotes = append(device.Remotes, p.planTunnel(peer)...)
		}
	}
	if p.tunnel.Mode == v1alpha1.TunnelVXLAN {
		device.MAC = macOf(p.endpoint)
		device.Underlay = wholeFamily(p.endpoint.Addr()).Addr()
		p.Firewall.Gateways = sourcesByGateway(peers)
	} else {
		device.WireGuard, device.Active = true, p.IsGateway()
	}
	p.Devices = append(p.Devices, device)
	p.probePeers(peers)
}

// planTunnel leads to a peer's Pods, and back to where its probes come from. It returns the peer's remotes.
func (p *planner) planTunnel(to peer) []Remote {
	var standbys []Remote
	probers := []netip.Prefix{single(to.Address)}
	for _, c := range to.candidates {
		if c.endpoint == to.Endpoint {
			probers = append(probers, single(c.address))
			continue
		}
		own := []netip.Prefix{single(c.address)}
		standby := p.wanRemote(c, own)
		p.addRoutes(TablePeers, WAN, standby, own)
		standbys = append(standbys, standby)
	}
	gateway := p.wanRemote(candidate{to.Endpoint, to.publicKey, to.Address}, slices.Concat(to.podCIDRs, probers))
	p.addRoutes(TablePeers, WAN, gateway, probers)
	p.addRoutes(TableWAN, WAN, gateway, to.podCIDRs)
	if p.IsGateway() {
		p.addRoutes(TablePeers, WAN, gateway, to.podCIDRs)
	}
	return append([]Remote{gateway}, standbys...)
}

func (p *planner) wanRemote(c candidate, prefixes []netip.Prefix) Remote {
	if p.tunnel.Mode == v1alpha1.TunnelVXLAN {
		return vxlanRemote(c.endpoint, c.address, p.ipv6)
	}
	return Remote{Endpoint: c.endpoint, PublicKey: c.publicKey, Prefixes: prefixes}
}

// sourcesByGateway does for VXLAN what WireGuard's keys do: it ties each peer's addresses to that peer.
func sourcesByGateway(peers []peer) map[netip.Addr]*netipx.IPSet {
	prefixes := map[netip.Addr][]netip.Prefix{}
	for _, peer := range peers {
		if peer.Problem != nil {
			continue
		}
		senders := sets.New(peer.Endpoint.Addr())
		for _, c := range peer.candidates {
			senders.Insert(c.endpoint.Addr())
		}
		for sender := range senders {
			prefixes[sender] = append(prefixes[sender], peer.destinations()...)
		}
	}
	sources := map[netip.Addr]*netipx.IPSet{}
	for sender, all := range prefixes {
		sources[sender] = setOf(all)
	}
	return sources
}

func (p *planner) probePeers(peers []peer) {
	if p.IsGateway() {
		p.Tunnels = map[string]Tunnel{}
	}
	for _, peer := range peers {
		probe := Probe{Kind: ProbePeer, Name: peer.id, From: p.asCandidate, To: peer.Address}
		if peer.Problem == nil {
			probe.Endpoint = peer.Endpoint
		}
		if p.ReportsReach() {
			p.Probes = append(p.Probes, probe)
		}
		if p.IsGateway() {
			probe.Kind, probe.From = ProbeTunnel, p.self
			p.Probes = append(p.Probes, probe)
			p.Tunnels[peer.id] = peer.Tunnel
			p.claimGateway(peer)
		}
	}
}

// claimGateway tells all of a peer's candidates, since its gateway may have died together with ours.
func (p *planner) claimGateway(to peer) {
	for _, c := range to.candidates {
		p.Probes = append(p.Probes, Probe{
			Kind: ProbeCandidate, Name: to.id, From: p.asCandidate, To: c.address, Endpoint: c.endpoint,
			Term: termOf(p.Gateway),
		})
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
