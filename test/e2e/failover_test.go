//go:build lab

package e2e

import (
	"flag"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"atoll.dev/atoll/test/e2e/lab"
	"atoll.dev/atoll/test/figures"
)

var (
	kills  = flag.Int("kills", 6, "how often to kill a gateway")
	endure = flag.Duration("endure", 10*time.Minute, "how long packets are lost, and how long the CPUs are starved")
)

// killGateway kills the gateways of some members at once, and returns how long it took until calls were answered.
func killGateway(client caller, members ...*lab.Cluster) time.Duration {
	GinkgoHelper()
	expectStandbys()
	var old []*lab.Node
	for _, c := range members {
		old = append(old, gatewayOf(c))
	}
	killed := time.Now()
	for _, n := range old {
		Expect(n.PowerOff()).To(Succeed())
	}
	time.Sleep(2 * time.Second) // Each kubectl would take the processor from what is being timed.
	for _, n := range old {
		Eventually(gatewayName(n.Cluster)).ShouldNot(Equal(n.Name))
	}
	client.settle()
	outage := client.recovery(killed)
	for _, n := range old {
		Expect(n.PowerOn()).To(Succeed())
	}
	for _, n := range old {
		Eventually(n.Run).WithArguments(ctx, "ip link show atoll-wan").Should(ContainSubstring("UP"))
		kubectl(n.Cluster, "-n atoll-system rollout status daemonset atoll-agent --timeout 3m")
	}
	return outage
}

func killGateways(client caller) {
	GinkgoHelper()
	var outages []time.Duration
	for i := range *kills {
		outages = append(outages, killGateway(client, l.Members()[i%2]))
	}
	record(figures.AtMost("A gateway's Node is killed, until calls succeed",
		slices.Max(outages).Seconds(), 1, "%.2f s").
		Beside("the worst of %d", len(outages)))
	expectTunnels()
}

// failOverWithoutLeader returns how long east's failover took, before anyone had missed the leader.
func failOverWithoutLeader(client caller) time.Duration {
	GinkgoHelper()
	moveOfEast := try("kubectl --context west -n atoll-system get clusterinfoimport east " +
		"-o jsonpath={.status.gatewayMove.to}")
	expectSteady()
	Expect(l.Leader.Nodes[0].PowerOff()).To(Succeed())
	leaderReturns := untilMended(func() { Expect(l.Leader.Nodes[0].PowerOn()).To(Succeed()) })

	outage := killGateway(client, l.East)
	Expect(moveOfEast()).To(HavePrefix(gatewayOf(l.East).IP()))
	AddReportEntry("both gateways at once", killGateway(client, l.East, l.West))
	Expect(moveOfEast()).To(BeEmpty(), "east is back at the gateway that it has published")

	leaderReturns()
	expectSteady()
	since := time.Now()
	Eventually(try("kubectl --context east -n atoll-system get clusterinfoimport west " +
		"-o jsonpath={.spec.gateways[0].gatewayIP}{.status.gatewayMove}")).Should(Equal(gatewayOf(l.West).IP()))
	Expect(failures(client.upTo(since))).To(BeEmpty())
	return outage
}

var _ = Describe("Tunnels in bad conditions", Ordered, ContinueOnFailure, Label("endurance"), func() {
	inALab(lab.Options{Apart: true, Paths: "tunnel"})
	BeforeAll(func() {
		Expect(l.Install(ctx)).To(Succeed())
		stockShop()
		Eventually(routedToEast).ShouldNot(BeEmpty())
	})
	// A version also shows what has been undone since.
	versions := try(`for c in east west; do
		kubectl --context $c -n shop get endpointslices -l atoll.dev/service=cart \
			-o jsonpath='{.items[*].metadata.resourceVersion}'
	done`)
	expectNothingWithheld := func(spoil func()) {
		GinkgoHelper()
		expectSteady()
		before, err := versions()
		Expect(before, err).NotTo(BeEmpty())
		spoil()
		Consistently(versions, *endure, 10*time.Second).Should(Equal(before))
	}

	It("withhold nothing while 5% of the packets between members are lost", func() {
		expectNothingWithheld(func() {
			fabric("nft 'add table inet lossy { chain lose { type filter hook forward priority -10; " +
				"udp dport 4871 numgen random mod 100 < 5 counter drop; }; }'")
			DeferCleanup(fabric, "nft delete table inet lossy")
		})
		Expect(fabric("nft list table inet lossy")).To(MatchRegexp(`packets [1-9]`))
	})

	It("withhold nothing while the CPUs are starved", func() { expectNothingWithheld(starveCPUs) })
})
