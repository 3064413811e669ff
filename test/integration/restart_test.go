package integration

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/sandbox"
)

// quiet waits until nothing has been written for a second, and no withdrawn export is yet to be removed.
func quiet() {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		g.Consistently(set.Writes(), time.Second, 50*time.Millisecond).Should(BeEmpty())
		var exports v1alpha1.ResourceExportList
		g.Expect(leader.Client.List(ctx, &exports)).To(Succeed())
		g.Expect(exports.Items).NotTo(ContainElement(HaveField("Spec.Withdrawn", true)))
	}).Should(Succeed())
}

var _ = Describe("An idle set", func() {
	It("writes nothing but heartbeats for two leases", func() {
		cart := newService()
		cart.serve(east, 3)
		cart.offer(west, 2, func(s *corev1.Service) { s.Spec.Ports[0].Port = 81 })
		newService().serve(east, 1, headless)
		quiet()
		Consistently(set.Writes(), 2*lease).Should(BeEmpty())
	})
})

var _ = Describe("Restarts", early, func() {
	DescribeTable("write nothing but upkeep", func(servers []string, idle time.Duration) {
		quiet() // What other specs withdrew would stay for the longer lease.
		configure(time.Minute, time.Hour)
		cart := newService()
		cart.offer(east, 3)
		cart.offer(west, 2, func(s *corev1.Service) { s.Spec.Ports[0].Port = 81 })
		db := newService()
		db.offer(east, 1, headless)
		Eventually(db.routed(west)).Should(HaveLen(1))
		quiet()

		By("killing each controller")
		writes := set.Writes()
		for _, c := range []*sandbox.Cluster{leader, east, west} {
			kill(c.Controllers...)()
			Consistently(writes, 2*time.Second).Should(BeEmpty())
		}

		By("killing API servers and their etcd")
		for _, name := range servers {
			kill(set.Cluster(name).Etcd)()
			kill(set.Cluster(name).APIServer)()
		}
		for _, c := range []*sandbox.Cluster{east, west} {
			Eventually(clusterSet(c).read).Should(haveTrue(v1alpha1.ConditionConnected))
		}
		quiet()
		// The members did lose the leader, and their status said so.
		upkeep := MatchRegexp(`^(east|west) (update clustersets/status|(create|patch) events) `)
		Expect(writes()).To(Or(BeEmpty(), HaveEach(upkeep)))

		By("waiting")
		Consistently(set.Writes(), idle, time.Second).Should(BeEmpty())

		By("changing something, since watches must not have died quietly")
		failOver(east)
		follows(west, east)
		db.scale(east, 1, 4)
		Eventually(db.routed(west)).Should(HaveLen(4))
	},
		Entry("nor do the seconds after them", []string{sandbox.LeaderName}, 2*time.Second),
		Entry("nor does a quiet minute", slow, []string{sandbox.LeaderName, "east", "west"}, time.Minute),
	)

	It("let a member elect its first gateway while the leader is down, and publish it later", func() {
		markCandidates(north, "false")
		joinNorth()
		follows(north, west)
		imported := gatewayImport(north, "west").get()

		startLeader := kill(leader.APIServer)
		kill(north.Controllers...)() // Starting waits for its readiness probe.
		markCandidates(north, "true")
		Eventually(clusterSet(north).read).Should(And(
			haveTrue(v1alpha1.ConditionGatewayReady),
			haveReason(v1alpha1.ConditionConnected, v1alpha1.ReasonLeaderUnreachable, "check that it is up"),
		))
		Expect(gateway(north).read()).NotTo(BeNil())

		startLeader()
		follows(west, north)
		Expect(gatewayImport(north, "west").read()).To(beStill(imported))
	})
})
