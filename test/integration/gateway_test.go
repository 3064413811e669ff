package integration

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/harness"
)

// failNode makes a Node NotReady until the result is called or the spec ends.
func failNode(c *sandbox.Cluster, name string) (repair func()) {
	GinkgoHelper()
	Expect(harness.SetReady(ctx, c, name, corev1.ConditionFalse)).To(Succeed())
	repair = func() { Expect(harness.SetReady(ctx, c, name, corev1.ConditionTrue)).To(Succeed()) }
	DeferCleanup(repair)
	return repair
}

// failOver fails the gateway's Node, waits for another to be elected, and repairs the first.
func failOver(c *sandbox.Cluster) *v1alpha1.ClusterGateway {
	GinkgoHelper()
	old := gateway(c).get().Spec.NodeName
	defer failNode(c, old)()
	Eventually(gateway(c).read).Should(HaveField("Spec.NodeName", Not(Equal(old))))
	return gateway(c).get()
}

// markCandidates sets the gateway label of both Nodes for the rest of the spec.
func markCandidates(c *sandbox.Cluster, value string) {
	mark := func(value string) {
		for n := 1; n <= 2; n++ {
			node(c, c.Node(n).Name).edit(func(n *corev1.Node) { n.Labels[v1alpha1.GatewayCandidate] = value })
		}
	}
	mark(value)
	DeferCleanup(mark, "true")
}

func overrideAddress(c *sandbox.Cluster, address string) {
	active := node(c, gateway(c).get().Spec.NodeName)
	active.edit(func(n *corev1.Node) { n.Annotations = map[string]string{v1alpha1.AnnotationGatewayIP: address} })
	DeferCleanup(active.edit, func(n *corev1.Node) { n.Annotations = nil })
}

var _ = Describe("A gateway", func() {
	It("is published afresh when it changes while its old export is terminating", func() {
		imported := gatewayImport(west, "east").get()
		release := gatewayExport("east").stick()
		dying := gatewayExport("east").get()

		elected := failOver(east)
		untouched := HaveField("ResourceVersion", dying.ResourceVersion)
		Consistently(gatewayExport("east").read).Should(untouched, "the dying export was updated")
		blocked := haveReason(v1alpha1.ConditionPublished, v1alpha1.ReasonTerminating, "example.com/hold")
		Eventually(gateway(east).read).Should(blocked)

		release()
		Eventually(gatewayExport("east").read, time.Second).Should(And(
			HaveField("Spec.ClusterInfo.Gateways", ConsistOf(elected.Spec.Gateway)), Not(beStill(dying))))
		follows(west, east)
		Expect(gatewayImport(west, "east").read()).To(beStill(imported))
	})

	DescribeTable("fails over in place, and a recovered Node does not take the role back", func(times int) {
		active, imported := gateway(east).get(), gatewayImport(west, "east").get()
		for range times {
			elected := failOver(east)
			follows(west, east)
			Consistently(gateway(east).read, 100*time.Millisecond).Should(HaveField("Spec", elected.Spec))
		}
		Expect(gateway(east).read()).To(beStill(active))
		Expect(gatewayImport(west, "east").read()).To(beStill(imported))
	}, Entry("4 times", 4), Entry("20 times", slow, 20))

	It("fails over while the leader's controller is down", func() {
		kill(leader.Controllers...)
		failOver(east)
		follows(west, east)
	})

	It("stays when no candidate is ready, and says so", func() {
		active := gateway(east).get()
		failNode(east, map[string]string{"east-1": "east-2", "east-2": "east-1"}[active.Spec.NodeName])
		failNode(east, active.Spec.NodeName)
		notReady := haveReason(v1alpha1.ConditionGatewayReady, v1alpha1.ReasonNodeNotReady, active.Spec.NodeName)
		Eventually(clusterSet(east).read).Should(notReady)
		Expect(gateway(east).read()).To(HaveField("Spec", active.Spec))
		Expect(ctlFails(east, "status")).To(say("NodeNotReady"))
		follows(west, east)
	})

	It("is withdrawn when no candidate is left, and its export is deleted a lease later", func() {
		markCandidates(east, "false")
		Eventually(gatewayExport("east").read).Should(HaveField("Spec.Withdrawn", true))
		Eventually(gatewayImport(west, "east").read).Should(BeNil())
		noCandidate := haveReason(v1alpha1.ConditionGatewayReady, v1alpha1.ReasonNoCandidate, "kubectl label node")
		Eventually(clusterSet(east).read).Should(noCandidate)
		Eventually(gatewayExport("east").read).Should(BeNil())
	})

	It("is retained by its peers when its export merely vanishes", func() {
		imported := gatewayImport(west, "east").get()
		start := kill(east.Controllers...)
		gatewayExport("east").remove()
		Consistently(gatewayImport(west, "east").read, 2*lease).Should(beStill(imported))
		start()
		gatewayExport("east").get()
		Expect(gatewayImport(west, "east").read()).To(beStill(imported))
	})

	It("comes back on the same Node when somebody deletes it", func() {
		for gateway(east).get().Spec.NodeName != "east-2" {
			failOver(east)
		}
		follows(west, east)
		imported := gatewayImport(west, "east").get()
		gateway(east).remove()
		Expect(gateway(east).get().Spec.NodeName).To(Equal("east-2"))
		Consistently(gatewayImport(west, "east").read).Should(And(
			beStill(imported),
			HaveField("Generation", imported.Generation),
		))
	})

	It("stays as published while the leader is out of reach", func() {
		active := gateway(east).get()
		mend := cut(east)
		failNode(east, active.Spec.NodeName)
		Consistently(gateway(east).read, lease).Should(HaveField("Spec", active.Spec))
		mend()
		Eventually(gateway(east).read).ShouldNot(HaveField("Spec", active.Spec))
		follows(west, east)
	})

	It("has an edit repaired while the leader is out of reach", func() {
		active := gateway(east).get()
		cut(east)
		gateway(east).edit(func(g *v1alpha1.ClusterGateway) { g.Spec.GatewayIP = "203.0.113.99" })
		Eventually(gateway(east).read).Should(HaveField("Spec", active.Spec))
	})

	DescribeTable("takes its address from the annotation", func(annotation string, want v1alpha1.Gateway) {
		overrideAddress(east, annotation)
		Eventually(gatewayImport(west, "east").read).Should(useGateway(Equal(want)))
	},
		Entry("IPv4 with spaces around it", " 203.0.113.7\n", v1alpha1.Gateway{GatewayIP: "203.0.113.7"}),
		Entry("unique local IPv6 with a port", "[FD00::7]:4500", v1alpha1.Gateway{GatewayIP: "fd00::7", Port: 4500}),
	)

	It("is not moved by a bad annotation, which a condition names", func() {
		active := gateway(east).get()
		overrideAddress(east, "203.0.113")
		Eventually(clusterSet(east).read).Should(haveReason(
			v1alpha1.ConditionCandidatesValid, v1alpha1.ReasonInvalidCandidate,
			active.Spec.NodeName, `"203.0.113"`, "write it as"))
		Expect(gateway(east).read()).To(HaveField("Spec", active.Spec))
	})

	It("has its import repaired, with other people's labels kept", func() {
		imported := gatewayImport(west, "east")
		imported.edit(func(i *v1alpha1.ClusterInfoImport) {
			i.Labels["team"] = "blue"
			i.Spec.Gateways[0].GatewayIP = "198.51.100.1"
		})
		follows(west, east)
		Expect(imported.get().Labels).To(HaveKey("team"))
		imported.remove()
		follows(west, east)
	})

	It("has its import repaired if that loses its label", func() {
		imported := gatewayImport(west, "east")
		labels := imported.get().Labels
		imported.edit(func(i *v1alpha1.ClusterInfoImport) { i.Labels = nil })
		Eventually(imported.read).Should(HaveField("Labels", labels))
	})

	It("is not imported over someone else's object", func() {
		imported := gatewayImport(west, "east")
		imported.edit(func(i *v1alpha1.ClusterInfoImport) {
			i.Labels, i.Annotations = nil, nil
			i.Spec.Gateways[0].GatewayIP = "198.51.100.1"
		})
		DeferCleanup(imported.edit, func(i *v1alpha1.ClusterInfoImport) {
			i.Labels = converge.OwnedBy(v1alpha1.ManagedByMember)
		})
		taken := haveReason(v1alpha1.ConditionGatewaysImported, v1alpha1.ReasonNameTaken, "atoll-system/east")
		Eventually(clusterSet(west).read).Should(taken)
		Expect(imported.get().Spec.Gateways[0].GatewayIP).To(Equal("198.51.100.1"))
	})
})
