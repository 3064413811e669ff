package integration

import (
	"os"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/sandbox"
)

// noWait spares a command that ends a token the 11 s in which the API server forgets it.
const noWait = "--wait=false"

// invite admits a member for the rest of the spec, and returns the path of its join file.
func invite(id string, flags ...string) string {
	GinkgoHelper()
	path := filepath.Join(GinkgoT().TempDir(), "join.yaml")
	ctl(leader, append([]string{"create", "membertoken", id, "--output-file", path}, flags...)...)
	if id != east.Name && id != west.Name {
		DeferCleanup(func() { ctl(leader, "remove", "member", id, noWait) })
	}
	return path
}

// joinNorth makes north a member for the rest of the spec.
func joinNorth(flags ...string) {
	GinkgoHelper()
	file := invite("north", "--server", "https://"+set.Route("north", leader.Address))
	DeferCleanup(func() { ctl(north, "leave", noWait) })
	ctl(north, append([]string{"join", "-f", file}, flags...)...)
}

func expectNoMembership(c *sandbox.Cluster) {
	GinkgoHelper()
	var sets v1alpha1.ClusterSetList
	var imports v1alpha1.ClusterInfoImportList
	Expect(c.Client.List(ctx, &sets)).To(Succeed())
	Expect(sets.Items).To(BeEmpty())
	Expect(own[corev1.Secret](c, names.JoinSecret).read()).To(BeNil())
	Eventually(gateway(c).read).Should(BeNil())
	Eventually(func() ([]v1alpha1.ClusterInfoImport, error) {
		err := c.Client.List(ctx, &imports)
		return imports.Items, err
	}).Should(BeEmpty())
}

var _ = Describe("A member", func() {
	It("goes from Pending to Ready to Left, and may join again", func() {
		Expect(os.Stat(invite("north"))).To(HaveField("Mode()", os.FileMode(0o600)))
		Expect(member("north").read()).To(beInState(v1alpha1.MemberPending))
		for range 2 {
			file := invite("north")
			ctl(north, "join", "-f", file)
			ctl(north, "join", "-f", file)
			Eventually(member("north").read).Should(beInState(v1alpha1.MemberReady))
			follows(west, north)
			follows(north, west)
			Expect(gatewayImport(west, "north").get().Spec).To(And(
				HaveField("PodCIDRs", ConsistOf(north.PodCIDR())),
				HaveField("ServiceCIDRs", ConsistOf("10.96.0.0/16")),
			))

			ctl(north, "leave", noWait)
			Eventually(member("north").read).Should(beInState(v1alpha1.MemberLeft))
			expectNoMembership(north)
			Eventually(gatewayImport(west, "north").read).Should(BeNil())
			Eventually(gatewayExport("north").read).Should(BeNil())
		}
		ctl(north, "leave")
	})

	It("cannot take an ID that another cluster has", func() {
		file := invite("east")
		refusal := ctlFails(north, "join", "-f", file)
		Expect(refusal).To(say(`"east" belongs to another cluster`, "join under another ID"))
		expectNoMembership(north)

		By("declaring the membership without atollctl")
		imported := gatewayImport(west, "east").get()
		ofEast := own[corev1.Secret](east, names.JoinSecret).get()
		own[corev1.Secret](north, "copied").create(&corev1.Secret{Data: ofEast.Data})
		spec := clusterSet(east).get().Spec
		spec.Leader.SecretName = "copied"
		clusterSet(north).create(&v1alpha1.ClusterSet{Spec: spec})
		taken := haveReason(v1alpha1.ConditionConnected, v1alpha1.ReasonClusterIDTaken, "belongs to another cluster")
		Eventually(clusterSet(north).read).Should(taken)
		Expect(ctl(north, "leave")).NotTo(say("remove member"))
		Consistently(gatewayImport(west, "east").read).Should(HaveField("ResourceVersion", imported.ResourceVersion))
		Expect(member("east").read()).To(beInState(v1alpha1.MemberReady))
	})

	It("is removed without being reached, and without the leader's controller", func() {
		joinNorth()
		follows(west, north)
		start := kill(north.Controllers[0], leader.Controllers[0])
		ctl(leader, "remove", "member", "north", noWait)
		Eventually(gatewayImport(west, "north").read).Should(BeNil())
		start()
		denied := haveReason(
			v1alpha1.ConditionConnected, v1alpha1.ReasonAccessDenied, "atollctl create membertoken north")
		Eventually(clusterSet(north).read).Should(denied)
		Expect(member("north").read()).To(BeNil())
		Expect(gatewayExport("north").read()).To(BeNil())
		Expect(own[coordinationv1.Lease](leader, "north").read()).To(BeNil())
		Eventually(own[v1alpha1.ResourceImport](leader, names.ClusterInfoImport("north")).read).Should(BeNil())
	})

	It("leaves with the leader out of reach, and prints the command that finishes the job", func() {
		joinNorth()
		follows(west, north)
		cut(north)
		Expect(ctl(north, "leave")).To(say("atollctl remove member north"))
		expectNoMembership(north)
		Eventually(member("north").read).Should(beInState(v1alpha1.MemberUnreachable))
		Expect(ctlFails(leader, "status")).To(say("north", "Unreachable"))
		ctl(leader, "remove", "member", "north", noWait)
		Eventually(gatewayImport(west, "north").read).Should(BeNil())
	})

	It("stays in the set when its token is voided, and reconnects with a new one", func() {
		joinNorth()
		follows(west, north)
		imported := gatewayImport(west, "north").get()
		old := tokenOf(north)
		ctl(leader, "delete", "membertoken", "north")
		Expect(ctl(leader, "get", "membertoken")).NotTo(say("north"))
		Eventually(clusterSet(north).read).Should(haveReason(v1alpha1.ConditionConnected, v1alpha1.ReasonAccessDenied))
		file := invite("north")
		Expect(renew("north", old)).Error().To(beUnauthorized, "the new account must not revive the old token")
		ctl(north, "join", "-f", file)
		Eventually(member("north").read).Should(beInState(v1alpha1.MemberReady))
		Expect(gatewayImport(west, "north").read()).To(beStill(imported))
	})

	It("is left out while all its Pod CIDRs overlap another member's", func() {
		joinNorth("--pod-cidrs", "10.101.7.0/24, 10.101.9.0/24")
		overlapping := haveReason(v1alpha1.ConditionAccepted, v1alpha1.ReasonPodCIDROverlap, "10.101.7.0/24", "east")
		Eventually(member("north").read).Should(overlapping)
		Eventually(gateway(north).read).Should(haveReason(v1alpha1.ConditionPublished, v1alpha1.ReasonPodCIDROverlap))
		Expect(gatewayImport(west, "north").read()).To(BeNil())
		Eventually(gatewayImport(north, "east").read).Should(BeNil())
		follows(west, east)

		clusterSet(north).edit(func(s *v1alpha1.ClusterSet) {
			s.Spec.PodCIDRs = []string{north.PodCIDR(), "fd00:103::/56"}
		})
		follows(west, north)
		follows(north, east)
		Expect(gatewayImport(west, "north").get().Spec.PodCIDRs).To(ConsistOf(north.PodCIDR(), "fd00:103::/56"))
	})

	It("is told what to set when nothing tells its Pod CIDRs", func() {
		for n := 1; n <= 2; n++ {
			existing := node(north, north.Node(n).Name)
			was := existing.get()
			existing.remove()
			DeferCleanup(func() error {
				was.ResourceVersion = ""
				return existing.Create(ctx, was)
			})
		}
		joinNorth()
		Eventually(clusterSet(north).read).Should(haveReason(
			v1alpha1.ConditionCIDRsKnown, v1alpha1.ReasonCIDRsNotFound, "spec.podCIDRs", "--pod-cidrs"))
	})

	It("goes on heartbeating while a finalizer keeps its Lease from going, and then makes a new one", func() {
		heartbeat := own[coordinationv1.Lease](leader, "east")
		stuck := heartbeat.get()
		release := heartbeat.stick()
		Consistently(member("east").read, 2*lease).Should(beInState(v1alpha1.MemberReady))
		release()
		Eventually(heartbeat.read).Should(And(Not(BeNil()), Not(beStill(stuck))))
	})

	It("is evicted after evictAfter, and comes back with its next heartbeat", func() {
		configure(lease, time.Second)
		mend := cut(east)
		Eventually(member("east").read).Should(beInState(v1alpha1.MemberEvicted))
		Eventually(gatewayImport(west, "east").read).Should(BeNil())
		Eventually(gatewayExport("east").read).Should(BeNil())
		mend()
		follows(west, east)
	})
})

var _ = Describe("A set", func() {
	It("is not destroyed while it has members", func() {
		Expect(ctlFails(leader, "destroy")).To(say("east (Ready), west (Ready)", "atollctl leave"))
		Expect(clusterSet(leader).read()).NotTo(BeNil())
	})

	It("blames nobody when its lease is shortened", func() {
		configure(time.Hour, time.Hour)
		Consistently(member("east").read, lease+time.Second).Should(beInState(v1alpha1.MemberReady))
		writes := set.Writes()
		configure(lease, time.Hour)
		Consistently(writes, lease).ShouldNot(ContainElement(ContainSubstring("memberclusters")))
	})

	It("removes what was withdrawn under a long lease once that is shortened", func() {
		cart := newService()
		cart.serve(east, 1)
		configure(time.Hour, time.Hour)
		ctl(east, "unexport", "service", cart.Name, "-n", cart.Namespace)
		Eventually(cart.imported(west).read).Should(BeNil())
		configure(lease, time.Hour)
		quiet()
	})

	It("still counts a member whose MemberCluster was deleted", func() {
		imported := gatewayImport(west, "east").get()
		member("east").remove()
		DeferCleanup(func() error { return member("east").Create(ctx, &v1alpha1.MemberCluster{}) })
		Expect(ctlFails(leader, "status")).To(say("NotAdmitted", "east"))
		Expect(ctlFails(leader, "destroy")).To(say("east (holds a Lease)"))
		Consistently(gatewayImport(west, "east").read, 2*lease).Should(beStill(imported))
	})

	It("can be led from another Namespace, and destroyed there", func() {
		there := func(args ...string) []string { return append(args, "-n", "staging") }
		ctl(leader, there("deploy", "leader")...)
		initialize := there("init", "--clusterset", "staging", "--cluster-id", "hub", "--timeout", "200ms")
		Expect(ctlFails(leader, initialize...)).To(say("controller has not acted"))
		path := filepath.Join(GinkgoT().TempDir(), "join")
		ctl(leader, there("create", "membertoken", "south", "--output-file", path)...)
		ctlFails(leader, there("destroy")...)
		ctl(leader, there("remove", "member", "south", noWait)...)
		ctl(leader, there("destroy")...)
		ctl(leader, there("destroy")...)
		Expect(in[v1alpha1.ClusterSet](leader, "staging", "staging").read()).To(BeNil())
	})

	It("ignores a second ClusterSet in its Namespace, and says so", func() {
		second := own[v1alpha1.ClusterSet](leader, "second")
		second.create(&v1alpha1.ClusterSet{Spec: v1alpha1.ClusterSetSpec{ClusterID: "hub"}})
		Eventually(second.read).Should(haveReason(v1alpha1.ConditionReady, v1alpha1.ReasonDuplicate))
	})
})
