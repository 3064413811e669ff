package consul

import (
	"fmt"
	"slices"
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

// whileFrozen calls do while a process is stopped with SIGSTOP.
func whileFrozen(p *sandbox.Process, do func()) {
	p.Signal(syscall.SIGSTOP)
	defer p.Signal(syscall.SIGCONT)
	do()
}

// restart is one way to start the sync after it was killed. expectNoWrite watches the catalog for a while.
type restart func(expectNoWrite func(time.Duration))

func plainly(func(time.Duration)) { syncer.Launch() }

// withSlowLeader has the leader's list arrive bit by bit.
func withSlowLeader(expectNoWrite func(time.Duration)) {
	syncer.Launch()
	for range 8 {
		whileFrozen(set.Leader.APIServer, func() { expectNoWrite(300 * time.Millisecond) })
		expectNoWrite(30 * time.Millisecond)
	}
}

func withFrozenConsul(func(time.Duration)) {
	whileFrozen(set.Catalog.Process, func() {
		Expect(syncer.Start(ctx)).To(Succeed())
		Consistently(metric("instances_wanted"), 1500*time.Millisecond).Should(BeZero())
	})
}

func withLeaderDown(expectNoWrite func(time.Duration)) {
	set.Leader.APIServer.Kill()
	syncer.Launch()
	expectNoWrite(time.Second)
	Expect(set.Leader.APIServer.Start(ctx)).To(Succeed())
}

var (
	oneRestartOfEachKind = []restart{plainly, withSlowLeader, withFrozenConsul, withLeaderDown}
	twentyRestarts       = slices.Repeat([]restart{
		plainly, withSlowLeader, plainly, withFrozenConsul, plainly,
		withLeaderDown, withSlowLeader, plainly, withFrozenConsul, plainly,
	}, 2)
)

var _ = Describe("Under failure the sync", func() {
	BeforeEach(func() { expectSettled(0) })

	DescribeTable("writes nothing, and removes what was unexported meanwhile", func(services int, restarts []restart) {
		var last offer
		for n := range services {
			last = export(east, "many", fmt.Sprint("s", n), east.Pods(2*n+1, 2))
		}
		expectSettled(2 * services)
		others := registerOthers()
		before := must(index())
		expectNoWrite := func(d time.Duration) { Consistently(index, d).Should(Equal(before)) }
		for n, restart := range restarts {
			syncer.Kill()
			restart(expectNoWrite)
			Eventually(metric("instances_wanted")).Should(BeEquivalentTo(2 * services))
			Expect(index()).To(Equal(before), "restart %d", n)
		}
		expectSettled(2 * services)
		expectNoWrite(time.Second)

		start := stop(syncer)
		Expect(last.export().Delete(ctx)).To(Succeed())
		published := harness.Own[v1alpha1.ResourceExport](set.Leader, "east.service.many."+last.name)
		Eventually(published.Get).WithArguments(ctx).Should(BeNil())
		start()
		expectSettled(2*services - 2)
		Expect(instances(last.name + "-many")()).To(BeEmpty())
		others()
	},
		Entry("in 4 restarts with 25 Services", 25, oneRestartOfEachKind),
		Entry("in 20 restarts with 500 Services", slow, 500, twentyRestarts),
	)

	It("retains what vanishes from the leader, across its own restart, until the owner confirms", func() {
		export(east, "held", "cart", east.Pods(1, 2),
			"service-name=basket", "service-tags=v1", "service-meta-team=shop")
		gone := export(east, "held", "gone", east.Pods(3, 1))
		expectSettled(3)
		before := must(index())
		fewest := watch("basket")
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
		Expect(set.Ctl(ctx, west, "leave", "--wait=false")).Error().NotTo(HaveOccurred())
		DeferCleanup(func() error { return set.Join(ctx, west) })
		Eventually(func() (*api.CatalogNode, error) {
			node, _, err := consul.Catalog().Node("atoll.sandbox.west", nil)
			return node, err
		}).Should(BeNil())
	})
})
