package datapath

import (
	"net/netip"

	"go4.org/netipx"
	"k8s.io/apimachinery/pkg/util/sets"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/network"
)

// planLocal leads from this Node to the gateway and, on a candidate, back to every Node.
func (p *planner) planLocal(peers []peer) {
	ownIPs := internalIPs(p.Node)
	if len(ownIPs) == 0 {
		p.probeNodes(nil)
		return
	}
	device := p.newDevice(Local, v1alpha1.NodeTunnelPort)
	device.Underlay = ownIPs[0]
	device.MAC = macOf(netip.AddrPortFrom(device.Underlay, device.Port))

	var transit netipx.IPSetBuilder
	macs := map[string]MAC{}
	reachesAll := p.MayBeGateway()
	for _, node := range p.Nodes {
		ip := sameFamily(device.Underlay, internalIPs(&node))
		// Every candidate is a remote, since it may know sooner than we do that it is the gateway.
		needed := reachesAll || p.mayBeGateway(&node)
		if !needed || !ip.IsValid() || node.Name == p.Node.Name {
			continue
		}
		remote := vxlanRemote(netip.AddrPortFrom(ip, device.Port), ip, p.ipv6)
		device.Remotes = append(device.Remotes, remote)
		macs[node.Name] = remote.MAC
		if reachesAll {
			pods := network.Intersect(network.AddressSet(node.Spec.PodCIDRs), p.own)
			transit.AddSet(pods)
			p.addRoutes(TableNodes, Local, remote, pods.Prefixes())
		}
		if p.isGateway(&node) {
			for _, peer := range peers {
				p.addRoutes(TablePeers, Local, remote, peer.podCIDRs)
			}
		}
	}
	p.Devices = append(p.Devices, device)
	p.Firewall.Transit = built(&transit)
	p.Firewall.Senders = device.senders()
	p.probeNodes(macs)
}

// probeNodes has the gateway and its standbys probe every other Node, and the rest only the gateway.
func (p *planner) probeNodes(macs map[string]MAC) {
	targets := sets.New[string]()
	if p.Gateway != nil {
		targets.Insert(p.Gateway.Spec.NodeName)
	}
	if p.ReportsReach() {
		for i := range p.Nodes {
			targets.Insert(p.Nodes[i].Name)
		}
	}
	for _, name := range sets.List(targets.Delete(p.Node.Name)) {
		p.Probes = append(p.Probes, Probe{Kind: p.probeKind(name), Name: name, To: p.self, MAC: macs[name]})
	}
}

func (p *planner) probeKind(node string) ProbeKind {
	switch {
	case p.IsGateway() && p.isStandby(node):
		return ProbeStandby
	case p.isStandby(p.Node.Name) && node == p.Gateway.Spec.NodeName:
		return ProbeGateway
	}
	return ProbeNode
}
