//go:build lab

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"atoll.dev/atoll/internal/network/proxy/listeners"
	"atoll.dev/atoll/test/e2e/lab"
)

// policyTarget is a Service in east, as a member's tools Pod calls it.
type policyTarget struct {
	from *lab.Cluster
	// ip is an IPv4 address, since the lab enforces no policy on IPv6.
	ip string
	// servers are the names with which its Pods answer.
	servers []string
}

// outcomes calls the Service 16 times at once. It returns who answered, and "failed" if any call did.
func (t policyTarget) outcomes() (names []string, _ error) {
	printed, err := in(t.from, fmt.Sprintf(`for i in $(seq 16); do
		(timeout 2 wget -q -O - http://%s 2>/dev/null || echo failed) & done; wait`, t.ip))()
	for line := range strings.Lines(printed) {
		name, _, _ := strings.Cut(strings.TrimSpace(line), " ")
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// settlesOn waits until the calls have just these outcomes, and requires that no other follows.
func (t policyTarget) settlesOn(outcomes ...string) {
	GinkgoHelper()
	call := fmt.Sprintf("from %s to %s", t.from.Name, t.ip)
	Eventually(t.outcomes, 30*time.Second).Should(ConsistOf(outcomes), call)
	Consistently(t.outcomes, time.Second, time.Second/4).Should(HaveEach(BeElementOf(outcomes)), call)
}

// expectAdmitted waits until every Pod of the Service answers, and no call fails.
func (t policyTarget) expectAdmitted() {
	GinkgoHelper()
	t.settlesOn(t.servers...)
}

// expectBlocked waits until every call fails.
func (t policyTarget) expectBlocked() {
	GinkgoHelper()
	t.settlesOn("failed")
}

// enforce applies a policy of testdata to a member, for the rest of the spec.
func enforce(c *lab.Cluster, policy string) {
	GinkgoHelper()
	apply(c, "policies/"+policy+".yaml")
	DeferCleanup(kubectl, c, "-n shop delete networkpolicy "+policy)
}

// allowListener lets west's tools call the listener for port 80 of a Service, in place of any that it allowed before.
func allowListener(service string) {
	GinkgoHelper()
	imported, err := importOf(l.West, service)
	Expect(err).NotTo(HaveOccurred())
	var found listeners.List
	Expect(listeners.Stored(imported.Annotations)).To(ContainElement(HaveField("Port", BeEquivalentTo(80)), &found))
	sh(fmt.Sprintf("sed s/10000/%d/ test/e2e/testdata/policies/to-listener.yaml | kubectl --context west apply -f -",
		found[0].ProxyPort))
	DeferCleanup(kubectl, l.West, "-n shop delete --ignore-not-found networkpolicy to-listener")
}

var _ = Describe("NetworkPolicy", Ordered, ContinueOnFailure, Label("access", "access-policy"), func() {
	// West calls cart and echo. Both have the target port 8080, and no ingress policy selects echo's Pod.
	// localCart is cart as east calls it, at its own cluster IP.
	var cart, echo, localCart policyTarget

	inALab(lab.Options{Apart: true, LoadBalancers: true, Policies: true})
	BeforeAll(func() {
		Expect(l.Install(ctx)).To(Succeed())
		stockEchoes()
		expectTunnels()
		// A packet takes another way to a Pod on the gateway than to one elsewhere, so each Node gets a Pod.
		var pods []string
		for _, n := range l.East.Nodes {
			pods = append(pods, "cart-on-"+n.Name)
			serve(n, "cart-on-"+n.Name, "cart", "")
		}
		exportPods(l.East, "cart", "")
		clusterIP := kubectl(l.East, "-n shop get service cart -o jsonpath={.spec.clusterIP}")
		cart = policyTarget{l.West, importedIPs(l.West, "cart")[0], pods}
		echo = policyTarget{l.West, importedIPs(l.West, "echo-east")[0], []string{"east"}}
		localCart = policyTarget{l.East, clusterIP, pods}
	})
	// Each spec starts with all calls admitted, so that what blocks one is the spec's own policy.
	JustBeforeEach(func() {
		cart.expectAdmitted()
		echo.expectAdmitted()
		localCart.expectAdmitted()
	})

	blockAllIngress := func() {
		enforce(l.East, "from-nobody")
		cart.expectBlocked()
		echo.expectAdmitted()
	}
	admitLocalPodsOnly := func(policy string) {
		enforce(l.East, policy)
		cart.expectBlocked()
		localCart.expectAdmitted()
		echo.expectAdmitted()
	}
	// The local caller's failure shows that the policy is in force on each Node.
	admitPeerOnly := func(policy string) {
		enforce(l.East, policy)
		localCart.expectBlocked()
		cart.expectAdmitted()
	}
	blockEgressButDNS := func() {
		enforce(l.West, "to-dns")
		cart.expectBlocked()
		echo.expectBlocked()
		Expect(inWest("dig +short cart.shop.svc.clusterset.local")()).To(ContainSubstring(cart.ip))
	}

	Describe("on the Tunnel path", func() {
		BeforeAll(func() { expectPath("Tunnel") })

		It("blocks a peer where ingress is denied by default", blockAllIngress)
		It("admits a peer by its Pod CIDRs", func() { admitPeerOnly("from-peer-cidrs") })
		It("does not admit a peer's Pod by its labels", func() { admitLocalPodsOnly("from-labelled-pods") })
		It("does not admit a peer's Pod as any Pod of any Namespace", func() { admitLocalPodsOnly("from-any-pod") })
		It("does not admit a peer by the proxy's label", func() {
			enforce(l.East, "from-proxy")
			cart.expectBlocked()
			echo.expectAdmitted()
		})
		It("lets a Pod out to a peer's Pod CIDRs, and so to each Service with that target port", func() {
			blockEgressButDNS()
			enforce(l.West, "to-peer-cidrs")
			cart.expectAdmitted()
			echo.expectAdmitted()
		})
	})

	Describe("on the Proxy path", func() {
		BeforeAll(func() {
			offer(l.East, "Proxy")
			expectPath("Proxy")
			// The move is over only once the tunnel, which lingers, has gone.
			Eventually(connecting).WithArguments(l.West, toolsIP(l.East)+":8080").Should(BeEmpty())
		})

		It("blocks a peer where ingress is denied by default", blockAllIngress)
		It("admits a peer by the label of the server's own proxy", func() { admitPeerOnly("from-proxy") })
		It("does not admit a peer's Pod by its labels", func() { admitLocalPodsOnly("from-labelled-pods") })
		It("admits a peer as any Pod of any Namespace, since the proxy is one", func() {
			enforce(l.East, "from-nobody")
			cart.expectBlocked()
			enforce(l.East, "from-any-pod")
			cart.expectAdmitted()
		})
		It("does not admit a peer by its Pod CIDRs", func() {
			enforce(l.East, "from-peer-cidrs")
			cart.expectBlocked()
			echo.expectAdmitted()
		})
		It("does not let a Pod out by a peer's Pod CIDRs", func() {
			enforce(l.West, "to-peer-cidrs")
			cart.expectBlocked()
			allowListener("cart")
			cart.expectAdmitted()
		})
		It("lets a Pod out to one listener, and so to one Service", func() {
			blockEgressButDNS()
			allowListener("cart")
			cart.expectAdmitted()
			echo.expectBlocked()
			Expect(fetch(l.West, "cart.shop.svc.clusterset.local")()).To(HavePrefix("cart-on-east"))

			allowListener("echo-east")
			echo.expectAdmitted()
			cart.expectBlocked()
		})
	})
})
