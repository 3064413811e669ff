package integration

import (
	"os/exec"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/diagnose"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/network"
	"atoll.dev/atoll/internal/network/election"
	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/internal/serviceimport/routing"
	"atoll.dev/atoll/test/harness"
)

// runPod makes a Pod that runs on a cluster's first Node, for the rest of the spec.
func runPod(c *sandbox.Cluster, address string) {
	GinkgoHelper()
	pod := in[corev1.Pod](c, sandbox.SampleNamespace, "running")
	pod.create(&corev1.Pod{Spec: corev1.PodSpec{
		NodeName:                      c.Node(1).Name,
		TerminationGracePeriodSeconds: new(int64(0)),
		Containers:                    []corev1.Container{{Name: "app", Image: "none"}},
	}})
	stored := pod.get()
	stored.Status = corev1.PodStatus{Phase: corev1.PodRunning, PodIPs: []corev1.PodIP{{IP: address}}}
	Expect(c.Client.Status().Update(ctx, stored)).To(Succeed())
}

// setNetwork names a member's network, for the rest of the spec.
func setNetwork(c *sandbox.Cluster, name string) {
	GinkgoHelper()
	clusterSet(c).edit(func(set *v1alpha1.ClusterSet) { set.Spec.Network = name })
	DeferCleanup(func() { clusterSet(c).edit(func(set *v1alpha1.ClusterSet) { set.Spec.Network = "" }) })
}

var _ = Describe("A member whose agents find that no tunnel can work", func() {
	It("offers none, gets and sends no traffic, says why, and stays so until they find otherwise", func() {
		cart := newService()
		cart.serve(east, 1)
		cart.serve(west, 1)
		setNetwork(east, "flat")
		first := west.Node(1).Name
		runAgents(west)
		reportAs(west, election.AgentReport{Node: first, Obstacle: new(network.BypassedRouting(first))})

		ruledOut := haveReason(v1alpha1.ConditionTunnelPossible, v1alpha1.ReasonUnsuitableCNI,
			first, "routing", "Proxy")
		Eventually(clusterSet(west).read).Should(And(ruledOut, HaveField("OfferedPaths()", BeEmpty())))
		for _, pair := range [][2]*sandbox.Cluster{{east, west}, {west, east}} {
			Eventually(gatewayImport(pair[0], pair[1].Name).read).
				Should(HaveField("Status.PathReason", say("CNI of west")))
			Eventually(cart.copies(pair[0])).Should(ContainElement(beWithheldFor(routing.NoPath)))
			Eventually(cart.routed(pair[0])).Should(ConsistOf(pair[0].PodIP(1)))
		}
		Expect(ctlFails(west, "status")).To(say("UnsuitableCNI"))
		Eventually(findings(west, "check")).Should(ContainElement(finding("paths", "west", diagnose.Broken, "routing")))
		Expect(metric(west, "tunnel_ruled_out")()).To(Equal(1.0))

		By("a peer on its own network")
		setNetwork(west, "flat")
		Eventually(gatewayImport(east, "west").read).Should(HaveField("Status.Path", v1alpha1.PathDirect))
		Eventually(cart.routed(east)).Should(HaveLen(2))
		Eventually(cart.routed(west)).Should(HaveLen(2))

		By("an agent that restarts, and has not looked yet")
		lease := own[coordinationv1.Lease](west, names.AgentLease(first))
		lease.edit(func(l *coordinationv1.Lease) { l.Annotations = nil })
		Consistently(clusterSet(west).read).Should(ruledOut)

		lease.edit(func(l *coordinationv1.Lease) { l.Annotations = map[string]string{v1alpha1.AnnotationObstacle: ""} })
		Eventually(clusterSet(west).read).Should(HaveField("HasAgents()", true))
		Expect(clusterSet(west).read()).To(HaveField("TunnelRuledOut()", false))
		follows(east, west)
	})
})

var _ = Describe("An endpoint whose address is in the Pod CIDR of another Node", func() {
	It("is withheld from peers that would tunnel to the wrong one", func() {
		cart := newService()
		cart.serve(east, 2)
		cart.slice(east, "a").edit(func(slice *discoveryv1.EndpointSlice) {
			slice.Endpoints[0].NodeName, slice.Endpoints[1].NodeName = new(east.Node(1).Name), new(east.Node(2).Name)
		})
		Eventually(cart.routed(west)).Should(HaveLen(2))
		follows(east, west)

		runAgents(east) // Its shard is settled by now.
		Eventually(cart.routed(west)).Should(ConsistOf(east.PodIP(1)))
		Expect(cart.routed(east)()).To(HaveLen(2))
		Eventually(cart.imported(west).read).
			Should(haveReason(v1alpha1.ConditionFullyImported, v1alpha1.ReasonMisrouted, east.Node(2).Name))
		Eventually(cart.export(east).read).
			Should(haveReason(v1alpha1.ConditionFullyExported, v1alpha1.ReasonMisrouted, east.Node(2).Name))
	})
})

var _ = Describe("atollctl check --pre", func() {
	pre := func(flags ...string) func(Gomega) []diagnose.Finding {
		return findings(north, append([]string{"check", "--pre"}, flags...)...)
	}

	It("names the paths that will work, and changes nothing", func() {
		Eventually(pre()).Should(ContainElement(finding("Tunnel path", "north", diagnose.NotVisible, "no Pod runs")))
		runPod(north, north.PodIP(1))
		objects := func() ([]byte, error) {
			return exec.Command("../../bin/kubectl", "--kubeconfig", north.Kubeconfig,
				"get", "-A", "-o", "name", "namespaces,daemonsets,services,atoll").Output()
		}
		before, err := objects()
		Expect(err).NotTo(HaveOccurred())
		Eventually(pre("--contexts", "north,east")).Should(And(beWhole, ContainElements(
			finding("Tunnel path", "north", diagnose.Fine, "1 of 1", "spec.podCIDRs", "1 other cluster"),
			finding("Proxy path", "north", diagnose.Fine, "nothing of the CNI", "dial out"),
			finding("Direct path", "north", diagnose.NotVisible, "--network"),
		)))
		Expect(ctl(north, "check", "--pre")).To(And(say("once the agent runs"), Not(say("webhook"))))
		Expect(objects()).To(Equal(before))
	})

	DescribeTable("rules out the Tunnel path, and does not fail", func(spoil func(), words ...string) {
		spoil()
		Eventually(pre("--contexts", "north,west")).Should(And(beWhole, ContainElements(
			finding("Tunnel path", "north", diagnose.RuledOut, words...),
			finding("Proxy path", "north", diagnose.Fine),
		)))
	},
		Entry("where the CNI has a pool of its own", func() { runPod(north, "192.168.7.7") },
			"shop/running", "192.168.7.7"),
		Entry("where an agent has found the routing passed by", func() {
			reportAs(north, election.AgentReport{Node: north.Node(1).Name, Obstacle: new(network.BypassedRouting("n"))})
		}, "past the kernel's routing"),
		Entry("where another cluster has the same Pods", func() {
			node(north, "stray").create(&corev1.Node{Spec: corev1.NodeSpec{PodCIDRs: []string{"10.102.1.0/24"}}})
		}, "west holds 10.102.1.0/24"),
		Entry("where a policy refuses the host's network", func() {
			policy := harness.Refusal{
				Cluster: north, Name: "no-host", Resource: "daemonsets", Operation: admissionv1.Create,
				When: "object.spec.template.spec.?hostNetwork.orValue(false)", OfAnyone: true,
			}
			Expect(policy.Impose(ctx)).To(Succeed())
			DeferCleanup(policy.Lift, ctx)
		}, "does not admit", "refused for a test"),
	)
})
