package consul

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/harness"
)

// offerPaths changes what a member offers, and waits until it has declared whether it keeps its addresses to itself.
func offerPaths(c *sandbox.Cluster, proxyOnly bool, paths ...v1alpha1.Path) {
	GinkgoHelper()
	own := harness.Own[v1alpha1.ClusterSet](c, sandbox.SetName)
	Expect(own.Edit(ctx, func(s *v1alpha1.ClusterSet) { s.Spec.Paths = paths })).To(Succeed())
	Eventually(own.Get).WithArguments(ctx).Should(HaveField("ProxyOnly()", proxyOnly))
}

var _ = Describe("A member that offers only the Proxy path", func() {
	It("has its endpoints left out with a reason, while another's of the same Service stay", func() {
		expectSettled(0)
		export(east, "proxied", "cart", east.Pods(1, 2))
		cart := export(west, "proxied", "cart", west.Pods(1, 1))
		expectSettled(3)
		fewest := watch("cart-proxied")

		By("taking out those that it had while it offered tunnels")
		DeferCleanup(func() { offerPaths(west, false) })
		offerPaths(west, true, v1alpha1.PathProxy)
		Eventually(condition).Should(HavePrefix("AmbiguousAddress: west exports Service proxied/cart "))
		Eventually(instances("cart-proxied")).Should(ConsistOf(at(east, 1, "passing"), at(east, 2, "passing")))

		By("registering none of a new Service, whose addresses the other member's Pods have too")
		pay := export(west, "proxied", "pay", east.Pods(3, 2))
		export(east, "proxied", "pay", east.Pods(3, 1))
		Eventually(condition).Should(And(HavePrefix("AmbiguousAddress: "), ContainSubstring("proxied/pay")))
		Eventually(entries("pay-proxied")).Should(ConsistOf(HaveField("Node.Node", "atoll.sandbox.east")))

		By("saying no more once the Services are kept out of Consul, as the message advises")
		cart.annotate("service-sync=false")
		pay.annotate("service-sync=false")
		Eventually(condition).Should(Equal("ConsulSynced: "))
		cart.annotate()

		By("registering them again once it offers tunnels")
		offerPaths(west, false)
		Eventually(instances("cart-proxied")).Should(ContainElement(at(west, 1, "passing")))
		Expect(fewest()).To(Equal(2))
	})
})
