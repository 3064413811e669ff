//go:build lab

package e2e

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"atoll.dev/atoll/test/e2e/lab"
)

// installAsFound installs Atoll, and runs an echo and cart in each member.
func installAsFound() {
	GinkgoHelper()
	Expect(l.Install(ctx)).To(Succeed())
	stockEchoes()
	for _, c := range l.Members() {
		workers := "--selector '!node-role.kubernetes.io/control-plane'"
		kubectl(c, "cordon "+workers)
		// North has no IPv6, and exports that differ in that would conflict.
		sh(fmt.Sprintf(`sed 's/CLUSTER/%[1]s/; /ipFamilyPolicy/d' test/e2e/testdata/cart.yaml |
				kubectl --context %[1]s apply -f -
			kubectl --context %[1]s -n shop rollout status deployment cart
			atollctl --context %[1]s -n shop export service cart`, c.Name))
		kubectl(c, "uncordon "+workers)
	}
}

var _ = Describe("Members as they are found", Ordered, ContinueOnFailure, Label("proxy"), func() {
	inALab(lab.Options{AsFound: true})
	BeforeAll(installAsFound)

	Describe("have", Label("proxy-services"), func() {
		It("the same Pod CIDRs, no agent, restricted Namespaces, and the Proxy path", expectAsFound)
		It("no way to each other but one port of east and one of west", expectOnePortEach)
		It("a set that status, check, trace and verify find healthy", func() {
			expectHealthy("leader", "east", "west", "north")
			Expect(sh("atollctl --context north status")).To(say("Proxy"))
			sh("atollctl check --contexts leader,east,west,north")
			Expect(sh("atollctl -n shop trace service echo-north --contexts north,leader,west")).To(say("proxy"))
			sh("atollctl verify --contexts east,west,north")
		})
	})
	Describe("call each other's Services", Label("proxy-services"), describeProxiedServices)
	Describe("are measured beside two HAProxies", Label("proxy-speed"), describeProxySpeed)
	Describe("keep their links", Label("proxy-links"), describeProxyLinks)
	Describe("replace proxies", Label("proxy-rollout"), describeProxyRollouts)
	Describe("while the leader is off", Label("proxy-leader"), describeProxiesWithoutLeader)
	Describe("with 20 imported Services", Label("proxy-failure"), func() { describeProxyFailures(20) })
})

var _ = Describe("Members as they are found, with 2,000 imported Services", Ordered, ContinueOnFailure,
	Label("crowd"), func() {
		inALab(lab.Options{AsFound: true})
		BeforeAll(installAsFound)
		Describe("and their proxies", func() { describeProxyFailures(2000) })
	})

func expectAsFound() {
	const level = `-o jsonpath='{.metadata.labels.pod-security\.kubernetes\.io/enforce}'`
	Expect(kubectl(l.Leader, "get namespace atoll-leader "+level)).To(Equal("restricted"))
	for _, c := range l.Members() {
		Expect(toolsIP(c)).To(HavePrefix("10.244.1."))
		Expect(kubectl(c, "get nodes -o jsonpath={.items[*].spec.podCIDRs}")).To(BeEmpty())
		Expect(kubectl(c, "get daemonsets -A -o name")).To(BeEmpty())
		Expect(kubectl(c, "get namespace atoll-system "+level)).To(Equal("restricted"))
		Expect(kubectl(c, "-n atoll-system get clusterinfoimports -o jsonpath={.items[*].status.path}")).
			To(Equal("Proxy Proxy"))
	}
}

func expectOnePortEach() {
	const addresses = "-n atoll-system get clusterset prod -o jsonpath={.status.proxy.addresses[*]}"
	east, west := l.East.PublicIP()+":4873", l.West.PublicIP()+":4873"
	Expect(kubectl(l.East, addresses)).To(Equal(east))
	Expect(kubectl(l.West, addresses)).To(Equal(west))
	Expect(kubectl(l.North, addresses)).To(BeEmpty())
	for _, from := range l.Members() {
		tried := []string{l.Leader.Server(), l.Leader.Nodes[0].IP() + ":10250"}
		for _, to := range l.Members() {
			tried = append(tried, to.PublicIP()+":4873")
			if to != from {
				nodePort := kubectl(to, "-n atoll-system get service atoll-proxy -o jsonpath={.spec.ports[0].nodePort}")
				tried = append(tried, to.Server(), to.Nodes[0].IP()+":"+nodePort)
			}
		}
		Expect(connecting(from, tried...)).To(ConsistOf(l.Leader.Server(), east, west), "from "+from.Name)
	}
}
