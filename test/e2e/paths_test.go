//go:build lab

package e2e

import (
	"fmt"
	"net"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"atoll.dev/atoll/internal/network/proxy/listeners"
	"atoll.dev/atoll/test/e2e/lab"
)

// offer sets the paths of a member, and waits until it offers no other.
func offer(c *lab.Cluster, paths ...string) {
	GinkgoHelper()
	list := `["` + strings.Join(paths, `", "`) + `"]`
	kubectl(c, `-n atoll-system patch clusterset prod --type merge -p '{"spec": {"paths": `+list+`}}'`)
	const offered = " -n atoll-system get clusterset prod -o jsonpath={.status.paths[*]}"
	Eventually(try("kubectl --context " + c.Name + offered)).Should(WithTransform(strings.Fields, ConsistOf(paths)))
}

// expectPath waits until east and west agree on a path, and each one's server sees the callers that go with it.
func expectPath(path string) {
	GinkgoHelper()
	for from, to := range map[*lab.Cluster]*lab.Cluster{l.East: l.West, l.West: l.East} {
		Eventually(pathTo(from, to)).Should(Equal(path))
		callers := []string{toolsIP(from)}
		if path == "Proxy" {
			callers = proxyIPs(to)
		}
		if path == "Proxy" && to.CNI() == lab.PTP { // It masquerades a proxy that calls a Pod on another Node.
			for _, node := range to.Nodes {
				callers = append(callers, node.IP(), node.IP6())
			}
		}
		Eventually(fetch(from, addressOf(from, "echo-"+to.Name, "80"))).
			Should(WithTransform(strings.Fields, HaveExactElements(to.Name, BeElementOf(callers))))
	}
}

var _ = Describe("Members with agents and proxies", Ordered, ContinueOnFailure, Label("proxy", "proxy-paths"), func() {
	inALab(lab.Options{Apart: true, LoadBalancers: true})
	BeforeAll(func() {
		Expect(l.Install(ctx)).To(Succeed())
		stockEchoes()
		expectTunnels()
		expectPath("Tunnel")
	})

	It("move from Tunnel to Proxy and back, and no call fails", func() {
		calls := startTraffic(l.East, l.West)
		calls.expectNoFailureDuring("the pair moves to Proxy", func() {
			offer(l.East, "Proxy")
			expectPath("Proxy")
			// The move is over only once the tunnel, which lingers, has gone.
			Eventually(connecting).WithArguments(l.West, toolsIP(l.East)+":8080").Should(BeEmpty())
		})
		calls.expectNoFailureDuring("the pair moves back to Tunnel", func() {
			offer(l.East, "Tunnel", "Proxy")
			expectPath("Tunnel")
			expectSteady()
			Consistently(pathTo(l.West, l.East), 10*time.Second).Should(Equal("Tunnel"))
		})
	})

	It("call a Pod on the host's network by Proxy, at a listener that refuses a tunnelled peer", func() {
		serve(l.West.Nodes[0], "on-host", "on-host", `"hostNetwork": true,`)
		exportPods(l.West, "on-host", `"ipFamilyPolicy": "RequireDualStack",`)
		Eventually(fetch(l.East, "on-host.shop.svc.clusterset.local")).Should(HavePrefix("on-host "))
		Expect(pathTo(l.East, l.West)()).To(Equal("Tunnel"))

		setIngress("all")
		imported, err := importOf(l.East, "on-host")
		Expect(err).NotTo(HaveOccurred())
		stored := listeners.Stored(imported.Annotations)
		Expect(stored).To(HaveLen(1))
		refusals := proxyTotal(l.East, "atoll_proxy_refusals_total", `reason="ForeignClient"`)
		for _, ip := range proxyIPs(l.East) {
			listener, probes := net.JoinHostPort(ip, fmt.Sprint(stored[0].ProxyPort)), net.JoinHostPort(ip, "8081")
			Eventually(connecting).WithArguments(l.West, probes).Should(HaveLen(1), "the tunnel must lead to the Pod")
			Expect(fetch(l.East, listener)()).To(HavePrefix("on-host "))
			before := refusals()
			Expect(fetch(l.West, listener)()).Error().To(HaveOccurred())
			Expect(refusals()).To(BeNumerically(">", before))
		}
	})
})
