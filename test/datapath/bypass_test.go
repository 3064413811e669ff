//go:build lab

package datapath

import (
	"net/netip"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"atoll.dev/atoll/internal/network/datapath/echo"
)

func TestTheWayOfAPodsPacketsIsFound(t *testing.T) {
	for sentence, c := range map[string]struct {
		script string
		want   echo.Way
	}{
		"on a routed veth": {"", echo.Routed},
		"on a bridge": {`
			ip -n west link add cni0 up type bridge
			ip -n west address flush dev pod
			ip -n west link set pod master cni0
			ip -n west address add 10.102.1.1/24 dev cni0
			ip -n west address add fd00:102:0:1::1/64 dev cni0`, echo.Routed},
		"where the Node's firewall forwards nothing": {`
			ip netns exec west nft 'add table inet f {
				chain f { type filter hook forward priority 0; policy drop; }; }'`,
			echo.Routed},
		// All but ARP and neighbour discovery goes straight out, as with a BPF program's redirect.
		"where they are redirected as they leave the Pod": {`
			tc -n west qdisc add dev pod ingress
			tc -n west filter add dev pod ingress protocol ip u32 match u32 0 0 action mirred egress redirect dev eth0
			tc -n west filter add dev pod ingress protocol ipv6 u32 match ip6 dst 100::/8 \
				action mirred egress redirect dev eth0`, echo.Bypassed},
		"where a policy keeps the probe from the Pod": {`
			ip netns exec west-pod nft 'add table inet f {
				chain f { type filter hook input priority 0; udp dport 9 drop; }; }'`,
			echo.Unanswered},
	} {
		t.Run(sentence, func(t *testing.T) {
			w := newWire(t)
			w.sh(c.script)
			for _, pod := range []string{w.west.pod, "fd00:102:0:1::2"} {
				find := func() (way echo.Way, err error) {
					w.within("west", func() { way, err = echo.FindWay(netip.MustParseAddr(pod)) })
					w.Expect(way).To(BeElementOf(c.want, echo.Unanswered), "a link that is not up yet may lose a probe")
					return way, err
				}
				w.Eventually(find, 30*time.Second, time.Second).Should(Equal(c.want), pod)
			}
		})
	}
}
