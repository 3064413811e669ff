package integration

import (
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/sandbox"
)

var inLeaderNamespace = client.InNamespace(v1alpha1.DefaultLeaderNamespace)

// freeze stops a process with SIGSTOP until the result is called or the spec ends.
func freeze(p *sandbox.Process) (thaw func()) {
	p.Signal(syscall.SIGSTOP)
	thaw = func() { p.Signal(syscall.SIGCONT) }
	DeferCleanup(thaw)
	return thaw
}

var _ = Describe("Under failure", early, func() {
	var (
		cart     service
		imported *mcs.ServiceImport
		history  func() [][]string
		ofEast   []string
	)
	// Both members export cart, and west is watched.
	BeforeEach(func() {
		cart = newService()
		ofEast = pods(east, 1, 2)
		cart.serve(east, 2)
		cart.serve(west, 1)
		imported = cart.imported(west).get()
		history = cart.history(west)
	})
	expectNothingLost := func() {
		GinkgoHelper()
		Consistently(history, lease+time.Second).Should(HaveEach(ContainElements(ofEast)))
		Expect(cart.imported(west).read()).To(And(beStill(imported), HaveField("Spec.IPs", imported.Spec.IPs)))
	}
	expectChangesToFlow := func() {
		GinkgoHelper()
		cart.scale(east, 1, 9)
		Eventually(cart.routed(west)).Should(ContainElements(pods(east, 1, 9)))
	}

	Describe("a live endpoint is never withdrawn", func() {
		It("when all of the leader's objects are deleted, again and again", func() {
			for range 3 {
				kinds := []client.Object{
					&v1alpha1.ResourceExport{},
					&v1alpha1.ResourceImport{},
					&coordinationv1.Lease{},
				}
				for _, kind := range kinds {
					Expect(leader.Client.DeleteAllOf(ctx, kind, inLeaderNamespace)).To(Succeed())
				}
				cart.merged().get()
			}
			expectNothingLost()
			expectChangesToFlow()
		})

		It("when the leader refuses to create an export that was deleted", func() {
			quota := own[corev1.ResourceQuota](leader, "no-exports")
			none := corev1.ResourceList{"count/resourceexports.multicluster.atoll.dev": resource.MustParse("0")}
			full := &corev1.ResourceQuota{Spec: corev1.ResourceQuotaSpec{Hard: none}}
			quota.create(full)
			full.Status = corev1.ResourceQuotaStatus{Hard: none, Used: none}
			Expect(leader.Client.Status().Update(ctx, full)).To(Succeed())
			Eventually(func() (*v1alpha1.ResourceExport, error) {
				cart.shard(east, "a").remove()
				return cart.shard(east, "a").read()
			}).Should(BeNil())
			expectNothingLost()
			Eventually(cart.export(east).read).Should(haveReason("Ready", mcs.ServiceExportReasonPending, "quota"))
			quota.remove()
			expectChangesToFlow()
		})

		It("when a backup brings back a withdrawal, an old gateway and an old verdict", func() {
			other := newService()
			other.serve(east, 1)
			other.export(east).remove()
			Eventually(other.published(east).read).Should(HaveField("Spec.Withdrawn", true))
			start := kill(east.Controllers...) // So that the withdrawal stays until the backup.
			Eventually(member("east").read).Should(beInState(v1alpha1.MemberUnreachable))
			Expect(set.BackUp()).To(Succeed())
			start()
			other.export(east).create(&mcs.ServiceExport{})
			cart.scale(east, 1, 4)
			failOver(east)
			follows(west, east)
			Eventually(other.routed(west)).Should(HaveLen(1))
			Eventually(cart.routed(west)).Should(HaveLen(5))

			gatewayBefore := gatewayImport(west, "east").get()
			ofOther := other.history(west)
			history = cart.history(west)
			ofEast = pods(east, 1, 4)
			mendEast, mendWest := cut(east), cut(west)
			Expect(set.Restore(ctx)).To(Succeed())
			Eventually(clusterSet(west).read).ShouldNot(haveTrue(v1alpha1.ConditionConnected))
			mendWest() // west is the first to see the restored objects.
			Eventually(clusterSet(west).read).Should(haveTrue(v1alpha1.ConditionConnected))
			mendEast()
			expectNothingLost()
			Expect(ofOther()).To(HaveEach(HaveLen(1)))
			Expect(gatewayImport(west, "east").read()).To(And(
				beStill(gatewayBefore),
				HaveField("Generation", gatewayBefore.Generation),
			))
			expectChangesToFlow()
		})

		It("when the leader is rebuilt with a new CA, and members rejoin one by one", slow, func() {
			cart.source(west).edit(func(s *corev1.Service) { s.Spec.Ports[0].Port = 81 })
			Eventually(cart.export(west).read).Should(haveReason("Conflict", mcs.ServiceExportReasonPortConflict))
			ports := cart.imported(west).get().Spec.Ports
			Expect(set.RebuildLeader(ctx)).To(Succeed())
			untrusted := haveReason(v1alpha1.ConditionConnected, v1alpha1.ReasonUntrustedLeader)
			Eventually(clusterSet(west).read).Should(untrusted)
			Expect(set.Join(ctx, west)).To(Succeed())
			cart.merged().get()
			expectNothingLost()
			Expect(cart.imported(west).get().Spec.Ports).To(Equal(ports),
				"the spec stays while a contributor is retained")
			Expect(ctlFails(west, "status")).To(say("east has not rejoined"))
			Expect(set.Join(ctx, east)).To(Succeed())
			expectChangesToFlow()
			expectNothingLost()
		})

		It("while the leader is down, also across a member's restart", func() {
			start := kill(leader.APIServer)
			kill(west.Controllers...)()
			disconnected := haveReason(v1alpha1.ConditionConnected, v1alpha1.ReasonLeaderUnreachable)
			Eventually(clusterSet(west).read).Should(disconnected)
			cart.scale(west, 7, 1)
			Eventually(cart.routed(west)).Should(ConsistOf(append(pods(west, 7, 1), ofEast...)))
			expectNothingLost()
			start()
			expectChangesToFlow()
			expectNothingLost()
		})

		It("when the leader's API server freezes for longer than a lease", slow, func() {
			writes := set.Writes()
			thaw := freeze(leader.APIServer)
			expectNothingLost()
			thaw()
			expectNothingLost()
			Expect(writes()).NotTo(ContainElement(ContainSubstring("memberclusters")))
		})

		It("when the leader hears from nobody for a lease", func() {
			writes := set.Writes()
			mendEast, mendWest := cut(east), cut(west)
			Consistently(writes, lease+time.Second/2).ShouldNot(ContainElement(ContainSubstring("memberclusters")))
			mendEast()
			mendWest()
			expectNothingLost()
		})

		It("when the MemberCluster of a peer that was once found silent is deleted", slow, func() {
			cart.export(east).remove()
			Eventually(cart.published(east).read).Should(BeNil())
			start := kill(east.Controllers...)
			kill(west.Controllers...)()
			Consistently(cart.routed(west), 2*lease).Should(HaveLen(1))
			start()
			cart.export(east).create(&mcs.ServiceExport{})
			Eventually(cart.routed(west)).Should(HaveLen(3))
			history = cart.history(west)
			member("east").remove()
			DeferCleanup(func() error { return member("east").Create(ctx, &v1alpha1.MemberCluster{}) })
			expectNothingLost()
		})

		It("when a link goes silent without closing", slow, func() {
			set.Links["west"].Silence()
			set.Links["west"].Mend()
			expectChangesToFlow()
			expectNothingLost()
		})
	})

	Describe("a dead endpoint never lingers", func() {
		It("for a member that dies, in one write, until it is back", func() {
			quiet()
			writes := set.Writes()
			start := kill(east.Controllers...)
			Eventually(member("east").read).Should(beInState(v1alpha1.MemberUnreachable))
			Eventually(cart.routed(west), time.Second).Should(ConsistOf(pods(west, 1, 1)))
			unpublished := HaveField("Labels", Not(HaveKey(mcs.LabelServiceName)))
			Expect(cart.copies(west)()).To(ContainElement(comeFrom(east, unpublished)))
			var onLeader []string
			Expect(writes()).To(ContainElement(MatchRegexp(`^leader \w+ [^e]`), &onLeader))
			Expect(onLeader).To(ConsistOf("leader update memberclusters/status east"))

			By("restarting the leader's controller, which keeps its verdict")
			kill(leader.Controllers...)()
			Consistently(member("east").read).Should(beInState(v1alpha1.MemberUnreachable))

			By("losing every other endpoint")
			cart.scale(west, 1, 0)
			Eventually(cart.routed(west)).Should(ConsistOf(ofEast))
			cart.scale(west, 1, 1)
			start()
			Eventually(cart.routed(west)).Should(HaveLen(3))
			Expect(history()).To(HaveEach(Not(BeEmpty())))
		})

		It("for a member that is evicted, and one whose MemberCluster is gone", func() {
			configure(lease, time.Second)
			mend := cut(east)
			Eventually(cart.copies(west)).Should(ConsistOf(comeFrom(west)))
			mend()
			Eventually(cart.routed(west)).Should(HaveLen(3))

			member("east").remove()
			DeferCleanup(func() error { return member("east").Create(ctx, &v1alpha1.MemberCluster{}) })
			cut(east)
			Eventually(cart.copies(west)).Should(ConsistOf(comeFrom(west)))
			Eventually(gatewayImport(west, "east").read).Should(BeNil())
		})

		It("for what was withdrawn and removed while the importer was away", slow, func() {
			gone := newService()
			gone.serve(east, 1)
			cart.addSlice(east, "b", east.Pods(3, 1))
			Eventually(cart.routed(west)).Should(HaveLen(4))
			mend := cut(west)
			gone.export(east).remove()
			cart.slice(east, "b").remove()
			markCandidates(east, "false")
			Eventually(gone.published(east).read).Should(BeNil())
			Eventually(cart.shard(east, "b").read).Should(BeNil())
			Eventually(gatewayExport("east").read).Should(BeNil())
			mend()
			gone.expectGone(west)
			Eventually(cart.routed(west)).Should(HaveLen(3))
			Eventually(gatewayImport(west, "east").read).Should(BeNil())
			expectNothingLost()
		})

		It("for what was deleted while its exporter was down, even if its export has vanished", func() {
			gone := newService()
			gone.serve(east, 1)
			start := kill(east.Controllers...)
			cart.source(east).remove()
			gone.export(east).remove()
			gone.published(east).remove()
			gone.shard(east, "a").remove()
			start()
			Eventually(cart.copies(west)).Should(ConsistOf(comeFrom(west)))
			gone.expectGone(west)
		})

		It("for what was unexported between leaving and joining again", func() {
			gone := newService()
			gone.serve(east, 1)
			start := kill(west.Controllers...)
			ctl(east, "leave", noWait)
			gone.export(east).remove()
			Eventually(gone.published(east).read).Should(BeNil())
			Expect(set.Join(ctx, east)).To(Succeed())
			start()
			gone.expectGone(west)
		})

		It("for what a backup brings back", func() {
			Expect(set.BackUp()).To(Succeed())
			cart.export(east).remove()
			Eventually(cart.copies(west)).Should(ConsistOf(comeFrom(west)))
			Expect(set.Restore(ctx)).To(Succeed())
			Eventually(cart.published(east).read).Should(BeNil())
			Eventually(cart.copies(west)).Should(ConsistOf(comeFrom(west)))
		})
	})
})
