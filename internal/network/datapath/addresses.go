package datapath

import (
	"crypto/sha256"
	"net/netip"

	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"

	"atoll.dev/atoll/internal/network"
)

// Each end computes the other's addresses, so none is allocated or published.
// Members of different releases must agree on these functions.

// tunnelAddresses is reserved space, from which no Pod network is taken by default.
var tunnelAddresses = netip.MustParsePrefix("240.0.0.0/5")

// TunnelAddress returns the address of a member's gateway inside the tunnels.
func TunnelAddress(clusterID string) netip.Addr {
	sum := sha256.Sum256([]byte(clusterID))
	return netip.AddrFrom4([4]byte{240 | sum[0]&7, sum[1], sum[2], sum[3]})
}

// candidateAddress returns the address from which one Node probes peers, whether it is the gateway or a standby.
func candidateAddress(clusterID string, endpoint netip.AddrPort) netip.Addr {
	return TunnelAddress(clusterID + "/" + endpoint.String())
}

// IsTunnelAddress reports whether TunnelAddress could return address.
func IsTunnelAddress(address netip.Addr) bool { return tunnelAddresses.Contains(address) }

func macOf(endpoint netip.AddrPort) MAC {
	sum := sha256.Sum256([]byte(endpoint.String()))
	return MAC{2, sum[0], sum[1], sum[2], sum[3], sum[4]}
}

// vxlanRemote has a hop for IPv4 and, if wanted, one for IPv6. With no IPv4 address to name, the latter serves both.
func vxlanRemote(endpoint netip.AddrPort, hop netip.Addr, ipv6 bool) Remote {
	r := Remote{Endpoint: endpoint, MAC: macOf(endpoint)}
	if hop.Is4() {
		r.Hops = append(r.Hops, hop)
	}
	if ipv6 || !hop.Is4() {
		linkLocal := [16]byte{0xfe, 0x80}
		copy(linkLocal[10:], r.MAC[:])
		r.Hops = append(r.Hops, netip.AddrFrom16(linkLocal))
	}
	return r
}

// hop returns the next hop of a route to the Remote. With WireGuard there is none.
func (r Remote) hop(to netip.Prefix) netip.Addr {
	switch {
	case len(r.Hops) == 0:
		return netip.Addr{}
	case to.Addr().Is4():
		return r.Hops[0]
	}
	return r.Hops[len(r.Hops)-1]
}

// senders returns the addresses of the device's remotes.
func (d Device) senders() *netipx.IPSet {
	var all netipx.IPSetBuilder
	for _, remote := range d.Remotes {
		all.Add(remote.Endpoint.Addr())
	}
	return built(&all)
}

// hostSources returns an address in each of a Node's Pod CIDRs that no Pod gets. Peers
// have a way back to those, and none to the Node's own, so clients on the host network use them.
func hostSources(node *corev1.Node, own *netipx.IPSet) (addresses []netip.Addr) {
	for _, prefix := range network.Intersect(network.AddressSet(node.Spec.PodCIDRs), own).Prefixes() {
		if prefix.Addr().Is4() {
			addresses = append(addresses, prefix.Addr())
		} else {
			// The first is the routers' anycast address.
			addresses = append(addresses, netipx.PrefixLastIP(prefix))
		}
	}
	return addresses
}

// nodeAddresses returns the addresses of every kind that some Nodes have.
func nodeAddresses(nodes []corev1.Node) *netipx.IPSet {
	var all netipx.IPSetBuilder
	for i := range nodes {
		for _, a := range nodes[i].Status.Addresses {
			if ip, err := netip.ParseAddr(a.Address); err == nil {
				all.Add(ip.Unmap())
			}
		}
	}
	return built(&all)
}

func internalIPs(node *corev1.Node) (ips []netip.Addr) {
	for _, a := range node.Status.Addresses {
		if ip, err := netip.ParseAddr(a.Address); err == nil && a.Type == corev1.NodeInternalIP {
			ips = append(ips, ip.Unmap())
		}
	}
	return ips
}
