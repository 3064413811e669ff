package datapath

import (
	"net/netip"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/network/datapath"
)

// Where a packet goes, if not into a device.
const (
	usualRoutes = "the Node's usual routes"
	nowhere     = "nowhere"
)

// nextStop tells where a Node's own packet for an address goes.
func nextStop(plan datapath.Plan, address string) string {
	best := datapath.Route{Kind: datapath.Throw}
	for _, r := range plan.Routes {
		if r.Table != datapath.TablePeers || !r.To.Contains(netip.MustParseAddr(address)) {
			continue
		}
		moreSpecific := r.To.Bits() > best.To.Bits()
		aboveBlackhole := r.To == best.To && r.Kind != datapath.Blackhole
		if moreSpecific || aboveBlackhole {
			best = r
		}
	}
	return map[datapath.RouteKind]string{
		datapath.Forward:   best.Device,
		datapath.Throw:     usualRoutes,
		datapath.Blackhole: nowhere,
	}[best.Kind]
}

func peerClaims(cidr string) func(*datapath.Facts) {
	return func(f *datapath.Facts) { f.Imports[0].Spec.PodCIDRs = []string{cidr} }
}

func peerLosesItsGateway(f *datapath.Facts) {
	f.Imports = nil
	f.Blackholes = []netip.Prefix{netip.MustParsePrefix("10.101.0.0/16")}
}

func peerSharesOurNetwork(f *datapath.Facts) {
	f.Set.Spec.Network, f.Imports[0].Spec.Network = "flat", "flat"
}

func TestWhereAPacketGoes(t *testing.T) {
	const pod = "10.101.3.4"
	for sentence, c := range map[string]struct {
		node     int
		mode     v1alpha1.TunnelMode
		change   func(*datapath.Facts)
		to, want string
	}{
		"a worker sends to the gateway":      {node: worker, to: pod, want: datapath.Local},
		"a worker sends IPv6 to the gateway": {node: worker, to: "fd00:101::5", want: datapath.Local},
		"a standby sends to the gateway":     {node: standby, to: pod, want: datapath.Local},
		"the gateway sends into the tunnel":  {node: gateway, to: pod, want: datapath.WAN},
		"in mode None the gateway sends into the network": {
			node: gateway, mode: v1alpha1.TunnelNone, to: pod, want: usualRoutes,
		},
		"nothing leaves without a gateway": {
			change: func(f *datapath.Facts) { f.Gateway = nil },
			to:     pod, want: nowhere,
		},
		"nothing leaves for a peer without a key": {
			change: func(f *datapath.Facts) { f.Imports[0].Spec.Gateways[0].PublicKey = "" },
			node:   gateway, to: pod, want: nowhere,
		},
		"nothing leaves for a peer that has lost its gateway": {
			change: peerLosesItsGateway,
			to:     pod, want: nowhere,
		},
		"a peer that has left the set is forgotten": {
			change: func(f *datapath.Facts) {
				peerLosesItsGateway(f)
				f.Set.Status.Peers = nil
			},
			to: pod, want: usualRoutes,
		},
		"VXLAN does not span IP families": {
			change: func(f *datapath.Facts) { f.Imports[0].Spec.Gateways[0].GatewayIP = "2001:db8::1" },
			node:   gateway, mode: v1alpha1.TunnelVXLAN, to: pod, want: nowhere,
		},
		"a peer on our network is reached directly": {
			change: peerSharesOurNetwork,
			to:     pod, want: usualRoutes,
		},
		"the leader's address never enters a tunnel": {
			change: func(f *datapath.Facts) { f.Leader = []netip.Addr{netip.MustParseAddr(pod)} },
			to:     pod, want: usualRoutes,
		},
		"a gateway's address never enters a tunnel": {
			change: peerClaims("198.51.100.0/24"),
			to:     "198.51.100.1", want: usualRoutes,
		},
		"a Node's address never enters a tunnel": {
			change: peerClaims("192.0.2.0/24"),
			to:     "192.0.2.12", want: usualRoutes,
		},
		"a peer cannot claim our Pods": {
			change: peerClaims("10.0.0.0/8"),
			to:     "10.102.1.5", want: usualRoutes,
		},
		"a peer cannot claim our Services": {
			change: peerClaims("10.0.0.0/8"),
			to:     "10.96.0.1", want: usualRoutes,
		},
		"a family that we lack is left out": {
			change: func(f *datapath.Facts) { f.Set.Status.PodCIDRs = f.Set.Status.PodCIDRs[:1] },
			to:     "fd00:101::5", want: usualRoutes,
		},
	} {
		t.Run(sentence, func(t *testing.T) {
			f := west(c.node, c.mode)
			if c.change != nil {
				c.change(&f)
			}
			NewWithT(t).Expect(nextStop(datapath.Make(f), c.to)).To(Equal(c.want))
		})
	}
}

func TestNoPeerSpoilsTheTunnelToAnother(t *testing.T) {
	probed := datapath.TunnelAddress("east")
	for sentence, north := range map[string]v1alpha1.ClusterInfoImport{
		"by a Pod CIDR that is its address in the tunnel": peer("north", "198.51.100.2", probed.String()+"/32"),
		"by a gateway at that address":                    peer("north", probed.String(), "10.103.0.0/16"),
		"by another spelling of its key":                  withKeyOfEastRespelled(peer("north", "198.51.100.2")),
	} {
		t.Run(sentence, func(t *testing.T) {
			g, f := NewWithT(t), west(gateway, v1alpha1.TunnelWireGuard)
			f.Imports = append(f.Imports, north)
			plan := datapath.Make(f)
			g.Expect(nextStop(plan, probed.String())).To(Equal(datapath.WAN))
			g.Expect(plan.Firewall.Peers.Contains(probed)).To(BeTrue())
			east, others := plan.Devices[1].Remotes[0], plan.Devices[1].Remotes[1:]
			for _, other := range others {
				g.Expect(other.Prefixes).NotTo(ContainElement(netip.PrefixFrom(probed, 32)))
				g.Expect(other.PublicKey[:42]).NotTo(Equal(east.PublicKey[:42]))
			}
		})
	}
}

// withKeyOfEastRespelled sets one of the two bits that base64 has to spare at the end of a key.
func withKeyOfEastRespelled(imported v1alpha1.ClusterInfoImport) v1alpha1.ClusterInfoImport {
	key := []byte(west(gateway, "").Imports[0].Spec.Gateways[0].PublicKey)
	key[42]++
	imported.Spec.Gateways[0].PublicKey = string(key)
	return imported
}

func TestANodeWithNoTunnelIsLeftAlone(t *testing.T) {
	f := west(gateway, "")
	peerSharesOurNetwork(&f)
	NewWithT(t).Expect(datapath.Make(f)).To(BeZero())
}

// Gateways of different releases must find each other.
func TestTheDerivedAddressesNeverChange(t *testing.T) {
	g := NewWithT(t)
	plan := datapath.Make(west(gateway, v1alpha1.TunnelVXLAN))
	g.Expect(plan.Tunnels["east"].Address.String()).To(Equal("243.219.38.43"))
	g.Expect(plan.Devices[1].Remotes[0].MAC).To(Equal(datapath.MAC{2, 0xc2, 0xb7, 0x0f, 0xee, 0x13}))
}

func TestAWayOutlastsItsEnd(t *testing.T) {
	const pod = "10.101.3.4"
	for sentence, end := range map[string]func(*datapath.Facts){
		"when the member leaves":      func(f *datapath.Facts) { f.Set, f.Gateway, f.Imports = nil, nil, nil },
		"when the peer leaves":        func(f *datapath.Facts) { f.Imports, f.Set.Status.Peers = nil, nil },
		"when the gateway is deleted": func(f *datapath.Facts) { f.Gateway = nil },
	} {
		t.Run(sentence, func(t *testing.T) {
			var linger datapath.Linger
			g, start, ended := NewWithT(t), time.Now(), west(worker, "")
			end(&ended)
			linger.Extend(west(worker, ""), start.Add(-time.Hour))
			after := func(d time.Duration) string {
				return nextStop(datapath.Make(linger.Extend(ended, start.Add(d))), pod)
			}
			g.Expect(after(0)).To(Equal(datapath.Local))
			g.Expect(after(datapath.LingerFor - 1)).To(Equal(datapath.Local))
			g.Expect(after(datapath.LingerFor)).NotTo(Equal(datapath.Local))
		})
	}
}

func TestAStandbyTakesNothingFromAnotherPeer(t *testing.T) {
	east := west(gateway, "").Imports[0].Spec.Gateways[0]
	free := peer("", "198.51.100.3").Spec.Gateways[0]
	for sentence, c := range map[string]struct {
		standby v1alpha1.Gateway
		remotes int
	}{
		"one with its own address and key is answered": {free, 3},
		"not its address": {v1alpha1.Gateway{GatewayIP: east.GatewayIP, PublicKey: free.PublicKey}, 2},
		"not its key":     {v1alpha1.Gateway{GatewayIP: free.GatewayIP, PublicKey: east.PublicKey}, 2},
		"not a Pod":       {v1alpha1.Gateway{GatewayIP: "10.101.3.4", PublicKey: free.PublicKey}, 2},
	} {
		t.Run(sentence, func(t *testing.T) {
			g, f := NewWithT(t), west(gateway, v1alpha1.TunnelWireGuard)
			f.Imports = append(f.Imports, peer("north", "198.51.100.2", "10.103.0.0/16"))
			f.Imports[1].Spec.Gateways = append(f.Imports[1].Spec.Gateways, c.standby)
			plan := datapath.Make(f)
			g.Expect(plan.Devices[1].Remotes).To(HaveLen(c.remotes))
			g.Expect(nextStop(plan, "10.101.3.4")).To(Equal(datapath.WAN))
		})
	}
}

func TestProbesGrowWithTheNodesAndNotWithTheirSquare(t *testing.T) {
	const nodes = 100
	f := west(worker, "")
	for n := len(f.Nodes); n < nodes; n++ {
		f.Nodes = append(f.Nodes, westNode(n)) // All are candidates.
	}
	f.Gateway.Spec.Standbys = []v1alpha1.Standby{{NodeName: f.Nodes[standby].Name}}
	var probes int
	for n := range f.Nodes {
		f.Node = &f.Nodes[n]
		for _, probe := range datapath.Make(f).Probes {
			if probe.Kind.IsNode() {
				probes++
			}
		}
	}
	NewWithT(t).Expect(probes).To(Equal(2*(nodes-1) + nodes - 2))
}

func TestATunnelFollowsAPeersStandby(t *testing.T) {
	const published, standbyAt = "198.51.100.1:4871", "198.51.100.3:4871"
	for sentence, c := range map[string]struct {
		move v1alpha1.GatewayMove
		want string
	}{
		"that has taken over": {
			v1alpha1.GatewayMove{From: published, To: standbyAt}, standbyAt,
		},
		"until the peer publishes a new gateway": {
			v1alpha1.GatewayMove{From: "198.51.100.9:4871", To: standbyAt}, published,
		},
		"but no Node that it has never published": {
			v1alpha1.GatewayMove{From: published, To: "198.51.100.9:4871"}, published,
		},
	} {
		t.Run(sentence, func(t *testing.T) {
			for _, node := range []int{gateway, standby} {
				f := west(node, v1alpha1.TunnelWireGuard)
				east := &f.Imports[0]
				east.Spec.Gateways = append(east.Spec.Gateways, peer("", "198.51.100.3").Spec.Gateways[0])
				east.Status.GatewayMove = &c.move
				NewWithT(t).Expect(datapath.Make(f).Devices[1].Remotes).To(HaveExactElements(
					And(
						HaveField("Endpoint", netip.MustParseAddrPort(c.want)),
						HaveField("Prefixes", ContainElement(netip.MustParsePrefix("10.101.0.0/16")))),
					HaveField("Prefixes", HaveLen(1)),
				))
			}
		})
	}
}
