package integration

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/sandbox"
)

// claimPodCIDRs sets a member's Pod CIDRs until the result is called or the spec ends.
func claimPodCIDRs(c *sandbox.Cluster, cidrs ...string) (undo func()) {
	GinkgoHelper()
	held := member(c.Name).get().Status.Grant.PodCIDRs
	clusterSet(c).edit(func(s *v1alpha1.ClusterSet) { s.Spec.PodCIDRs = cidrs })
	undo = func() {
		clusterSet(c).edit(func(s *v1alpha1.ClusterSet) { s.Spec.PodCIDRs = nil })
		Eventually(member(c.Name).read).Should(And(hold(held...), haveNoRefusal()))
	}
	DeferCleanup(undo)
	return undo
}

func hold(cidrs ...string) types.GomegaMatcher {
	return HaveField("Status.Grant.PodCIDRs", ConsistOf(cidrs))
}

func haveNoRefusal() types.GomegaMatcher {
	isRefusal := HaveField("Type", BeElementOf(v1alpha1.ConditionAccepted, v1alpha1.ConditionPodCIDRsGranted))
	return HaveField("Status.Conditions", Not(ContainElement(isRefusal)))
}

func beUntouched(imported *v1alpha1.ClusterInfoImport) types.GomegaMatcher {
	return And(beStill(imported), HaveField("Generation", imported.Generation))
}

// inJoinOrder returns east and west, whichever joined first.
func inJoinOrder() (earlier, later *sandbox.Cluster) {
	if member("west").get().Status.JoinedAt.Before(member("east").get().Status.JoinedAt) {
		return west, east
	}
	return east, west
}

var _ = Describe("A grant", func() {
	var earlier, later *sandbox.Cluster
	BeforeEach(func() {
		earlier, later = inJoinOrder()
		for _, c := range []*sandbox.Cluster{east, west} {
			Eventually(member(c.Name).read).Should(And(
				hold(c.PodCIDR()),
				HaveField("Status.Grant.GatewayIP", gateway(c).get().Spec.GatewayIP),
			))
		}
	})
	overlapLater := func() types.GomegaMatcher {
		return haveReason(v1alpha1.ConditionPodCIDRsGranted, v1alpha1.ReasonPodCIDROverlap, later.Name+" holds")
	}

	It("stays when an earlier member widens its Pod CIDRs over it, and that one is refused the range alone", func() {
		cart := newService()
		cart.serve(later, 1)
		imported := gatewayImport(earlier, later.Name).get()

		undo := claimPodCIDRs(earlier, "0.0.0.0/0", "fd00:77::/56")
		Eventually(member(earlier.Name).read).Should(And(overlapLater(), hold(earlier.PodCIDR(), "fd00:77::/56")))
		Eventually(gateway(earlier).read).Should(And(overlapLater(), haveTrue(v1alpha1.ConditionPublished)))
		Eventually(gatewayImport(later, earlier.Name).read).Should(
			HaveField("Spec.PodCIDRs", ConsistOf(earlier.PodCIDR(), "fd00:77::/56")))
		Expect(ctlFails(earlier, "status")).To(say("PodCIDROverlap", "0.0.0.0/0"))
		Expect(gatewayExport(earlier.Name).read()).To(haveNoRefusal())
		Expect(member(later.Name).read()).To(And(hold(later.PodCIDR()), haveNoRefusal()))
		Expect(gatewayImport(earlier, later.Name).read()).To(beUntouched(imported))
		Expect(cart.published(later).read()).To(haveNoRefusal())

		undo()
		Eventually(gateway(earlier).read).Should(haveNoRefusal())
	})

	It("outlasts a withdrawn gateway and a restart, and ends when its holder claims another range", func() {
		claimPodCIDRs(earlier, earlier.PodCIDR())
		undo := claimPodCIDRs(later, later.PodCIDR(), "10.77.0.0/16")
		Eventually(member(later.Name).read).Should(hold(later.PodCIDR(), "10.77.0.0/16"))
		markCandidates(later, "false")
		Eventually(own[v1alpha1.ResourceImport](leader, names.ClusterInfoImport(later.Name)).read).Should(BeNil())

		start := kill(leader.Controllers...)
		clusterSet(earlier).edit(func(s *v1alpha1.ClusterSet) {
			s.Spec.PodCIDRs = append(s.Spec.PodCIDRs, "10.77.0.0/16")
		})
		start()
		Eventually(member(earlier.Name).read).Should(And(overlapLater(), hold(earlier.PodCIDR())))

		markCandidates(later, "true")
		undo()
		Eventually(member(earlier.Name).read).Should(And(hold(earlier.PodCIDR(), "10.77.0.0/16"), haveNoRefusal()))
	})

	It("is restored from the ResourceImport, as after an upgrade, and restores that", func() {
		claimPodCIDRs(earlier, "10.0.0.0/8")
		Eventually(member(earlier.Name).read).Should(overlapLater())
		Eventually(func() error {
			stored := member(later.Name).get()
			stored.Status.Grant = v1alpha1.Grant{}
			return leader.Client.Status().Update(ctx, stored)
		}).Should(Succeed())
		Eventually(member(later.Name).read).Should(hold(later.PodCIDR()))

		agreed := own[v1alpha1.ResourceImport](leader, names.ClusterInfoImport(later.Name))
		agreed.remove()
		Expect(agreed.get().Spec.ClusterInfo.PodCIDRs).To(ConsistOf(later.PodCIDR()))
		Expect(member(earlier.Name).read()).To(hold(earlier.PodCIDR()))
	})

	It("is bounded by spec.allowedPodCIDRs, and a member with nothing left is left out", func() {
		cart := newService()
		cart.serve(east, 1)
		allow := func(cidrs ...string) {
			member("east").edit(func(m *v1alpha1.MemberCluster) { m.Spec.AllowedPodCIDRs = cidrs })
		}
		DeferCleanup(func() { allow() })

		allow("10.101.0.0/17")
		Eventually(gatewayImport(west, "east").read).Should(HaveField("Spec.PodCIDRs", ConsistOf("10.101.0.0/17")))
		Eventually(gateway(east).read).Should(haveReason(
			v1alpha1.ConditionPodCIDRsGranted, v1alpha1.ReasonPodCIDRNotAllowed, "spec.allowedPodCIDRs"))
		Expect(cart.routed(west)()).To(HaveLen(1))

		allow("10.77.0.0/16")
		Eventually(gateway(east).read).Should(haveReason(
			v1alpha1.ConditionPublished, v1alpha1.ReasonPodCIDRNotAllowed, "left out"))
		Eventually(gatewayImport(west, "east").read).Should(BeNil())
		Eventually(cart.routed(west)).Should(BeEmpty())

		allow()
		follows(west, east)
		Eventually(cart.routed(west)).Should(HaveLen(1))
	})

	It("of a gateway stays with its holder, until the two have swapped", func() {
		first, second := gateway(earlier).get().Spec.GatewayIP, gateway(later).get().Spec.GatewayIP
		overrideAddress(earlier, second+":4871")
		taken := haveReason(v1alpha1.ConditionAccepted, v1alpha1.ReasonGatewayTaken, second, later.Name+" holds")
		Eventually(member(earlier.Name).read).Should(And(taken, hold(earlier.PodCIDR())))
		Eventually(gateway(earlier).read).Should(haveReason(v1alpha1.ConditionPublished, v1alpha1.ReasonGatewayTaken))
		Eventually(gatewayImport(later, earlier.Name).read).Should(BeNil())
		Expect(member(later.Name).read()).To(haveNoRefusal())

		overrideAddress(later, first)
		Eventually(gatewayImport(earlier, later.Name).read).Should(beAt(first))
		Eventually(gatewayImport(later, earlier.Name).read).Should(beAt(second))
	})

	It("of a gateway is kept by importers while the leader's controller is down, even one made since", func() {
		joinNorth()
		follows(north, earlier)
		follows(north, later)
		start := kill(leader.Controllers...)
		moved := failOver(later).Spec.GatewayIP
		follows(north, later)
		imported := gatewayImport(north, later.Name).get()

		overrideAddress(earlier, moved)
		for _, importer := range []*sandbox.Cluster{north, later} {
			Eventually(gatewayImport(importer, earlier.Name).read).Should(BeNil())
			Eventually(clusterSet(importer).read).Should(
				haveReason(v1alpha1.ConditionGatewaysImported, v1alpha1.ReasonGatewayTaken, later.Name+" holds"))
		}

		start()
		Eventually(member(earlier.Name).read).Should(
			haveReason(v1alpha1.ConditionAccepted, v1alpha1.ReasonGatewayTaken))
		Eventually(clusterSet(north).read).Should(haveTrue(v1alpha1.ConditionGatewaysImported))
		Expect(gatewayImport(north, later.Name).read()).To(beUntouched(imported))

		By("sharing the address on another port, as behind one NAT")
		node(earlier, gateway(earlier).get().Spec.NodeName).edit(func(n *corev1.Node) {
			n.Annotations[v1alpha1.AnnotationGatewayIP] = moved + ":4500"
		})
		Eventually(gatewayImport(north, earlier.Name).read).Should(beAt(moved))
		Expect(gatewayImport(north, later.Name).read()).To(beUntouched(imported))
	})
})

func beAt(gatewayIP string) types.GomegaMatcher {
	return useGateway(HaveField("GatewayIP", gatewayIP))
}
