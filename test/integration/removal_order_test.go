package integration

import (
	"context"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/harness"
)

// refuse has a cluster refuse one kind of write for a Service, until the result is called or the spec ends.
func (s service) refuse(c *sandbox.Cluster, operation admissionv1.OperationType, resource string) (lift func()) {
	GinkgoHelper()
	refusal := harness.Refusal{
		Cluster: c, Name: s.Name, Resource: resource, Operation: operation,
		When: fmt.Sprintf("request.name.contains(%q)", s.Name+"."),
	}
	Expect(refusal.Impose(ctx)).To(Succeed())
	lift = func() { Expect(refusal.Lift(ctx)).To(Succeed()) }
	DeferCleanup(lift)
	return lift
}

const hangFor = 30 * time.Second

// hangCreates puts the creates of a Service's imported slices behind a webhook that never answers.
func (s service) hangCreates(c *sandbox.Cluster) {
	GinkgoHelper()
	over := make(chan struct{})
	server := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-over }))
	DeferCleanup(server.Close)
	DeferCleanup(func() { close(over) })
	labels := map[string]string{v1alpha1.LabelService: s.Name}
	in[admissionv1.ValidatingWebhookConfiguration](c, "", s.Name).create(&admissionv1.ValidatingWebhookConfiguration{
		Webhooks: []admissionv1.ValidatingWebhook{{
			Name: "hangs.example.com",
			ClientConfig: admissionv1.WebhookClientConfig{
				URL:      &server.URL,
				CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule: admissionv1.Rule{
					APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: []string{"endpointslices"},
				},
			}},
			ObjectSelector:          &metav1.LabelSelector{MatchLabels: labels},
			TimeoutSeconds:          new(int32(hangFor / time.Second)),
			SideEffects:             new(admissionv1.SideEffectClassNone),
			AdmissionReviewVersions: []string{"v1"},
		}},
	})
	Eventually(func() error {
		probe := sandbox.Slice(s.Namespace, s.Name, "probe", nil)
		probe.Labels = labels
		soon, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		return c.Client.Create(soon, probe, client.DryRunAll)
	}).Should(HaveOccurred())
}

var _ = Describe("A dead endpoint", func() {
	var cart service
	BeforeEach(func() { cart = newService() })

	DescribeTable("leaves while a create is refused, and one that moves stays", func(where, resource string) {
		cart.serve(east, 3)
		history := cart.history(west)
		lift := cart.refuse(set.Cluster(where), admissionv1.Create, resource)

		By("moving the first to a new slice, as the second dies")
		cart.addSlice(east, "0", east.Pods(1, 1))
		cart.scale(east, 3, 1)
		Eventually(cart.routed(west)).Should(ConsistOf(east.PodIP(1), east.PodIP(3)))

		By("deleting the old slice")
		cart.slice(east, "a").remove()
		Eventually(cart.routed(west)).Should(ConsistOf(east.PodIP(1)))
		Expect(clusterSet(east).read()).To(haveTrue(v1alpha1.ConditionExportsCurrent))

		lift()
		Eventually(cart.copies(west), "1m").Should(ConsistOf(
			HaveField("Annotations", HaveKeyWithValue(v1alpha1.AnnotationShard, cart.shard(east, "0").Key.Name))))
		Expect(history()).To(HaveEach(ContainElement(east.PodIP(1))))
	},
		Entry("by the leader", slow, sandbox.LeaderName, "resourceexports"),
		Entry("by the importer", "west", "endpointslices"),
	)

	It("leaves while a create hangs", func() {
		cart.serve(east, 3)
		cart.hangCreates(west)
		cart.addSlice(east, "b", east.Pods(4, 1))
		Eventually(cart.imported(west).read).Should(haveReason("Ready", mcs.ServiceImportReasonPending, "slow"))
		cart.scale(east, 1, 2)
		Eventually(cart.routed(west), hangFor/2).Should(ConsistOf(pods(east, 1, 2)))
	})

	It("leaves a slice that has more than a shard can hold, and the live ones stay", func() {
		cart.serve(east, 2)
		cart.slice(east, "a").edit(func(s *discoveryv1.EndpointSlice) {
			s.Endpoints = east.Pods(2, 2)
			s.Endpoints[0].Zone = new(strings.Repeat("z", 1000))
			for n := range int32(v1alpha1.MaxPorts + 1) { // The first has the number 0.
				s.Ports = slices.Insert(s.Ports, 0, discoveryv1.EndpointPort{Name: new(fmt.Sprint("p", n)), Port: &n})
			}
		})
		Eventually(cart.routed(west)).Should(ConsistOf(pods(east, 2, 2)))
		Expect(cart.copies(west)()).To(HaveEach(HaveField("Ports", ConsistOf(HaveField("Name", new("http"))))))
	})

	It("loses its traffic when its member cannot update the export, even though a standby runs", func() {
		cart.serve(east, 2)
		cart.serve(west, 1)
		standby(east)
		lift := cart.refuse(leader, admissionv1.Update, "resourceexports")
		cart.scale(east, 1, 1)

		stale := haveReason(v1alpha1.ConditionExportsCurrent, v1alpha1.ReasonStale, "refused for a test")
		Eventually(member("east").read).Should(And(beInState(v1alpha1.MemberUnreachable), stale))
		Expect(clusterSet(east).read()).To(And(haveTrue(v1alpha1.ConditionConnected), stale))
		Eventually(cart.routed(west)).Should(ConsistOf(west.PodIP(1)))

		lift()
		Eventually(cart.routed(west), "1m").Should(ConsistOf(east.PodIP(1), west.PodIP(1)))
		Expect(member("east").read()).To(HaveField("Status.Conditions", BeEmpty()))
	})

	It("loses its traffic when its member cannot read its own cluster", slow, func() {
		cart.serve(east, 1)
		cart.serve(west, 1)
		// A controller that loses its election restarts, and one that cannot fill its caches says nothing.
		patient := standby(east, "--leader-elect-lease-duration=1m")
		east.Controllers[0].Stop()
		DeferCleanup(func() error { return east.Controllers[0].Start(ctx) })
		Eventually(elected(east)).Should(Equal(patient.Name()))

		role := in[rbacv1.ClusterRole](east, "", "atoll-member")
		rules := role.get().Rules
		restore := func() { role.edit(func(r *rbacv1.ClusterRole) { r.Rules = rules }) }
		DeferCleanup(restore)
		role.edit(func(r *rbacv1.ClusterRole) {
			r.Rules = slices.DeleteFunc(r.Rules, func(rule rbacv1.PolicyRule) bool {
				return slices.Contains(rule.Resources, "endpointslices")
			})
		})
		kill(east.APIServer)() // A watch that is open outlives the right to it.

		Eventually(member("east").read).Should(And(beInState(v1alpha1.MemberUnreachable),
			haveReason(v1alpha1.ConditionExportsCurrent, v1alpha1.ReasonStale, "cannot watch", "EndpointSlices")))
		Eventually(cart.routed(west)).Should(ConsistOf(west.PodIP(1)))

		restore()
		Eventually(cart.routed(west), "90s").Should(HaveLen(2))
	})

	It("leaves a slice that has lost its labels, as do the other objects get theirs back", func() {
		cart.serve(east, 2)
		copies, err := cart.copies(west)()
		Expect(err).NotTo(HaveOccurred())
		copied := in[discoveryv1.EndpointSlice](west, cart.Namespace, copies[0].Name)
		imported, derived := cart.imported(west).get(), cart.derived(west).get()

		start := kill(west.Controllers...)
		copied.edit(func(s *discoveryv1.EndpointSlice) {
			delete(s.Labels, v1alpha1.LabelService)
			delete(s.Labels, v1alpha1.LabelManagedBy)
			delete(s.Labels, mcs.LabelSourceCluster)
		})
		cart.imported(west).edit(func(i *mcs.ServiceImport) { i.Labels = nil })
		cart.derived(west).edit(func(s *corev1.Service) { s.Labels = map[string]string{"team": "blue"} })
		cart.shard(east, "a").edit(func(e *v1alpha1.ResourceExport) { e.Labels = nil })
		cart.scale(east, 2, 2)
		start()

		Eventually(cart.routed(west)).Should(ConsistOf(pods(east, 2, 2)))
		Expect(copied.read()).To(And(beStill(&copies[0]), HaveField("Labels", copies[0].Labels)))
		Eventually(cart.imported(west).read).Should(And(beStill(imported), HaveField("Labels", imported.Labels)))
		Expect(cart.derived(west).read()).To(And(
			beStill(derived), HaveField("Labels", And(HaveKey("team"), HaveKey(v1alpha1.LabelService)))))
	})
})
