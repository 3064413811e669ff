package datapath

import (
	"cmp"
	"net/netip"
	"slices"

	"go4.org/netipx"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/network"
	"atoll.dev/atoll/internal/problem"
)

// peer is a member that is reached through the gateway.
type peer struct {
	Tunnel
	id, publicKey string
	podCIDRs      []netip.Prefix
	// gateways are all that it has published: its gateway, and then the standbys.
	gateways []v1alpha1.Gateway
	// move may be nil.
	move *v1alpha1.GatewayMove
	// candidates are those of them whose probes are answered.
	candidates []candidate
}

// probers returns the addresses from which the peer sends probes.
func (p peer) probers() []netip.Prefix {
	all := []netip.Prefix{single(p.Address)}
	for _, c := range p.candidates {
		all = append(all, single(c.address))
	}
	return all
}

func (p peer) destinations() []netip.Prefix { return slices.Concat(p.podCIDRs, p.probers()) }

// peers gives each peer the part of its Pod CIDRs that is in one of our IP families, and is neither ours nor that of an
// older import: an import is input, and must not take our own addresses. It also returns the addresses that are left.
func (p *planner) peers() (peers []peer, unclaimed *netipx.IPSet) {
	var free netipx.IPSetBuilder
	for _, prefix := range p.own.Prefixes() {
		free.AddPrefix(wholeFamily(prefix.Addr()))
	}
	free.RemoveSet(network.AddressSet(p.Set.Status.PodCIDRs, p.Set.Status.ServiceCIDRs))
	free.RemoveSet(p.probed)

	for _, imported := range slices.SortedFunc(slices.Values(p.Imports), byAge) {
		info := &imported.Spec.ClusterInfo
		claimed := network.Intersect(network.AddressSet(info.PodCIDRs), built(&free))
		free.RemoveSet(claimed)
		if p.Set.SharesNetwork(info) || len(info.Gateways) == 0 {
			continue
		}
		published := network.Endpoint(info.Gateways[0], p.tunnel.Port)
		next := peer{
			Tunnel: Tunnel{
				Address:   TunnelAddress(imported.Name),
				Published: published,
				Endpoint:  published,
			},
			id:        imported.Name,
			publicKey: info.Gateways[0].PublicKey,
			podCIDRs:  claimed.Prefixes(),
			gateways:  info.Gateways,
			move:      imported.Status.GatewayMove,
		}
		next.Problem = p.tunnelProblem(next, peers)
		peers = append(peers, next)
	}
	p.addCandidates(peers)
	for i := range peers {
		peers[i].followMove()
	}
	return peers, built(&free)
}

func byAge(a, b v1alpha1.ClusterInfoImport) int {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
}

// tunnelProblem says why there can be no tunnel to a peer, or returns nil.
func (p *planner) tunnelProblem(to peer, older []peer) *problem.Problem {
	switch {
	case p.probed.Contains(to.Endpoint.Addr()):
		return problem.New(v1alpha1.ReasonGatewayTaken,
			"the gateway of %s is at %s, which is an address inside the tunnels: annotate its Node with another in %s",
			to.id, to.Endpoint.Addr(), v1alpha1.AnnotationGatewayIP)
	case p.tunnel.Mode == v1alpha1.TunnelWireGuard && (to.publicKey == "" || slices.ContainsFunc(older, to.sharesKey)):
		return problem.New(v1alpha1.ReasonNoPublicKey,
			"the gateway of %s has no WireGuard key of its own: "+
				"run `atollctl status` there, and see that its agents run", to.id)
	case p.tunnel.Mode == v1alpha1.TunnelVXLAN && to.Endpoint.Addr().Is4() != p.endpoint.Addr().Is4():
		return problem.New(v1alpha1.ReasonIPFamilyMismatch,
			"VXLAN cannot join the gateway of %s to one of another IP family: "+
				"annotate the Nodes of one with %s, or use WireGuard", to.id, v1alpha1.AnnotationGatewayIP)
	}
	return nil
}

func (p peer) sharesKey(other peer) bool { return network.SameKey(p.publicKey, other.publicKey) }

// orphaned returns the blackholes to keep while a member that is in the set has no import, as when it has lost its
// gateway. Its endpoints may still be imported, and packets for them would leave by the default route.
func (p *planner) orphaned(unclaimed *netipx.IPSet) []netip.Prefix {
	for _, member := range p.Set.Status.Peers {
		inSet := member.State == v1alpha1.MemberReady || member.State == v1alpha1.MemberUnreachable
		if inSet && !p.hasImport(member.ClusterID) {
			return network.Intersect(setOf(p.Blackholes), unclaimed).Prefixes()
		}
	}
	return nil
}

func (p *planner) hasImport(clusterID string) bool {
	return slices.ContainsFunc(p.Imports, func(i v1alpha1.ClusterInfoImport) bool { return i.Name == clusterID })
}
