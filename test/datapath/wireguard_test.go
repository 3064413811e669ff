//go:build lab && kernel

package datapath

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"atoll.dev/atoll/apis/v1alpha1"
)

// These need a kernel that has WireGuard. `make test-kernel` brings one.

func TestWireGuardIsTheKernels(t *testing.T) {
	n := newNode(t)
	n.settle(west(gateway, v1alpha1.TunnelWireGuard))
	n.Expect(n.InUserspace()).To(BeFalse())
	n.Expect(n.sh("ip -details link show atoll-wan")).To(ContainSubstring("wireguard"))
}

func TestARestartLosesNoPacketOfWireGuard(t *testing.T) {
	expectRestartsLoseNoPacket(t, v1alpha1.TunnelWireGuard)
}

// hideWest gives west's packets another address and port, and lets in only what answers them.
const hideWest = `ip netns exec router nft -f - <<END
table ip nat {
	chain hide { type nat hook postrouting priority srcnat; iifname west meta l4proto udp snat to 203.0.113.2 random; }
	chain guard { type filter hook forward priority filter; oifname west ct state new drop; }
}
END`

func TestAGatewayBehindNATIsFollowed(t *testing.T) {
	w := newWire(t)
	w.sh(hideWest)
	w.connect(v1alpha1.TunnelWireGuard)
	inward, outward := w.caller(t, w.east, w.west), w.caller(t, w.west, w.east)
	w.Eventually(inward.call, time.Minute).Should(Succeed(), "west opens the way before any Pod of its own sends")

	w.expectNoLossDuring(inward, func() {
		w.Expect(w.restart(w.east)).To(BeEmpty())
		cidrs := &w.east.facts.Imports[0].Spec.PodCIDRs
		*cidrs = append(*cidrs, "10.102.9.0/24")
		w.Expect(w.apply(w.east)).To(ContainElement(ContainSubstring("configure atoll-wan")))
	})

	w.sh("ip netns exec router conntrack --flush")
	w.Expect(outward.call()).To(Succeed())
	w.Expect(inward.call()).To(Succeed(), "east has followed west to its new port")

	w.sh("ip netns exec router conntrack --flush")
	w.Eventually(inward.call, time.Minute).Should(Succeed(), "a keepalive opens the way again")
}
