package integration

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/network/election"
	"atoll.dev/atoll/internal/network/ingress"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/sandbox"
)

// runAgents has a member believe that its agents run, for the rest of the spec. Real ones run only in the lab.
func runAgents(c *sandbox.Cluster) {
	GinkgoHelper()
	agents := own[appsv1.DaemonSet](c, names.Agent)
	if existing, _ := agents.read(); existing == nil {
		labels := map[string]string{"app": "agent"}
		agents.create(&appsv1.DaemonSet{Spec: appsv1.DaemonSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "agent", Image: "none"}}},
			},
		}})
	}
	setReady := func(ready int32) {
		stored := agents.get()
		stored.Status.NumberReady = ready
		Expect(c.Client.Status().Update(ctx, stored)).To(Succeed())
		Eventually(clusterSet(c).read).Should(HaveField("HasAgents()", ready > 0))
	}
	setReady(1)
	DeferCleanup(setReady, int32(0))
}

// reportAs writes an agent's Lease once, for the rest of the spec.
func reportAs(c *sandbox.Cluster, r election.AgentReport) {
	GinkgoHelper()
	lease := own[coordinationv1.Lease](c, names.AgentLease(r.Node))
	if existing, _ := lease.read(); existing == nil {
		owned := metav1.ObjectMeta{Labels: converge.OwnedBy(v1alpha1.ManagedByAgent)}
		lease.create(&coordinationv1.Lease{ObjectMeta: owned})
	}
	lease.edit(func(l *coordinationv1.Lease) { r.Write(l, time.Time{}.AddDate(2000, 0, 0)) })
}

var _ = Describe("Where agents carry the traffic", func() {
	var cart service
	BeforeEach(func() { cart = newService() })
	listing := func() string { return ctl(west, "get", "services", "-n", cart.Namespace, cart.Name) }

	It("a peer gets none until its tunnel answers, nor while that is down, not even as a last resort", func() {
		runAgents(west)
		cart.offer(east, 1)
		Eventually(cart.copies(west)).Should(HaveLen(1))
		Expect(cart.routed(west)()).To(BeEmpty())
		Eventually(listing).Should(say("east=TunnelPending"))
		reportTunnel(nil)
		Eventually(cart.routed(west)).Should(HaveLen(1))

		reportTunnel(problem.New(v1alpha1.ReasonProbeFailed, "no answer"))
		Eventually(cart.routed(west)).Should(BeEmpty())
		Eventually(cart.imported(west).read).Should(haveReason(v1alpha1.ConditionFullyImported, "TunnelDown", "east"))
		Eventually(func() string { return ctlFails(west, "status") }).Should(say("1 in east (TunnelDown)"))
	})

	DescribeTable("a peer gets none without a gateway", func(without, reason string) {
		runAgents(west)
		reportTunnel(nil)
		cart.serve(east, 1)
		markCandidates(set.Cluster(without), "false")
		Eventually(cart.routed(west)).Should(BeEmpty())
		Expect(ctlFails(west, "status")).To(say(reason))
		markCandidates(set.Cluster(without), "true")
		follows(west, east)
		reportTunnel(nil)
		Eventually(cart.routed(west)).Should(HaveLen(1))
	},
		Entry("of its own", "east", "NoGateway"),
		Entry("of the importer's", "west", "NoLocalGateway"),
	)

	It("an endpoint outside its member's Pod CIDRs gets none, unless the importer reaches that range", func() {
		cart.serve(east, 1)
		cart.addSlice(east, "b", []discoveryv1.Endpoint{{Addresses: []string{"192.0.2.7"}}})
		Eventually(cart.routed(west)).Should(HaveLen(2))
		reportTunnel(nil)
		runAgents(west)
		Eventually(cart.routed(west)).Should(ConsistOf(east.PodIP(1)))
		Eventually(cart.imported(west).read).Should(haveReason(v1alpha1.ConditionFullyImported, "NoRoute", "192.0.2.7"))
		Expect(listing()).To(say("east=1/2", "east=NoRoute(1)"))
		Eventually(cart.trace("west")).Should(breakFirstAt("tunnel", "west", "reachableCIDRs"))

		editSet(west, func(spec *v1alpha1.ClusterSetSpec) { spec.ReachableCIDRs = []string{"192.0.2.0/24"} })
		Eventually(cart.routed(west)).Should(HaveLen(2))
	})

	Context("an endpoint", func() {
		var active, other string
		// place gives the Service some endpoints on a Node that is no candidate.
		place := func(count int) {
			cart.slice(east, "a").edit(func(s *discoveryv1.EndpointSlice) {
				s.Endpoints = east.Pods(1, count)
				for i := range s.Endpoints {
					s.Endpoints[i].NodeName = &other
				}
			})
		}
		BeforeEach(func() {
			worker := east.Node(9)
			worker.Labels, worker.Spec.PodCIDRs = nil, []string{east.PodIP(0) + "/24"}
			node(east, worker.Name).create(worker)
			active, other = gateway(east).get().Spec.NodeName, worker.Name
			runAgents(east)
			cart.serve(east, 1)
			place(1)
		})

		It("is published only once its Node has opened it", func() {
			open := func() {
				table := ingress.NewTable(other)
				table.Set(types.NamespacedName{}, cart.slice(east, "a").get(), nil, time.Now())
				reportAs(east, election.AgentReport{Node: other, Receipts: new(table.Receipts())})
			}
			open()
			quiet()
			history := cart.history(west)
			place(2)
			Eventually(listing).Should(say("east=1/2", "east=NotOpen(1)"))
			Expect(history()).To(HaveEach(ConsistOf(east.PodIP(1))))
			Expect(cart.shard(east, "a").get().Spec.Endpoints.Groups).To(ContainElement(And(
				HaveField("Addresses", ConsistOf(east.PodIP(2))),
				HaveField("Ready", false), HaveField("Serving", false),
			)), "so an earlier release sends nothing there either")
			open()
			Eventually(cart.routed(west)).Should(HaveLen(2))
		})

		It("is withheld from those who need a tunnel while the gateway has lost its Node", func() {
			reportAs(east, election.AgentReport{Node: other})
			reach := election.Reach{election.NodeTarget(other): election.Lost}
			reportAs(east, election.AgentReport{Node: active, Candidate: true, Reach: reach})
			Eventually(cart.routed(west)).Should(BeEmpty())
			Expect(cart.routed(east)()).To(HaveLen(1))
			Expect(ctlFails(east, "status")).To(say("NodeUnreached", other, "4872"))
			Expect(ctlFails(west, "status")).To(say("NodeUnreached", other, "4872"))
			Eventually(cart.trace("west")).Should(breakFirstAt("peer's Nodes", "west", other, "4872"))

			for _, c := range []*sandbox.Cluster{east, west} {
				editSet(c, func(spec *v1alpha1.ClusterSetSpec) { spec.Network = "flat" })
			}
			Eventually(cart.routed(west)).Should(HaveLen(1))
		})
	})
})
