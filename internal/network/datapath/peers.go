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
	prefixes      []netip.Prefix
}

// peers gives each the part of its Pod CIDRs that is in one of our families, and
// is neither ours nor another's: an import is input, and must not take our own addresses.
func (p *planner) peers() (peers []peer) {
	imports := slices.SortedFunc(slices.Values(p.Imports), func(a, b v1alpha1.ClusterInfoImport) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	var free netipx.IPSetBuilder
	for _, prefix := range p.own.Prefixes() {
		free.AddPrefix(netip.PrefixFrom(prefix.Addr(), 0).Masked())
	}
	free.RemoveSet(network.AddressSet(p.Set.Status.PodCIDRs, p.Set.Status.ServiceCIDRs))
	keys := map[string]bool{"": true}
	for i := range imports {
		info := &imports[i].Spec.ClusterInfo
		claimed := intersect(network.AddressSet(info.PodCIDRs), built(&free))
		if free.RemoveSet(claimed); p.Set.SharesNetwork(info) || len(info.Gateways) == 0 {
			continue
		}
		next := peer{id: imports[i].Name, publicKey: info.Gateways[0].PublicKey, prefixes: claimed.Prefixes()}
		next.Address, next.Endpoint = TunnelAddress(next.id), endpointOf(info.Gateways[0], p.tunnel)
		switch {
		case p.tunnel.Mode == v1alpha1.TunnelWireGuard && keys[next.publicKey]:
			next.Obstacle = problem.New(v1alpha1.ReasonNoPublicKey,
				"the gateway of %s has no WireGuard key of its own: run `atollctl status` there, and see that its agents run", next.id)
		case p.tunnel.Mode == v1alpha1.TunnelVXLAN && next.Endpoint.Addr().Is4() != p.endpoint.Addr().Is4():
			next.Obstacle = problem.New(v1alpha1.ReasonIPFamilyMismatch,
				"VXLAN cannot join the gateway of %s to one of another IP family: annotate the Nodes of one with %s, or use WireGuard", next.id, v1alpha1.AnnotationGatewayIP)
		}
		keys[next.publicKey], peers = true, append(peers, next)
	}
	if p.someoneIsMissing() {
		// Its endpoints may still be imported, and packets for them would leave by the default route.
		var sealed netipx.IPSetBuilder
		for _, prefix := range p.Sealed {
			sealed.AddPrefix(prefix)
		}
		p.orphaned = intersect(built(&sealed), built(&free)).Prefixes()
	}
	return peers
}

// someoneIsMissing reports whether a member that is in the set has no import.
func (p *planner) someoneIsMissing() bool {
	imported := map[string]bool{}
	for i := range p.Imports {
		imported[p.Imports[i].Name] = true
	}
	return slices.ContainsFunc(p.Set.Status.Peers, func(known v1alpha1.Peer) bool {
		return !imported[known.ClusterID] && (known.State == v1alpha1.MemberReady || known.State == v1alpha1.MemberUnreachable)
	})
}
