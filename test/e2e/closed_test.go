//go:build lab

package e2e

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"atoll.dev/atoll/test/e2e/lab"
)

// byEastAlone makes west call only east's cart, for the rest of the spec.
func byEastAlone(client caller) {
	GinkgoHelper()
	sh("atollctl --context west -n shop unexport service cart")
	DeferCleanup(sh, "atollctl --context west -n shop export service cart")
	Eventually(client.settledSources).Should(ConsistOf("east"))
}

var _ = Describe("Tunnels with the defaults", Ordered, ContinueOnFailure, Label("closed"), func() {
	var client caller
	inALab(lab.Options{Apart: true, Paths: "tunnel"})
	BeforeAll(func() {
		Expect(l.Install(ctx)).To(Succeed())
		stockShop()
		client = startCaller("west-1", clusterSetIPs("cart")[0])
	})
	BeforeEach(func() {
		expectSteady()
		Eventually(client.settledSources).Should(ConsistOf("east", "west"))
	})

	It("lead to no Node, even with ingress All", refuseNodes)
	It("lead to no Pod or port that is not exported, and count that, until ingress is All", refusePods)
	It("close an endpoint that is unexported, and spare its connections", closeOnUnexport)
	It("drop what a peer sends from a third member's address, over VXLAN too", dropBorrowedSources)
	It("refuse a datagram that is too large at its sender's own Node, and carry the next", refuseLargeDatagrams)

	It("lose no request while east rolls its Deployment", func() {
		byEastAlone(client)
		since := time.Now()
		sh(`kubectl --context east taint node east-2 east-3 gateway:NoSchedule
			old=$(kubectl --context east -n shop get pods -l app=cart -o name)
			kubectl --context east -n shop rollout restart deployment cart
			kubectl --context east -n shop rollout status deployment cart
			kubectl --context east -n shop wait --for delete --timeout 2m $old
			kubectl --context east taint node east-2 east-3 gateway-`)
		calls := client.upTo(since)
		Expect(failures(calls)).To(BeEmpty())
		AddReportEntry("calls", len(calls))
	})

	It("get no traffic for a Pod on the host's network, unless the importer says that it reaches that", func() {
		host, since := l.East.Nodes[0], time.Now()
		serve(host, "on-host", "cart", `"hostNetwork": true,`)
		Eventually(brokenHops("west")).
			Should(breakFirstAt("tunnel in west", "NoRoute", host.IP(), "reachableCIDRs"))
		Expect(kubectl(l.West, "-n shop get serviceimport cart -o yaml")).To(say("FullyImported", "NoRoute"))
		Expect(sh("atollctl --context west -n shop get services cart")).To(say("east=4/6", "east=NoRoute(2)"))
		Expect(complaint("--context west status")()).To(say("2 in east (NoRoute)"))
		Expect(failures(client.upTo(since))).To(BeEmpty())

		const patch = `-n atoll-system patch clusterset prod --type merge -p '{"spec": {"reachableCIDRs": %s}}'`
		kubectl(l.West, fmt.Sprintf(patch, `["172.30.1.0/24"]`))
		DeferCleanup(kubectl, l.West, fmt.Sprintf(patch, "null"))
		Eventually(routedToEast).Should(say(host.IP()))
	})

	It("move to the standby when UDP 4871 is dropped at the gateway alone, and stay there", func() {
		byEastAlone(client)
		standby, ofWest, since := standbyOf(l.East), gatewayOf(l.West), time.Now()
		dropUDP(4871, gatewayOf(l.East))
		AddReportEntry("taken over after", took(since, gatewayName(l.East), Equal(standby.Name)))
		client.settle()
		AddReportEntry("calls succeeded again after", client.recovery(since))
		Consistently(gatewayName(l.East), 15*time.Second).Should(Equal(standby.Name))
		Expect(gatewayName(l.West)()).To(Equal(ofWest.Name))
	})

	It("move no gateway for a peer that no candidate reaches, nor when it returns", func() {
		const nodes = `for c in east west; do
			kubectl --context $c -n atoll-system get clustergateway active -o jsonpath={.metadata.generation},
		done`
		before := sh(nodes)
		mend := dropUDP(4871, l.East.Nodes[1:]...)
		Consistently(try(nodes), 20*time.Second).Should(Equal(before))
		mend()
		expectSteady()
		Expect(sh(nodes)).To(Equal(before))
	})

	It("withhold the endpoints of a Node at which UDP 4872 is dropped, and every command names it", func() {
		since := time.Now()
		dropUDP(4872, l.East.Nodes[0])
		AddReportEntry("withheld after", took(since, routedToEast, BeEmpty()))
		Expect(client.settledSources()).To(ConsistOf("west"))
		for _, member := range []string{"east", "west"} {
			for _, command := range []string{"status", "check", "-n shop trace service cart"} {
				Expect(complaint("--context " + member + " " + command)()).To(say("NodeUnreached", "east-1", "4872"))
			}
		}
	})

	It("withhold the endpoints of a Node that dies, long before Kubernetes does", func() {
		doomed := standbyOf(l.East)
		serve(doomed, "doomed", "cart", "")
		address := kubectl(l.East, "-n shop get pod doomed -o jsonpath={.status.podIP}")
		Eventually(client.settledSources).Should(ContainElement("doomed"))
		died := time.Now()
		powerOff(doomed)
		AddReportEntry("withheld after", took(died, routedToEast, Not(MatchRegexp(address+`\b`))))
		Expect(client.settledSources()).To(ConsistOf("east", "west"))
		AddReportEntry("calls failed for", outage(client.upTo(died), died))
		Expect(kubectl(l.East, "get node "+doomed.Name)).NotTo(say("NotReady"))
	})

	It("withhold nothing while the agents restart", func() {
		const versions = "kubectl --context west -n shop get endpointslices -l atoll.dev/service=cart " +
			"-o jsonpath='{.items[*].metadata.resourceVersion}'"
		before := sh(versions)
		restart(l.East, "daemonset/atoll-agent")
		expectSteady()
		Expect(sh(versions)).To(And(Not(BeEmpty()), Equal(before)))
	})

	It("fail over to a candidate that has an external address, where the member wants one", func() {
		const patch = `patch -n atoll-system clusterset prod --type merge -p '{"spec": {"gatewayIPPrecedence": %s}}'`
		for _, n := range l.East.Nodes[1:] {
			kubectl(l.East, "annotate node "+n.Name+" atoll.dev/gateway-ip="+n.IP())
			DeferCleanup(kubectl, l.East, "annotate node "+n.Name+" atoll.dev/gateway-ip-")
		}
		kubectl(l.East, fmt.Sprintf(patch, `"External"`))
		DeferCleanup(kubectl, l.East, fmt.Sprintf(patch, "null"))
		kubectl(l.East, "label node east-1 atoll.dev/gateway=true") // It comes first by name, and has none.
		DeferCleanup(kubectl, l.East, "label node east-1 atoll.dev/gateway-")
		Eventually(try("kubectl --context east -n atoll-system get clustergateway active -o yaml")).
			Should(say("east-1"))

		old, standby := gatewayOf(l.East), standbyOf(l.East)
		powerOff(old)
		took(time.Now(), gatewayName(l.East), Not(Equal(old.Name)))
		Expect(gatewayName(l.East)()).To(Equal(standby.Name))
	})

	It("lose no request of the other member's while east leaves and joins", func() {
		since := time.Now()
		sh("atollctl --context east leave")
		for _, n := range l.East.Nodes {
			Eventually(n.Run).WithArguments(ctx, leftovers).Should(BeEmpty())
		}
		sh(`atollctl --context leader create membertoken east --output-file "$TMPDIR/east.again.yaml"
			mv "$TMPDIR/east.again.yaml" "$TMPDIR/east.join.yaml"
			atollctl --context east join -f "$TMPDIR/east.join.yaml"`)
		Eventually(func() []string { return sources(client.upTo(time.Now().Add(-time.Second))) }).
			Should(ContainElement("east"))
		calls := client.upTo(since)
		Expect(failures(calls)).To(BeEmpty())
		AddReportEntry("calls", len(calls))
	})

	It("let clients fail at once when the member's own gateway is gone", func() {
		byEastAlone(client)
		noCandidates(standbyOf(l.West))
		died := time.Now()
		powerOff(gatewayOf(l.West))
		AddReportEntry("withheld after", took(died, routedToEast, BeEmpty()))
		Eventually(inWest("nc -v -z -w 2 " + clusterSetIPs("cart")[0] + " 80 2>&1 || true")).Should(say("refused"))
		Expect(sh("atollctl --context west -n shop get services cart")).To(say("east=NoLocalGateway"))
	})

	It("have each broken hop named by trace", func() {
		byEastAlone(client)
		for _, hop := range []struct {
			name  string
			words []string
			spoil func() (mend func())
		}{
			{"Nodes in west", []string{"west-1", "4872"}, func() func() {
				return dropUDP(4872, l.West.Nodes[0])
			}},
			{"gateway in west", []string{"no gateway"}, func() func() {
				return noCandidates(l.West.Nodes[1:]...)
			}},
			{"tunnel in west", []string{"east", "4871"}, func() func() {
				return dropUDP(4871, l.East.Nodes[1:]...)
			}},
			{"tunnel in west", []string{"east", "no gateway"}, func() func() {
				return noCandidates(l.East.Nodes[1:]...)
			}},
			{"peer's Nodes in west", []string{"east-1", "4872"}, func() func() {
				return dropUDP(4872, l.East.Nodes[0])
			}},
			{"peer's Nodes in west", []string{"east-1", "NotOpen"}, func() func() {
				mend := freezeAgent(l.East.Nodes[0])
				serve(l.East.Nodes[0], "unopened", "cart", "")
				return mend
			}},
		} {
			By("breaking " + hop.name)
			Eventually(brokenHops("leader,east,west")).Should(BeEmpty())
			mend := hop.spoil()
			Eventually(brokenHops("west"), time.Minute).Should(breakFirstAt(hop.name, hop.words...))
			mend()
			expectSteady()
		}
		Eventually(client.settledSources).Should(ConsistOf("east", "unopened"))
	})

	It("let clients fail at once when their only peer is Unreachable and its tunnel is down, and say why", func() {
		sh("atollctl --context west -n shop unexport service cart")
		for _, n := range l.East.Nodes {
			Expect(n.PowerOff()).To(Succeed())
		}
		Eventually(complaint("--context west status")).Should(say("Unreachable", "in east (TunnelDown)"))
		Expect(routedToEast()).To(BeEmpty())
		Expect(inWest("nc -v -z -w 2 " + clusterSetIPs("cart")[0] + " 80 2>&1 || true")()).To(say("refused"))
		Expect(sh("atollctl --context west -n shop get services cart")).To(say("(Withheld)", "east=TunnelDown"))
		Expect(sh("atollctl --context leader -n shop get services cart")).To(say("east=Unreachable"))
		Expect(complaint("--context west check")()).To(say("TunnelDown"))
		Expect(kubectl(l.West, "-n shop get serviceimport cart -o yaml")).To(say("FullyImported", "TunnelDown"))
	})
})
