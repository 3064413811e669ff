package integration

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"

	"atoll.dev/atoll/internal/membership"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/sandbox"
)

// standby runs a second controller for the rest of the spec.
func standby(c *sandbox.Cluster, flags ...string) *sandbox.Process {
	GinkgoHelper()
	second := set.AddReplica(c, flags...)
	DeferCleanup(func() {
		second.Stop()
		c.Controllers = c.Controllers[:1]
		Eventually(elected(c)).Should(Equal(c.Controllers[0].Name()))
	})
	Expect(second.Start(ctx)).To(Succeed())
	return second
}

func electionLease(c *sandbox.Cluster) object[coordinationv1.Lease, *coordinationv1.Lease] {
	if c == leader {
		return own[coordinationv1.Lease](c, names.LeaderElection)
	}
	return own[coordinationv1.Lease](c, names.MemberElection)
}

func elected(c *sandbox.Cluster) func() string {
	return func() string { return membership.LeaseHolder(electionLease(c).get()) }
}

var _ = Describe("Two replicas", early, func() {
	It("hand over on a clean shutdown, with no other write", func() {
		cart := newService()
		cart.serve(east, 1)
		for _, c := range []*sandbox.Cluster{leader, east} {
			first, second := c.Controllers[0], standby(c)
			DeferCleanup(func() error { return first.Start(ctx) })
			quiet()
			writes := set.Writes()
			first.Stop()
			Expect(elected(c)()).NotTo(Equal(first.Name()), "the Lease is released, and need not run out")
			Eventually(elected(c)).Should(Equal(second.Name()))
			Consistently(writes).Should(BeEmpty())
		}
		newService().serve(east, 1)
	})

	It("keep heartbeating and failing over while the elected one is frozen, which then undoes nothing", slow, func() {
		cart := newService()
		cart.serve(east, 1)
		cart.serve(west, 1)
		first, second := east.Controllers[0], standby(east)
		history := cart.history(west)
		thaw := freeze(first)
		failOver(east)
		follows(west, east)
		Expect(elected(east)()).To(Equal(first.Name()))

		Eventually(elected(east)).Should(Equal(second.Name()))
		cart.addSlice(east, "b", east.Pods(5, 1))
		cart.scale(east, 1, 2)
		Eventually(cart.routed(west)).Should(HaveLen(4))
		quiet()
		writes := set.Writes()
		thaw()
		Consistently(writes, lease).Should(BeEmpty())
		Expect(history()).To(HaveEach(ContainElement(east.PodIP(1))))
	})
})
