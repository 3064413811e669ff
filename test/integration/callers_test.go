package integration

import (
	"math/rand/v2"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/access"
	"atoll.dev/atoll/internal/ctl/diagnose"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/internal/serviceimport/routing"
)

const exportTo, exportToSelector = v1alpha1.AnnotationExportTo, v1alpha1.AnnotationExportToSelector

// tryAnnotate sets one annotation or, with "-" for a value, removes it.
func (o object[T, P]) tryAnnotate(key, value string) error {
	return o.Edit(ctx, func(obj *T) {
		annotations := kube.OrEmpty(P(obj).GetAnnotations())
		annotations[key] = value
		if value == "-" {
			delete(annotations, key)
		}
		P(obj).SetAnnotations(annotations)
	})
}

func (o object[T, P]) annotate(key, value string) {
	GinkgoHelper()
	Expect(o.tryAnnotate(key, value)).To(Succeed())
}

// storeAnyway sets an annotation that the admission policy refuses.
func (o object[T, P]) storeAnyway(key, value string) {
	GinkgoHelper()
	binding := in[admissionv1.ValidatingAdmissionPolicyBinding](o.Cluster, "", "annotations.atoll-system.atoll.dev")
	setAction := func(action admissionv1.ValidationAction) {
		binding.edit(func(b *admissionv1.ValidatingAdmissionPolicyBinding) {
			b.Spec.ValidationActions = []admissionv1.ValidationAction{action}
		})
	}
	setAction(admissionv1.Audit)
	Eventually(o.tryAnnotate).WithArguments(key, value).Should(Succeed())
	setAction(admissionv1.Deny)
	Eventually(admits).WithArguments(o.Cluster, exportTo, "").Should(BeFalse())
}

// admits reports whether a cluster would take a new ServiceExport with an annotation.
func admits(c *sandbox.Cluster, key, value string) bool {
	export := &mcs.ServiceExport{ObjectMeta: metav1.ObjectMeta{
		Namespace: sandbox.SampleNamespace, Name: "any", Annotations: map[string]string{key: value},
	}}
	return c.Client.Create(ctx, export, client.DryRunAll) == nil
}

// exportBy runs `atollctl export`.
func (s service) exportBy(c *sandbox.Cluster, flags ...string) string {
	GinkgoHelper()
	return ctl(c, append([]string{"export", "service", s.Name, "-n", s.Namespace}, flags...)...)
}

func labelMember(id string, labels map[string]string) {
	GinkgoHelper()
	was := member(id).get().Labels
	member(id).edit(func(m *v1alpha1.MemberCluster) { m.Labels = labels })
	DeferCleanup(member(id).edit, func(m *v1alpha1.MemberCluster) { m.Labels = was })
}

var _ = Describe("An export with a rule", func() {
	var cart service
	BeforeEach(func() {
		cart = newService()
		cart.serve(east, 2)
	})

	It("gives a member that is not admitted none of its endpoints, and no import if no exporter admits it", func() {
		cart.serve(west, 1)
		Expect(cart.exportBy(east, "--to", " Local ")).To(say("No other member may call it", "only advice for west"))
		Eventually(cart.routed(west)).Should(ConsistOf(pods(west, 1, 1)))
		Eventually(cart.imported(west).read).
			Should(HaveField("Status.Clusters", ConsistOf(mcs.ClusterStatus{Cluster: "west"})))
		Expect(cart.routed(east)()).To(HaveLen(3))
		Eventually(cart.trace("east,west")).Should(And(beWhole,
			ContainElement(finding("access", "west", diagnose.Fine, "east does not admit west"))))

		By("still following the Service's ports")
		cart.source(west).edit(func(s *corev1.Service) {
			s.Spec.Ports = append(s.Spec.Ports, corev1.ServicePort{Name: "grpc", Port: 81})
		})
		Eventually(cart.imported(west).read).Should(HaveField("Spec.Ports", HaveLen(2)))

		cart.export(west).remove()
		cart.expectGone(west)
		Eventually(cart.trace("leader,west")).Should(breakFirstAt("access", "west", exportTo+"=local"))
		for _, c := range []*sandbox.Cluster{east, leader} {
			Expect(ctl(c, "get", "access", cart.Name, "-n", cart.Namespace)).To(MatchRegexp(`east +<none> +\S*west`))
		}

		By("keeping the rule when it is exported again")
		Expect(cart.exportBy(east)).To(say("No other member may call it"))
		Expect(ctlFails(east, "export", "service", cart.Name, "-n", cart.Namespace, "--to", "wset")).
			To(say("wset", "no such member"))
		Expect(cart.exportBy(east, "--to", "west")).To(say("only west may call it"))
		Eventually(cart.routed(west)).Should(ConsistOf(pods(east, 1, 2)))
		quiet()
	})

	It("follows the labels of the MemberClusters", func() {
		cart.exportBy(east, "--to-selector", "env=prod")
		cart.expectGone(west)
		Expect(cart.export(east).get()).
			To(haveReason(v1alpha1.ConditionAccessValid, v1alpha1.ReasonUnknownCluster, "matches no other member"))
		labelMember("west", map[string]string{"env": "prod"})
		Eventually(cart.routed(west)).Should(HaveLen(2))
		Expect(cart.export(east).Edit(ctx, func(e *mcs.ServiceExport) {
			e.Annotations = map[string]string{exportTo: "wset"}
		})).To(MatchError(say("wset, which is no member")))
		member("west").edit(func(m *v1alpha1.MemberCluster) { m.Labels = nil })
		cart.expectGone(west)
	})

	It("keeps its last good list across a restart while it is mistyped, and its endpoints flow", func() {
		allowSlowRestarts()
		cart.exportBy(east, "--to", "west")
		history := cart.history(west)
		Expect(cart.export(east).tryAnnotate(exportTo, "wset")).To(MatchError(say("wset", "no longer admits west")))
		cart.export(east).storeAnyway(exportTo, "west;north")
		Eventually(cart.export(east).read).
			Should(haveReason(v1alpha1.ConditionAccessValid, v1alpha1.ReasonInvalidAnnotation, `"west" still holds`))
		kill(east.Controllers...)()
		cart.scale(east, 1, 3)
		Eventually(cart.routed(west)).Should(HaveLen(3))
		Expect(history()).NotTo(ContainElement(BeEmpty()))
		Expect(cart.published(east).get().Spec.Service.Callers.Clusters).To(ConsistOf("west"))
		cart.export(east).annotate("example.com/note", "another change is not held up")
	})
})

var _ = Describe("The policy for annotations", func() {
	DescribeTable("admits just what Atoll can read", func(key string, parses func(string) bool, words ...string) {
		random := rand.New(rand.NewPCG(1, 0))
		admitted := 0
		for range 150 {
			var text strings.Builder
			for range 1 + random.IntN(4) {
				text.WriteString(pick(random, words...))
			}
			Expect(admits(east, key, text.String())).To(Equal(parses(text.String())), "%q", text.String())
			if parses(text.String()) {
				admitted++
			}
		}
		Expect(admitted).To(BeNumerically(">", 10))
	},
		Entry("in a list", exportTo, func(text string) bool {
			_, err := access.ParseList(text)
			return err == nil
		}, "west", "North", ",", ", ", " ", ";", "*", "consul.sync", "-", "\n"),
		Entry("in a selector", exportToSelector, func(text string) bool {
			_, err := access.ParseSelector(text)
			return err == nil
		}, "env", "a.io/Tier", "=prod", " != dev", "==", ",", " ", "!", " in (a, b)", " notin(c)", " in prod", ">3",
			":"),
		Entry("in weights", v1alpha1.AnnotationWeights, func(text string) bool {
			_, err := routing.ParseWeights(text)
			return err == nil
		}, "east=90", "east=1,", "West = 10", "*=0", ",", ", ", "%", "east", "=", "9999999"),
	)

	It("refuses a rule on a Service, where it would restrict nothing", func() {
		cart := newService()
		cart.offer(east, 1)
		Expect(cart.source(east).tryAnnotate(exportTo, "west")).To(MatchError(say("Put them on the ServiceExport")))
	})
})
