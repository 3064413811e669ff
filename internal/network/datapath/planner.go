package datapath

import (
	"net/netip"
	"slices"

	"go4.org/netipx"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/network"
)

// planner builds one Plan. All its other fields follow from the Facts, and do not change.
type planner struct {
	Plan
	Facts
	tunnel v1alpha1.Tunnel
	// own are the member's Pod addresses.
	own  *netipx.IPSet
	ipv6 bool
	// self is the member's TunnelAddress.
	self netip.Addr
	// probed are the TunnelAddresses of this member and its peers. No import may take one: its probes would fail.
	probed *netipx.IPSet
	// endpoint is where peers reach this Node as their gateway.
	endpoint netip.AddrPort
	// asCandidate is the Node's candidateAddress.
	asCandidate netip.Addr
	// sources are the Node's hostSources.
	sources []netip.Addr
}

func newPlanner(f Facts) *planner {
	tunnel := f.Set.Status.Tunnel.OrDefaults()
	own := network.AddressSet(f.Set.Status.PodCIDRs)
	var probed netipx.IPSetBuilder
	probed.Add(TunnelAddress(f.Set.Spec.ClusterID))
	for i := range f.Imports {
		probed.Add(TunnelAddress(f.Imports[i].Name))
	}
	endpoint := network.Endpoint(f.asGateway(), tunnel.Port)
	return &planner{
		Facts:       f,
		tunnel:      tunnel,
		own:         own,
		ipv6:        own.OverlapsPrefix(wholeFamily(netip.IPv6Unspecified())),
		self:        TunnelAddress(f.Set.Spec.ClusterID),
		probed:      built(&probed),
		endpoint:    endpoint,
		asCandidate: candidateAddress(f.Set.Spec.ClusterID, endpoint),
		sources:     hostSources(f.Node, own),
	}
}

// Make returns the Plan for a Node.
func Make(f Facts) Plan {
	if f.Set == nil {
		return Plan{}
	}
	p := newPlanner(f)
	peers, unclaimed := p.peers()
	orphaned := p.orphaned(unclaimed)
	if len(peers) == 0 && len(orphaned) == 0 {
		return Plan{}
	}

	var theirs, probers []netip.Prefix
	p.PodCIDRs = map[string][]netip.Prefix{}
	for _, peer := range peers {
		p.PodCIDRs[peer.id] = peer.podCIDRs
		theirs = append(theirs, peer.destinations()...)
		probers = append(probers, peer.probers()...)
	}
	for _, prefix := range slices.Concat(orphaned, theirs) {
		p.Routes = append(p.Routes, Route{Table: TablePeers, To: prefix, Kind: Blackhole})
	}
	p.Firewall = &Firewall{
		Own:     setOf(append(p.own.Prefixes(), single(p.self), single(p.asCandidate))),
		Peers:   setOf(theirs),
		Transit: &netipx.IPSet{},
		Probed:  []netip.Addr{p.self, p.asCandidate},
		Probers: setOf(probers),
		Nodes:   network.Intersect(nodeAddresses(p.Nodes), p.own),
		AllPods: f.Set.Spec.Ingress == v1alpha1.IngressAll,
	}
	p.addRule(Rule{Priority: priorityPeers, Table: TablePeers})
	p.planLocal(peers)
	if p.MayBeGateway() && p.endpoint.IsValid() {
		p.planWAN(peers)
	}
	p.exemptUnderlay()
	return p.Plan
}

// exemptUnderlay keeps the addresses that carry the tunnels, and the leader's, out of them.
func (p *planner) exemptUnderlay() {
	addresses := slices.Clone(p.Leader)
	for i := range p.Nodes {
		addresses = append(addresses, internalIPs(&p.Nodes[i])...)
	}
	for i := range p.Imports {
		if gateways := p.Imports[i].Spec.Gateways; len(gateways) > 0 {
			addresses = append(addresses, network.Endpoint(gateways[0], p.tunnel.Port).Addr())
		}
	}
	var rest netipx.IPSetBuilder
	rest.AddSet(p.Firewall.Peers)
	for _, address := range addresses {
		if ip := address.Unmap(); p.Firewall.Peers.Contains(ip) && !p.Firewall.Probers.Contains(ip) {
			rest.Remove(ip)
			p.Routes = append(p.Routes, Route{Table: TablePeers, To: single(ip), Kind: Throw})
		}
	}
	p.Firewall.Peers = built(&rest)
}

func (p *planner) newDevice(name string, port uint16) Device {
	return Device{Name: name, Port: port, MTU: int(p.tunnel.MTU), Addresses: append(slices.Clip(p.sources), p.self)}
}

// addRoutes leads some destinations through a device to one of its remotes.
func (p *planner) addRoutes(table int, device string, to Remote, destinations []netip.Prefix) {
	for _, prefix := range destinations {
		source := sameFamily(prefix.Addr(), p.sources)
		if prefix.IsSingleIP() && IsTunnelAddress(prefix.Addr()) {
			source = p.self
		}
		p.Routes = append(p.Routes,
			Route{Table: table, To: prefix, Device: device, Via: to.hop(prefix), Source: source})
	}
}

// addRule adds one for each IP family. IPv4 always has one, for the probes.
func (p *planner) addRule(r Rule) {
	p.Rules = append(p.Rules, r)
	if p.ipv6 {
		r.IPv6 = true
		p.Rules = append(p.Rules, r)
	}
}
