package integration

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/internal/serviceimport/routing"
)

const weightsKey = v1alpha1.AnnotationWeights

func (s service) move(flags ...string) []string {
	return append([]string{"move", "service", s.Name, "-n", s.Namespace}, flags...)
}

// shares is for Eventually: the Service's row in `get services`.
func (s service) shares(c *sandbox.Cluster) func() string {
	return func() string { return ctl(c, "get", "services", s.Name, "-n", s.Namespace) }
}

// Only west has proxies, and both members offer only tunnels.
var _ = Describe("Weights", Ordered, func() {
	var cart service
	BeforeAll(func() { runProxies(west) })
	BeforeEach(func() { cart = newService() })

	It("lead through the proxies while several clusters have one, with no gap", func() {
		cart.serve(east, 1)
		cart.serve(west, 3)
		history := cart.history(west)
		cart.export(east).annotate(weightsKey, "East=90, west=10")
		Eventually(cart.routed(west)).Should(ConsistOf(proxyIPs(west)))
		Eventually(cart.shares(west)).Should(say("east=90%,west=10%", "WeightsConflict"))

		By("giving all to the heaviest where there is no proxy")
		Eventually(cart.routed(east)).Should(ConsistOf(pods(east, 1, 1)))
		Eventually(cart.imported(east).read).
			Should(haveReason(v1alpha1.ConditionFullyImported, v1alpha1.ReasonWeightsNotFollowed, "no proxy runs"))
		quiet()

		By("giving none to a cluster with no ready endpoint")
		cart.scale(east, 1, 0)
		Eventually(cart.shares(west)).Should(say("east=0%,west=100%"))
		cart.scale(east, 1, 1)

		By("following the ServiceImport's own, which need no proxy for one cluster")
		cart.imported(west).annotate(weightsKey, "local=0,*=1")
		Eventually(cart.routed(west)).Should(ConsistOf(pods(east, 1, 1)))
		Eventually(cart.copies(west)).
			Should(ConsistOf(comeFrom(east), comeFrom(west, beWithheldFor(routing.Outweighed))))
		Expect(history()).NotTo(ContainElement(BeEmpty()))
	})

	It("are set by move, which refuses before it changes anything, and can be repeated and reversed", func() {
		cart.runOnePod(east)
		Expect(ctlFails(leader, cart.move("--from", "east", "--to", "west")...)).To(say("west has no Service"))
		cart.runOnePod(west)
		cart.setPod(west, false)
		Eventually(cart.ownName(west)).Should(BeEmpty())
		Expect(ctlFails(leader, cart.move("--from", "east", "--to", "west")...)).To(say("west has no ready endpoint"))
		cart.setPod(west, true)
		Eventually(cart.ownName(west)).Should(HaveLen(1))
		cart.source(east).edit(func(s *corev1.Service) {
			s.Annotations, s.Spec.Selector = map[string]string{}, map[string]string{"app": cart.Name}
		})
		Expect(ctlFails(leader, cart.move("--from", "east", "--to", "west")...)).To(say("--convert", "GitOps"))
		Expect(ctlFails(leader, cart.move("--from", "east", "--to", "wset")...)).To(say(`member "wset"`))
		Expect(ctl(leader, cart.move("--from", "east", "--to", "west", "--convert", "--dry-run")...)).To(say("would"))
		Expect(cart.export(east).read()).To(BeNil())

		DeferCleanup(cart.export(east).remove)
		DeferCleanup(cart.export(west).remove)
		Expect(ctl(leader, cart.move("--from", "east", "--to", "west", "--convert")...)).To(say("west gets 100%"))
		for _, c := range []*sandbox.Cluster{east, west} {
			Expect(cart.ownName(c)()).To(ConsistOf(podPort(west)))
		}
		Expect(cart.export(east).get().Annotations).To(HaveKeyWithValue(exportTo, "west"))
		quiet()
		Expect(ctl(leader, cart.move("--from", "east", "--to", "west")...)).NotTo(say("In "))

		By("refusing a share that a side could not take, or a member could not follow")
		sixty := cart.move("--from", "east", "--to", "west", "--percent", "60")
		Expect(ctlFails(leader, sixty...)).To(say("none runs in east"))
		cart.setPod(east, false)
		Eventually(func() string { return ctlFails(leader, sixty...) }).Should(say("east has no ready endpoint"))
		cart.setPod(east, true)
		Eventually(cart.shares(west)).Should(say("east=1/1"))
		Expect(cart.export(west).get().Annotations).To(HaveKeyWithValue(weightsKey, "east=0,west=100"))

		By("naming a member that does not follow")
		cart.imported(west).annotate(weightsKey, "local=1")
		Expect(ctlFails(leader, cart.move("--from", "west", "--to", "east", "--timeout", "8s")...)).
			To(And(say("west sends 100% to west and 0% to east"), Not(say("east sends"))))
		cart.imported(west).annotate(weightsKey, "-")

		ctl(leader, cart.move("--from", "west", "--to", "east")...)
		Expect(cart.ownName(west)()).To(ConsistOf(podPort(east)))
	})
})

var _ = Describe("drain", func() {
	It("waits for every Ready member, and names one that has not acted", func() {
		configure(time.Minute, time.Hour)
		cart := newService()
		cart.serve(east, 1)
		cart.serve(west, 1)
		DeferCleanup(func() { ctl(leader, "undrain", "east") })
		thaw := freeze(west.Controllers[0])
		Expect(ctlFails(leader, "drain", "east", "--timeout", "6s")).To(say("west has not acted"))
		thaw()
		ctl(leader, "drain", "east")
		Expect(cart.routed(west)()).To(ConsistOf(pods(west, 1, 1)))
		ctl(leader, "undrain", "east")
		Expect(cart.routed(west)()).To(HaveLen(2))
	})
})
