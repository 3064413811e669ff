//go:build lab

package e2e

import (
	"crypto/ecdh"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"runtime"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"atoll.dev/atoll/hack/build"
	"atoll.dev/atoll/test/e2e/lab"
	"atoll.dev/atoll/test/figures"
)

// throughputTurns is how often Atoll and the tunnel by hand take turns, since the machine's speed drifts.
const throughputTurns = 4

// comparison has the rates of one kind of tunnel, in Gbit/s.
type comparison struct{ atoll, byHand []float64 }

func (c comparison) row(mode string) figures.Row {
	AddReportEntry("Each run over "+mode, fmt.Sprintf("Atoll %.2f, by hand %.2f", c.atoll, c.byHand))
	atoll, byHand := median(c.atoll), median(c.byHand)
	return figures.AtLeast("Throughput over "+mode, atoll/byHand, 0.95, "%.2f of one made by hand").
		Beside("%.2f Gbit/s against %.2f", atoll, byHand)
}

// side is one member's part in tunnels that are set up by hand, with only what carries the packets.
type side struct {
	*lab.Cluster
	worker, gateway *lab.Node
	key             *ecdh.PrivateKey
}

func newSide(c *lab.Cluster) side {
	key, err := ecdh.X25519().GenerateKey(rand.Reader)
	Expect(err).NotTo(HaveOccurred())
	return side{c, c.Nodes[0], c.Nodes[1], key}
}

// vxlan makes a device that leads to one other node, and routes a CIDR through it.
func vxlan(name string, port int, from, to *lab.Node, cidr string) string {
	mac := func(n *lab.Node) string { return fmt.Sprintf("02:00:00:09:%02x:%02x", n.Cluster.Index, n.Index) }
	return fmt.Sprintf(`
		ip link add %[1]s up mtu 1380 address %[5]s type vxlan id 9 dstport %[2]d remote %[3]s nolearning
		ip neighbour add %[3]s lladdr %[6]s dev %[1]s
		ip route replace %[4]s via %[3]s dev %[1]s onlink`, name, port, to.IP(), cidr, mac(from), mac(to))
}

// byHand measures the same three hops that Atoll makes, in each mode. No agent may be running.
func byHand(overVXLAN, overWireGuard *comparison) {
	GinkgoHelper()
	root, err := build.Root(ctx)
	Expect(err).NotTo(HaveOccurred())
	host := build.Platform{OS: "linux", Arch: runtime.GOARCH}
	Expect(build.Programs(ctx, root, l.Dir, host, "dev", "golang.zx2c4.com/wireguard")).To(Succeed())
	sides := []side{newSide(l.East), newSide(l.West)}
	each := func(do func(s, peer side)) {
		do(sides[0], sides[1])
		do(sides[1], sides[0])
	}

	each(func(s, peer side) {
		on(s.worker, vxlan("hand-local", 4001, s.worker, s.gateway, peer.PodCIDR())+`
			nft insert rule inet cni masquerading oifname hand-local return
			nft 'add table inet hand { chain clamp { type filter hook forward priority mangle; `+
			`tcp flags syn tcp option maxseg size set rt mtu; }; }'`)
		on(s.gateway, vxlan("hand-local", 4001, s.gateway, s.worker, s.worker.PodCIDR())+"\n"+
			vxlan("hand-wan", 4002, s.gateway, peer.gateway, peer.PodCIDR()))
	})
	overVXLAN.byHand = append(overVXLAN.byHand, throughputs()...)

	each(func(s, peer side) {
		on(s.gateway, fmt.Sprintf(`ip link delete hand-wan
			setsid %q --foreground hand-wan >/dev/null 2>&1 &
			printf 'set=1\nprivate_key=%x\nlisten_port=4002\npublic_key=%x\nendpoint=%s:4002\nallowed_ip=%[5]s\n\n' |
				socat - unix-connect:/run/wireguard/hand-wan.sock,retry=50,interval=0.1
			ip link set hand-wan up mtu 1380
			ip route add %[5]s dev hand-wan`,
			filepath.Join(l.Dir, "wireguard"), s.key.Bytes(), peer.key.PublicKey().Bytes(),
			peer.gateway.IP(), peer.PodCIDR()))
	})
	overWireGuard.byHand = append(overWireGuard.byHand, throughputs()...)

	each(func(s, _ side) {
		on(s.worker, "ip link delete hand-local; nft delete table inet hand")
		on(s.gateway, fmt.Sprintf("ip link delete hand-wan; ip route replace %s via %s; ip link delete hand-local",
			s.worker.PodCIDR(), s.worker.IP()))
	})
}
