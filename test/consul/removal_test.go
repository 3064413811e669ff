package consul

import (
	"time"

	"github.com/hashicorp/consul/api"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("A removed member", func() {
	It("stays out of the catalog when a backup brings it back, across a restart of the sync", slow, func() {
		export(west, "removed", "cart", west.Pods(1, 1))
		expectSettled(1)
		Expect(set.BackUp()).To(Succeed())
		set.Links["west"].Cut()
		DeferCleanup(set.Links["west"].Mend)
		Expect(set.Ctl(ctx, set.Leader, "remove", "member", "west", "--wait=false")).Error().NotTo(HaveOccurred())
		Eventually(instances("cart-removed")).Should(BeEmpty())
		Eventually(func() (*api.CatalogNode, error) {
			node, _, err := consul.Catalog().Node("atoll.sandbox.east", nil)
			return node, err
		}).Should(HaveField("Node.Meta", HaveKey("atoll-removed-west")))

		start := stop(syncer)
		Expect(set.Restore(ctx)).To(Succeed())
		set.Links["west"].Mend()
		start()
		Consistently(instances("cart-removed"), 2*lease+time.Second).Should(BeEmpty())

		Expect(set.Join(ctx, west)).To(Succeed())
		Eventually(instances("cart-removed")).Should(HaveLen(1))
	})
})
