//go:build lab

package e2e

import (
	"encoding/base64"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"atoll.dev/atoll/internal/network/proxy/keys"
	"atoll.dev/atoll/test/e2e/lab"
)

// keepConnections does something to a member's proxies, under connections to and from a peer that outlast it.
func keepConnections(c, peer *lab.Cluster, do func()) {
	GinkgoHelper()
	const flags = " -connections 8 -for 15s"
	outbound := startLoad(c, "chat "+addressOf(c, "echo-"+peer.Name, "7")+flags).established()
	inbound := startLoad(peer, "chat "+addressOf(peer, "echo-"+c.Name, "7")+flags).established()
	do()
	outbound.end()
	inbound.end()
}

// describeReplacements has the specs that must hold with the leader and without. East both calls and serves.
func describeReplacements(calls *traffic) {
	It("lose no call or open connection when east rolls its proxies", func() {
		calls.expectNoFailureDuring("east rolls", func() {
			keepConnections(l.East, l.West, func() { rollProxies(l.East) })
		})
	})

	It("lose none when north, which only dials out, rolls its own", func() {
		calls.expectNoFailureDuring("north rolls", func() {
			keepConnections(l.North, l.East, func() { rollProxies(l.North) })
		})
	})

	It("lose none when a proxy's Node is drained", func() {
		node := l.East.Nodes[1]
		proxyOn(node)
		DeferCleanup(kubectl, l.East, "uncordon "+node.Name)
		calls.expectNoFailureDuring(node.Name+" is drained", func() {
			keepConnections(l.East, l.North, func() {
				kubectl(l.East, "drain --delete-emptydir-data --timeout 3m "+node.Name)
				awaitProxies(l.East, 2)
			})
		})
	})
}

func describeProxyRollouts() {
	var calls traffic
	BeforeAll(func() { calls = startTraffic(l.East, l.West, l.North) })
	describeReplacements(&calls)
}

func describeProxiesWithoutLeader() {
	var calls traffic
	BeforeAll(func() {
		calls = startTraffic(l.East, l.West, l.North)
		calls.expectNoFailureDuring("the leader goes off", func() {
			Expect(l.Leader.Nodes[0].PowerOff()).To(Succeed())
			DeferCleanup(func() {
				Expect(l.Leader.Nodes[0].PowerOn()).To(Succeed())
				expectHealthy("leader", "east", "west", "north")
				expectAllPairs()
			})
			Eventually(complaint("--context east status")).Should(say("LeaderUnreachable"))
		})
	})
	describeReplacements(&calls)

	// With no leader to pass on the news, a peer goes on asking for what it knew.

	It("refuse a peer that asks for a Service that is no longer exported", func() {
		address := addressOf(l.North, "echo-west", "80")
		Expect(fetch(l.North, address)()).To(HavePrefix("west "))
		refusals := proxyTotal(l.West, "atoll_proxy_errors_total", `peer="north"`, `reason="NotExported"`)
		before := refusals()
		kubectl(l.West, "-n shop delete serviceexport echo-west")
		DeferCleanup(apply, l.West, "echo.yaml")
		Eventually(failing(fetch(l.North, address))).Should(BeTrue())
		Consistently(failing(fetch(l.North, address)), 2*time.Second).Should(BeTrue())
		Expect(refusals()).To(BeNumerically(">", before))
	})

	It("refuse a peer that shows a key of which they have not heard", func() {
		refusals := proxyTotal(l.East, "atoll_proxy_refusals_total", `reason="UnknownKey"`)
		before, old := refusals(), publicKeys(l.North)
		unheardOf, err := keys.Generate()
		Expect(err).NotTo(HaveOccurred())
		kubectl(l.North, fmt.Sprintf(`-n atoll-system patch secret atoll-proxy-key -p '{"data": {%q: %q}}'`,
			keys.Current, base64.StdEncoding.EncodeToString(unheardOf)))
		Eventually(publicKeys).WithArguments(l.North).Should(And(HaveLen(1), Not(Equal(old))))
		rollProxies(l.North)
		Eventually(refusals).Should(BeNumerically(">", before))
		Expect(proxyTotal(l.East, "atoll_proxy_links", `peer="north"`)()).To(BeZero())
		Expect(fetch(l.North, addressOf(l.North, "echo-east", "80"))()).Error().To(HaveOccurred())
		Expect(fetch(l.West, addressOf(l.West, "echo-east", "80"))()).To(HavePrefix("east "))
	})
}

// failing is for Eventually: whether a command fails.
func failing(command func() (string, error)) func() bool {
	return func() bool {
		_, err := command()
		return err != nil
	}
}
