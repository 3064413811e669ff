package integration

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/network/election"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/sandbox"
)

func keyOf(node string) string {
	return base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%-32s", node))
}

// fakeAgent renews the Lease of a Node's agent until it is stopped. A real agent needs root, and runs only in the lab.
func fakeAgent(c *sandbox.Cluster, node string) (stop func()) {
	key := own[coordinationv1.Lease](c, names.AgentLease(node)).Key
	asAgent := clientWith(c, agentToken(c, node))
	cluster := converge.NewCluster(asAgent, asAgent)
	writer := converge.For[coordinationv1.Lease](cluster, converge.OwnedBy(v1alpha1.ManagedByAgent))
	report := election.AgentReport{
		Node:       node,
		Candidate:  true,
		PublicKey:  keyOf(node),
		RoundTrips: map[string]time.Duration{"east": 3 * time.Millisecond},
	}
	renew := func(context.Context) {
		// It fails while the API server is down.
		_, _ = writer.Converge(ctx, key, func(current *coordinationv1.Lease) *coordinationv1.Lease {
			current = kube.OrNew(current)
			report.Write(current, time.Now())
			return current
		})
	}
	renewing, cancel := context.WithCancel(ctx)
	var done wait.Group
	done.Start(func() { wait.NonSlidingUntilWithContext(renewing, renew, election.RenewInterval) })
	return func() {
		cancel()
		done.Wait()
	}
}

var _ = Describe("With agents", func() {
	var stop map[string]func()
	active := func() string { return gateway(west).get().Spec.NodeName }
	BeforeEach(func() {
		stop = map[string]func(){}
		for _, name := range []string{west.Node(1).Name, west.Node(2).Name} {
			stop[name] = fakeAgent(west, name)
		}
		Eventually(gateway(west).read).Should(And(
			HaveField("Spec.PublicKey", keyOf(active())),
			HaveField("Spec.Standbys", HaveLen(1)),
		))
	})
	AfterEach(func() {
		for name, stop := range stop {
			stop()
			own[coordinationv1.Lease](west, names.AgentLease(name)).remove()
		}
		// A gateway keeps its key when a Lease vanishes. Other specs run with no agent.
		Eventually(func(g Gomega) {
			gateway(west).edit(func(active *v1alpha1.ClusterGateway) { active.Spec.PublicKey = "" })
			g.Consistently(gateway(west).read, "500ms").Should(HaveField("Spec.PublicKey", BeEmpty()))
		}).Should(Succeed())
	})

	It("a gateway whose agent is silent is replaced while its Node is Ready, and peers get the new key", func() {
		old := active()
		stop[old]()
		Eventually(active).ShouldNot(Equal(old))
		withNewKey := HaveField("PublicKey", keyOf(active()))
		Eventually(gatewayImport(east, "west").read).Should(useGateway(withNewKey))
	})

	It("an outage of the API server moves no gateway", slow, func() {
		before := gateway(west).get()
		start := kill(west.APIServer)
		read := func() error { return west.Client.Get(ctx, gateway(west).Key, before.DeepCopy()) }
		Consistently(read, 4*time.Second).ShouldNot(Succeed())
		start()
		generation := func() int64 { return gateway(west).get().Generation }
		Consistently(generation, 7*time.Second).Should(Equal(before.Generation))
	})

	It("peers learn of the standby", func() {
		both := HaveExactElements(HaveField("PublicKey", keyOf(active())), HaveField("PublicKey", Not(BeEmpty())))
		Eventually(gatewayImport(east, "west").read).Should(HaveField("Spec.Gateways", both))
	})

	It("a cordoned gateway hands over", func() {
		old := node(west, active())
		old.edit(func(n *corev1.Node) { n.Spec.Unschedulable = true })
		DeferCleanup(old.edit, func(n *corev1.Node) { n.Spec.Unschedulable = false })
		Eventually(active).ShouldNot(Equal(old.Key.Name))
	})

	It("a peer whose tunnel is down is withheld with the leader out of reach, and status says so", func() {
		s := newService()
		s.offer(east, 1)
		s.offer(west, 1)
		both := slices.Concat(pods(east, 1, 1), pods(west, 1, 1))
		Eventually(s.routed(west)).Should(ConsistOf(both))
		say := func(conditions ...metav1.Condition) {
			Eventually(func() error {
				peer := gatewayImport(west, "east").get()
				peer.Status.Conditions = conditions
				for i := range conditions {
					conditions[i].LastTransitionTime = metav1.Now()
				}
				return west.Client.Status().Update(ctx, peer)
			}).Should(Succeed())
		}
		DeferCleanup(func() { say() })

		mend := cut(west)
		say(problem.Condition(v1alpha1.ConditionTunnelReady, problem.New(v1alpha1.ReasonProbeFailed, "no answer")))
		Eventually(s.routed(west)).Should(ConsistOf(pods(west, 1, 1)))
		Expect(ctlFails(west, "status")).To(And(ContainSubstring("ProbeFailed"), ContainSubstring("Down")))
		say(problem.Condition(v1alpha1.ConditionTunnelReady, nil))
		Eventually(s.routed(west)).Should(ConsistOf(both))
		mend()
		Expect(ctl(west, "get", "gateway")).To(ContainSubstring("Up (3ms)"))
		Eventually(metric(west, `tunnel_round_trip_seconds{peer="east"}`)).Should(Equal(0.003))
	})
})
