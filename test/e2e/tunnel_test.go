//go:build lab

package e2e

import (
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"atoll.dev/atoll/test/e2e/lab"
	"atoll.dev/atoll/test/figures"
)

// leftovers prints what a node has of Atoll's.
// A number counts only after its keyword, since random names and addresses could hold it too.
const leftovers = `{ ip link; nft list tables; ls /var/lib/atoll 2>/dev/null; ip rule; ip -6 rule
	ip route show table all; } | grep -E 'atoll|wireguard|(group|lookup|table) 487[0-2]' || true`

func expectTunnels() {
	GinkgoHelper()
	for _, c := range l.Members() {
		kubectl(c, "-n atoll-system rollout status daemonset atoll-agent --timeout 3m")
		Eventually(try("atollctl status --context " + c.Name)).Should(MatchRegexp(`Up \([\d.]+[µm]s\)`))
	}
}

func useTunnel(mode, device string) {
	GinkgoHelper()
	sh("atollctl --context leader init --clusterset prod --cluster-id leader --tunnel-mode " + mode)
	for _, n := range slices.Concat(l.East.Nodes[1:], l.West.Nodes[1:]) {
		Eventually(n.Run).WithArguments(ctx, "ip -d link show atoll-wan 2>&1 || true").Should(MatchRegexp(device))
	}
}

// withoutAgents removes the agents for a while, and expects them to leave nothing behind.
func withoutAgents(do func()) {
	GinkgoHelper()
	Expect(on(l.West.Nodes[1], leftovers)).NotTo(BeEmpty())
	for _, c := range l.Members() {
		sh("atollctl --context " + c.Name + " deploy member --agent=false --image " + lab.AtollImage)
		defer sh("atollctl --context " + c.Name + " deploy member --agent --timeout 3m --image " + lab.AtollImage)
		for _, n := range c.Nodes {
			Expect(on(n, leftovers)).To(BeEmpty())
		}
	}
	do()
}

func restart(c *lab.Cluster, workload string) {
	GinkgoHelper()
	sh(fmt.Sprintf(`kubectl --context %[1]s -n atoll-system rollout restart %[2]s
		kubectl --context %[1]s -n atoll-system rollout status %[2]s --timeout 3m`, c.Name, workload))
}

// expectTraffic is what every mode must do.
func expectTraffic() {
	GinkgoHelper()
	Expect(sh("atollctl verify --contexts east,west")).
		To(And(ContainSubstring("(gateway)"), ContainSubstring("fd00:101:"), ContainSubstring("Bulk")))
	Expect(sh("for c in east west; do kubectl --context $c get namespaces; done")).NotTo(ContainSubstring("verify"))
	for _, ip := range clusterSetIPs("bulk-east") {
		expectBulk(ip)
	}
	By("calling from the host network")
	for _, n := range l.West.Nodes {
		for _, ip := range clusterSetIPs("cart") {
			Expect(on(n, `printf 'GET / HTTP/1.0\r\n\r\n' | nc -w 3 `+ip+" 80")).To(ContainSubstring("east"))
		}
	}
}

// drainGateways drains each member's gateway in turn, under a connection that must survive.
func drainGateways() {
	GinkgoHelper()
	for _, c := range l.Members() {
		old := gatewayOf(c)
		AddReportEntry("lost while the gateway of "+c.Name+" was drained", lostDuring(func() {
			established := make(chan error, 1)
			go func(host string) {
				_, err := transfer(host, "--time 8 --bitrate 1M --length 1K")
				established <- err
			}(clusterSetIPs("bulk-east")[0])
			Eventually(inWest("netstat -tn")).Should(MatchRegexp(`(?s)(:5201 +ESTABLISHED.*){2}`))
			kubectl(c, "drain --ignore-daemonsets --delete-emptydir-data "+old.Name)
			Expect(gatewayOf(c).Name).NotTo(Equal(old.Name))
			Expect(<-established).To(Succeed())
		}))
		kubectl(c, "uncordon "+old.Name)
	}
}

var _ = Describe("Members with only gateways between them", Ordered, ContinueOnFailure, Label("tunnels"), func() {
	var client caller
	inALab(lab.Options{Apart: true, Paths: "tunnel"})
	BeforeAll(func() {
		Expect(l.Install(ctx)).To(Succeed())
		stockShop()
		sh("atollctl --context west -n shop unexport service cart")
		expectTunnels()
		client = startCaller("west-1", clusterSetIPs("cart")[0])
		Eventually(client.settledSources).Should(ConsistOf("east"))
	})

	It("carry traffic over WireGuard, and show no payload", Label("quick"), func() {
		expectTraffic()
		Expect(sh("atollctl --context west get gateway")).To(MatchRegexp(`east +Up \(`))
		Expect(capture()).NotTo(ContainSubstring("GET /"))
	})

	It("write nothing but Leases while nothing changes", Label("figures"), func() {
		const versions = `for c in east west; do
			kubectl --context $c -n atoll-system get atoll -o jsonpath='{.items[*].metadata.resourceVersion}'
		done`
		Consistently(try(versions), 5*time.Second).Should(Equal(sh(versions)))
		measureIdleAgent()
	})

	It("fail over when the gateway is killed", Label("quick", "figures"), func() { killGateways(client) })

	It("fail over with the leader off", Label("quick", "figures"), func() {
		record(figures.AtMost("A gateway's Node is killed with the leader off, until calls succeed",
			failOverWithoutLeader(client).Seconds(), 1, "%.2f s"))
	})

	It("hand over when the gateway is drained, and keep connections", Label("quick"), drainGateways)

	It("move no gateway when the API server is away", func() {
		before, since := gatewayOf(l.East).Name, time.Now()
		on(l.East.Nodes[0], "pid=$(cat /run/kube-apiserver.pid); kill -STOP $pid; sleep 8; kill -CONT $pid")
		Consistently(gatewayName(l.East), 8*time.Second).Should(Equal(before))
		Expect(failures(client.upTo(since))).To(BeEmpty())
		expectTunnels()
	})

	It("tear nothing down on a gateway that loses its API server, and replace it", func() {
		const routes = "ip route show table 4872"
		old := gatewayOf(l.East)
		before := on(old, routes)
		on(old, "nft 'add table ip cut { chain cut { "+
			"type filter hook prerouting priority 0; tcp sport 6443 drop; }; }'")
		reconnect := func() { on(old, "nft add table ip cut; nft delete table ip cut") }
		DeferCleanup(reconnect)
		Eventually(gatewayName(l.East)).ShouldNot(Equal(old.Name))
		client.settle()
		Expect(on(old, routes)).To(Equal(before))
		reconnect()
		Eventually(old.Run).WithArguments(ctx, routes).Should(ContainSubstring("atoll-local"))
		expectTunnels()
	})

	It("lose no packet when the controllers restart", func() {
		Expect(lostDuring(func() {
			restart(l.East, "deployment/atoll-member")
			restart(l.West, "deployment/atoll-member")
			sh("kubectl --context leader -n atoll-leader delete pods --all")
		})).To(BeZero())
	})

	It("get through a restart of wireguard-go", func() {
		restartAgents := func() { restart(l.East, "daemonset/atoll-agent") }
		AddReportEntry("lost while east's agents restarted", lostDuring(restartAgents))
		other := standbyOf(l.East)
		kubectl(l.East, "cordon "+other.Name)
		kubectl(l.East, "label --overwrite node "+other.Name+" atoll.dev/gateway=false")
		AddReportEntry("lost with no other candidate", lostDuring(restartAgents))
		kubectl(l.East, "uncordon "+other.Name)
		kubectl(l.East, "label --overwrite node "+other.Name+" atoll.dev/gateway=true")
		expectTunnels()
	})

	It("carry traffic over VXLAN, in which the same capture shows the payload", func() {
		useTunnel("vxlan", "vxlan id")
		expectTunnels()
		expectTraffic()
		Expect(capture()).To(ContainSubstring("GET /"))
	})

	It("lose no packet and move no gateway when VXLAN agents restart", func() {
		before := gatewayOf(l.East).Name
		Expect(lostDuring(func() {
			restart(l.East, "daemonset/atoll-agent")
			restart(l.West, "daemonset/atoll-agent")
		})).To(BeZero())
		Expect(gatewayOf(l.East).Name).To(Equal(before))
	})

	It("hand over with VXLAN too", drainGateways)

	It("fail over with the leader off with VXLAN too", func() {
		AddReportEntry("calls succeeded again after", failOverWithoutLeader(client))
	})

	It("carry traffic with no tunnel, where the network routes Pods to gateways", func() {
		useTunnel("none", "does not exist")
		routes := func(verb string) {
			for _, c := range l.Members() {
				fabric(fmt.Sprintf("ip route %[1]s %[2]s via %[3]s; ip route %[1]s %[4]s via %[5]s",
					verb, c.PodCIDR(), gatewayOf(c).IP(), c.PodCIDR6(), gatewayOf(c).IP6()))
			}
		}
		routes("add")
		defer routes("delete")
		fabric("nft add chain inet fabric forward '{ policy accept; }'")
		defer fabric("nft add chain inet fabric forward '{ policy drop; }'")
		expectTraffic()
	})

	It("leave nothing without the agent, and are about as fast as those made by hand", Label("figures"), func() {
		var overVXLAN, overWireGuard comparison
		for range throughputTurns {
			useTunnel("vxlan", "vxlan id")
			expectTunnels()
			overVXLAN.atoll = append(overVXLAN.atoll, throughputs()...)
			useTunnel("wireguard", `\b(tun|wireguard)\b`)
			expectTunnels()
			overWireGuard.atoll = append(overWireGuard.atoll, throughputs()...)
			withoutAgents(func() { byHand(&overVXLAN, &overWireGuard) })
		}
		record(overVXLAN.row("VXLAN"))
		record(overWireGuard.row("WireGuard"))
	})

	It("withhold a peer that loses power, with no help from the leader", Label("quick", "figures"), func() {
		expectTunnels()
		sh("atollctl --context west -n shop export service cart")
		Eventually(client.settledSources).Should(ConsistOf("east", "west"))
		Expect(l.Leader.Nodes[0].PowerOff()).To(Succeed())
		Expect(try("atollctl verify --contexts east,west --timeout 15s")()).
			Error().To(MatchError(ContainSubstring("gave up waiting")))

		east := append([]*lab.Node{gatewayOf(l.East)}, l.East.Nodes...)
		died := time.Now()
		for _, n := range east {
			Expect(n.PowerOff()).To(Succeed())
		}
		const fromEast = "multicluster.kubernetes.io/source-cluster=east,kubernetes.io/service-name=cart-clusterset"
		const slicesOfEast = "kubectl --context west -n shop get endpointslices -l " + fromEast
		const ports = " -o jsonpath={.items[*].ports[*].port}"
		record(figures.AtMost("A peer loses power, until withheld",
			took(died, try(slicesOfEast+ports), BeEmpty()).Seconds(), 1.5, "%.2f s"))
		Eventually(try(slicesOfEast + " -o name")).Should(BeEmpty())
		Expect(client.settledSources()).To(ConsistOf("west"))
		Expect(try("atollctl --context west status")()).
			Error().To(MatchError(And(ContainSubstring("ProbeFailed"), ContainSubstring("Down"))))
	})

	It("leave nothing on a Node after leaving the set", Label("quick"), func() {
		sh("atollctl --context west leave")
		for _, n := range l.West.Nodes {
			Eventually(n.Run).WithArguments(ctx, leftovers).Should(BeEmpty())
		}
	})
})
