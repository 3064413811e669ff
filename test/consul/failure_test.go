package consul

import (
	"fmt"
	"syscall"
	"time"

	"github.com/hashicorp/consul/api"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/harness"
)

var _ = Describe("Under failure the sync", func() {
	BeforeEach(func() { expectSettled(0) })

	It("writes nothing in 20 restarts with 500 Services, and removes what was unexported meanwhile", func() {
		const services = 500
		var last offer
		for n := range services {
			last = export(east, "many", fmt.Sprint("s", n), east.Pods(2*n+1, 2))
		}
		expectSettled(2 * services)
		others := registerOthers()
		before := must(index())
		unmoved := func(d time.Duration) { Consistently(index, d).Should(Equal(before)) }
		frozen := func(p *sandbox.Process, do func()) {
			p.Signal(syscall.SIGSTOP)
			defer p.Signal(syscall.SIGCONT)
			do()
		}
		for n := range 20 {
			switch syncer.Kill(); n % 10 {
			case 1, 6: // The list arrives bit by bit.
				syncer.Launch()
				for range 8 {
					frozen(set.Leader.APIServer, func() { unmoved(300 * time.Millisecond) })
					unmoved(30 * time.Millisecond)
				}
			case 3, 8:
				frozen(set.Catalog.Process, func() {
					Expect(syncer.Start(ctx)).To(Succeed())
					Consistently(metric("instances_wanted"), 1500*time.Millisecond).Should(BeZero())
				})
			case 5:
				set.Leader.APIServer.Kill()
				syncer.Launch()
				unmoved(time.Second)
				Expect(set.Leader.APIServer.Start(ctx)).To(Succeed())
			default:
				syncer.Launch()
			}
			Eventually(metric("instances_wanted")).Should(BeEquivalentTo(2 * services))
			Expect(index()).To(Equal(before), "restart %d", n)
		}
		expectSettled(2 * services)
		unmoved(time.Second)

		start := stop(syncer)
		Expect(last.export().Delete(ctx)).To(Succeed())
		Eventually(harness.Own[v1alpha1.ResourceExport](set.Leader, "east.service.many."+last.name).Get).WithArguments(ctx).Should(BeNil())
		start()
		expectSettled(2*services - 2)
		Expect(instances(last.name + "-many")()).To(BeEmpty())
		others()
	})

	It("holds what vanishes from the leader, across its own restart, until the owner has vouched", func() {
		export(east, "held", "cart", east.Pods(1, 2), "service-name=basket", "service-tags=v1", "service-meta-team=shop")
		gone := export(east, "held", "gone", east.Pods(3, 1))
		expectSettled(3)
		before, fewest := must(index()), watch("basket")
		start := stop(east.Controllers[0], set.Leader.Controllers[0])
		home := client.InNamespace(v1alpha1.DefaultLeaderNamespace)
		Expect(set.Leader.Client.DeleteAllOf(ctx, &v1alpha1.ResourceExport{}, home)).To(Succeed())
		Expect(set.Leader.Client.DeleteAllOf(ctx, &v1alpha1.ResourceImport{}, home)).To(Succeed())
		Expect(gone.export().Delete(ctx)).To(Succeed())
		Eventually(metric("services_held")).Should(BeEquivalentTo(2))
		syncer.Kill()
		Expect(syncer.Start(ctx)).To(Succeed())
		Consistently(index, lease+time.Second).Should(Equal(before))
		start()
		expectSettled(2)
		Expect(instances("gone-held")()).To(BeEmpty())
		Expect(fewest()).To(Equal(2))
	})

	It("hands over to a second replica", func() {
		cart := export(east, "standby", "cart", east.Pods(1, 1))
		expectSettled(1)
		standby := replica()
		cart.scale(east.Pods(1, 2))
		expectSettled(2)
		Expect(harness.Metric(ctx, standby, "atoll_consul_instances_wanted")).To(BeZero())
		stop(syncer)
		cart.scale(east.Pods(1, 3))
		Eventually(instances("cart-standby")).Should(HaveLen(3))
	})

	It("drops a member that leaves, with its node", func() {
		export(west, "leave", "cart", west.Pods(1, 1))
		expectSettled(1)
		Expect(west.Admin().Leave(ctx)).To(Succeed())
		DeferCleanup(func() error { return set.Join(ctx, west) })
		Eventually(func() (*api.CatalogNode, error) {
			node, _, err := consul.Catalog().Node("atoll.sandbox.west", nil)
			return node, err
		}).Should(BeNil())
	})
})
