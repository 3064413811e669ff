package integration

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/network/election"
)

var _ = Describe("An agent's real token", func() {
	const home = v1alpha1.DefaultMemberNamespace
	agentOn := func(node string) client.Client { return clientWith(west, agentToken(west, node)) }
	// The Lease lacks the agents' label, so that the election does not see it.
	leaseOf := func(node string) *coordinationv1.Lease {
		lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{
			Namespace:       home,
			Name:            names.AgentLease(node),
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node, UID: "1"}},
		}}
		election.AgentReport{Candidate: true, Node: node}.Write(lease, time.Now())
		return lease
	}

	DescribeTable("writes its own Node's Lease, and no other", func(node, otherNode string) {
		asAgent, mine := agentOn(node), leaseOf(node)
		Expect(asAgent.Create(ctx, mine)).To(Succeed())
		election.AgentReport{Candidate: true, Node: node, Resigned: true}.Write(mine, time.Now())
		Expect(asAgent.Update(ctx, mine)).To(Succeed())
		Expect(asAgent.Delete(ctx, mine)).To(Succeed())

		notItsOwn := beDenied("only the Lease of its own Node")
		for _, name := range []string{names.AgentLease(otherNode), names.MemberElection} {
			claim := leaseOf(node)
			claim.Name = name
			Expect(asAgent.Create(ctx, claim, client.DryRunAll)).To(notItsOwn)
		}
		own[coordinationv1.Lease](west, names.AgentLease(otherNode)).create(leaseOf(otherNode))
		for _, name := range []string{names.AgentLease(otherNode), names.MemberElection} {
			other := own[coordinationv1.Lease](west, name)
			Eventually(func() error { // A renewal may make it conflict first.
				claim := other.get()
				claim.Spec.HolderIdentity = &node
				return asAgent.Update(ctx, claim, client.DryRunAll)
			}).Should(notItsOwn)
			Expect(asAgent.Delete(ctx, other.get(), client.DryRunAll)).To(notItsOwn)
		}
	},
		Entry("with short names", "a", "b"),
		Entry("with the longest name that takes the prefix", strings.Repeat("n", 245), strings.Repeat("n", 246)),
		Entry("with longer names that begin alike", strings.Repeat("n", 246), strings.Repeat("n", 253)),
	)

	It("cannot make its Lease speak for another Node, or hang", func() {
		asAgent := agentOn("a")
		held, owned, stuck := leaseOf("a"), leaseOf("a"), leaseOf("a")
		held.Spec.HolderIdentity = new("b")
		owned.OwnerReferences[0].Name = "b"
		stuck.Finalizers = []string{"example.com/hold"}
		Expect(asAgent.Create(ctx, held, client.DryRunAll)).To(beDenied("only its own Node"))
		Expect(asAgent.Create(ctx, owned, client.DryRunAll)).To(beDenied("only its own Node"))
		Expect(asAgent.Create(ctx, stuck, client.DryRunAll)).To(beDenied("finalizers"))
	})

	It("writes nothing if it names no Node", func() {
		unbound := clientWith(west, accountToken(west, names.Agent))
		Expect(unbound.Create(ctx, leaseOf("a"), client.DryRunAll)).To(beDenied("must name its Node"))
	})

	It("reports on the tunnels only from the gateway, and only in the agent's name", func() {
		report := func(asAgent client.Client) error {
			return asAgent.Status().Update(ctx, gatewayImport(west, "east").get(), client.DryRunAll)
		}
		raise := func(asAgent client.Client, controller string) error {
			return asAgent.Create(ctx, &eventsv1.Event{
				ObjectMeta:          metav1.ObjectMeta{Namespace: home, Name: "east.1"},
				EventTime:           metav1.NowMicro(),
				ReportingController: controller,
				ReportingInstance:   controller,
				Regarding:           corev1.ObjectReference{Kind: "ClusterInfoImport", Namespace: home, Name: "east"},
				Type:                corev1.EventTypeWarning,
				Action:              v1alpha1.ConditionTunnelReady,
				Reason:              v1alpha1.ReasonProbeFailed,
			}, client.DryRunAll)
		}
		onGateway, elsewhere := agentOn(gateway(west).get().Spec.NodeName), agentOn("a")
		Eventually(report, policyLoad).WithArguments(elsewhere).Should(beDenied("the gateway's Node"))
		Expect(raise(elsewhere, names.Agent)).To(beDenied("the gateway's Node"))
		Eventually(report).WithArguments(onGateway).Should(Succeed())
		Expect(raise(onGateway, names.Agent)).To(Succeed())
		Expect(raise(onGateway, "atoll-member")).To(beDenied("its own Events"))
	})
})
