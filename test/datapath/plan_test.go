package datapath

import (
	"net/netip"
	"testing"

	. "github.com/onsi/gomega"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/network/datapath"
)

// way tells where a Node's own packet for an address goes.
func way(plan datapath.Plan, address string) string {
	best := datapath.Route{Kind: datapath.Throw}
	for _, r := range plan.Routes {
		if r.Table == datapath.TablePeers && r.To.Contains(netip.MustParseAddr(address)) &&
			(r.To.Bits() > best.To.Bits() || r.To == best.To && r.Kind != datapath.Blackhole) {
			best = r
		}
	}
	return map[datapath.RouteKind]string{datapath.Forward: best.Device, datapath.Throw: "as ever", datapath.Blackhole: "nowhere"}[best.Kind]
}

func TestThePlan(t *testing.T) {
	const pod = "10.101.3.4"
	type facts = datapath.Facts
	claim := func(cidr string) func(*facts) { return func(f *facts) { f.Imports[0].Spec.PodCIDRs = []string{cidr} } }
	lose := func(f *facts) { f.Imports, f.Blackholes = nil, []netip.Prefix{netip.MustParsePrefix("10.101.0.0/16")} }
	for sentence, c := range map[string]struct {
		node     int
		mode     v1alpha1.TunnelMode
		change   func(*facts)
		to, want string
	}{
		"a worker sends to the gateway":         {node: worker, to: pod, want: datapath.Local},
		"IPv6 too":                              {node: worker, to: "fd00:101::5", want: datapath.Local},
		"so does a standby":                     {node: standby, to: pod, want: datapath.Local},
		"the gateway sends into the tunnel":     {node: gateway, to: pod, want: datapath.WAN},
		"or with None into the network":         {node: gateway, mode: v1alpha1.TunnelNone, to: pod, want: "as ever"},
		"nothing leaves without a gateway":      {change: func(f *facts) { f.Gateway = nil }, to: pod, want: "nowhere"},
		"nor for a peer without a key":          {node: gateway, change: func(f *facts) { f.Imports[0].Spec.Gateways[0].PublicKey = "" }, to: pod, want: "nowhere"},
		"nor for one that has lost its gateway": {change: lose, to: pod, want: "nowhere"},
		"until it has left the set":             {change: func(f *facts) { lose(f); f.Set.Status.Peers = nil }, to: pod, want: "as ever"},
		"VXLAN does not span IP families": {
			node: gateway, mode: v1alpha1.TunnelVXLAN, change: func(f *facts) { f.Imports[0].Spec.Gateways[0].GatewayIP = "2001:db8::1" }, to: pod, want: "nowhere",
		},
		"a peer on our network is reached directly": {
			change: func(f *facts) { f.Set.Spec.Network, f.Imports[0].Spec.Network = "flat", "flat" }, to: pod, want: "as ever",
		},
		"the leader never enters a tunnel": {change: func(f *facts) { f.Leader = []netip.Addr{netip.MustParseAddr(pod)} }, to: pod, want: "as ever"},
		"nor does a gateway":               {change: claim("198.51.100.0/24"), to: "198.51.100.1", want: "as ever"},
		"nor a Node":                       {change: claim("192.0.2.0/24"), to: "192.0.2.12", want: "as ever"},
		"a peer cannot claim our Pods":     {change: claim("10.0.0.0/8"), to: "10.102.1.5", want: "as ever"},
		"or our Services":                  {change: claim("10.0.0.0/8"), to: "10.96.0.1", want: "as ever"},
		"a family that we lack is left out": {
			change: func(f *facts) { f.Set.Status.PodCIDRs = f.Set.Status.PodCIDRs[:1] }, to: "fd00:101::5", want: "as ever",
		},
	} {
		t.Run(sentence, func(t *testing.T) {
			f := west(c.node, c.mode)
			if c.change != nil {
				c.change(&f)
			}
			NewWithT(t).Expect(way(datapath.Make(f), c.to)).To(Equal(c.want))
		})
	}
}

func TestANodeWithNoTunnelIsLeftAlone(t *testing.T) {
	f := west(gateway, "")
	f.Set.Spec.Network, f.Imports[0].Spec.Network = "flat", "flat"
	NewWithT(t).Expect(datapath.Make(f)).To(BeZero())
}

// Gateways of different releases must find each other.
func TestTheDerivedAddressesNeverChange(t *testing.T) {
	g, plan := NewWithT(t), datapath.Make(west(gateway, v1alpha1.TunnelVXLAN))
	g.Expect(plan.Tunnels["east"].Address.String()).To(Equal("243.219.38.43"))
	g.Expect(plan.Devices[1].Remotes[0].MAC).To(Equal(datapath.MAC{2, 0xc2, 0xb7, 0x0f, 0xee, 0x13}))
}
