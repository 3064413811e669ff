package integration

import (
	"os/exec"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/diagnose"
	"atoll.dev/atoll/internal/sandbox"
)

// kubectl returns all that kubectl prints, which must succeed.
func kubectl(c *sandbox.Cluster, args ...string) string {
	GinkgoHelper()
	program := filepath.Join(set.Assets, "kubectl")
	cmd := exec.CommandContext(ctx, program, append([]string{"--kubeconfig", c.Kubeconfig}, args...)...)
	cmd.Env = []string{"HOME=" + GinkgoT().TempDir()}
	printed, err := cmd.CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), string(printed))
	return string(printed)
}

// problems is for Eventually: all that `status` prints.
func problems(c *sandbox.Cluster) func() string {
	return func() string {
		printed, _ := set.Ctl(ctx, c, "status", "-o", "wide") // It fails while there is a problem.
		return printed
	}
}

var _ = Describe("A mistake", func() {
	var cart service
	BeforeEach(func() { cart = newService() })

	It("in a key gets a warning from kubectl at once, and a right key gets none", func() {
		cart.serve(east, 1)
		warning := func(verb, kind, key string) string {
			return kubectl(east, "-n", cart.Namespace, verb, kind, cart.Name, key+"=local", "--dry-run=server")
		}
		Expect(warning("annotate", "serviceexport", "atoll.dev/perfer")).
			To(say("Warning", "no key atoll.dev/perfer", "atoll.dev/prefer"))
		for _, key := range []string{"atoll.io/export-too", "atlol.dev/export-to", "atoll.dev.export-to", "export-to"} {
			Expect(warning("annotate", "serviceexport", key)).To(say("no key " + key))
		}
		Expect(warning("annotate", "service", "atoll.dev/prefer")).
			To(say("does nothing on a Service: put it on the ServiceExport or the ServiceImport"))
		Expect(warning("label", "serviceexport", "atoll.dev/export-to")).To(say("make it an annotation"))
		for _, key := range []string{"atoll.dev/prefer", "example.com/toleration"} {
			Expect(warning("annotate", "serviceexport", key)).NotTo(say("Warning"))
		}
	})

	It("in a key is named by status and trace, and withdraws nothing", func() {
		cart.serve(east, 1)
		history := cart.history(west)
		cart.export(east).annotate("atoll.dev/perfer", "local")
		Expect(problems(east)()).
			To(say("ServiceExport "+cart.Namespace+"/"+cart.Name, "did you mean atoll.dev/prefer?"))
		Eventually(cart.trace("east,west")).Should(breakFirstAt("export", "east", "did you mean atoll.dev/prefer?"))

		cart.source(east).annotate(v1alpha1.AnnotationPrefer, "local")
		Eventually(problems(east)).Should(say("does nothing on a Service"))
		Eventually(cart.trace("east,west")).Should(breakFirstAt("Service", "east", "put it on the ServiceExport"))

		cart.scale(east, 1, 2)
		Eventually(cart.routed(west)).Should(HaveLen(2))
		Expect(history()).NotTo(ContainElement(BeEmpty()))
	})

	It("in a key keeps a new export from being published, until it is corrected", func() {
		cart.source(east).create(sandbox.Service(cart.Namespace, cart.Name))
		cart.addSlice(east, "a", east.Pods(1, 1))
		mistyped := metav1.ObjectMeta{Annotations: map[string]string{"atoll.dev/exportto": "local"}}
		cart.export(east).create(&mcs.ServiceExport{ObjectMeta: mistyped})
		Eventually(cart.export(east).read).
			Should(haveReason("Valid", v1alpha1.ReasonUnknownKey, "did you mean atoll.dev/export-to?"))
		Expect(ctlFails(east, "export", "service", cart.Name, "-n", cart.Namespace)).To(say("not published"))
		Expect(cart.published(east).read()).To(BeNil())

		cart.export(east).annotate("atoll.dev/exportto", "-")
		for _, c := range []*sandbox.Cluster{east, west} {
			Eventually(cart.routed(c)).Should(HaveLen(1))
		}
	})

	It("that renames a rule opens nothing", func() {
		cart.serve(east, 1)
		cart.exportBy(east, "--to", "local")
		cart.expectGone(west)
		cart.export(east).edit(func(e *mcs.ServiceExport) {
			e.Annotations = map[string]string{"atoll.dev/export-too": "west"}
		})
		Eventually(cart.export(east).read).
			Should(haveReason(v1alpha1.ConditionAccessValid, v1alpha1.ReasonUnknownKey, "the last rule holds"))
		Consistently(cart.imported(west).read).Should(BeNil())
	})

	It("in a Service's settings is a problem in status", func() {
		cart.serve(east, 1)
		cart.source(east).edit(func(s *corev1.Service) {
			s.Spec.Selector = map[string]string{"app": "cart"}
			s.Annotations = map[string]string{v1alpha1.AnnotationPodSelector: "app=cart"}
		})
		Eventually(problems(east)).Should(say("is for a Service with no selector"))
	})

	DescribeTable("in a preference gets advice from what was typed", func(typed, advice string) {
		cart.serve(east, 1)
		cart.export(east).annotate(v1alpha1.AnnotationPrefer, typed)
		Eventually(cart.export(east).read).
			Should(haveReason(v1alpha1.ConditionPreferenceValid, v1alpha1.ReasonInvalidPreference, advice))
	},
		Entry("a near miss", "locl,*", `"locl" (did you mean "local"?)`),
		Entry("other separators", "wset; local *", `Did you mean "west,local,*"?`),
		Entry("nothing like a list", "the nearest!", "An example of the form"),
	)

	It("in a port is a conflict that names both numbers, and whose holds", func() {
		cart.serve(east, 1)
		cart.offer(west, 1, func(s *corev1.Service) { s.Spec.Ports[0].Port = 81 })
		Eventually(cart.export(west).read).Should(haveReason("Conflict", mcs.ServiceExportReasonPortConflict,
			"http is 80/TCP in east and 81/TCP in west", "east's number for a name holds"))
	})

	It("in the cluster is told by its role", func() {
		for _, args := range [][]string{
			{"leave"}, {"exclude", "east"}, {"get", "gateway"}, {"deploy", "dns"}, {"rotate", "proxy-key"},
			{"export", "service", "cart"}, {"unexport", "service", "cart"}, {"export", "namespace", "shop"},
		} {
			Expect(ctlFails(leader, args...)).To(say("this cluster is the leader of the set " + sandbox.SetName))
		}
		for _, args := range [][]string{
			{"drain", "west"}, {"destroy"}, {"remove", "member", "west"}, {"get", "members"}, {"backup"},
			{"init", "--tunnel-mtu", "1300"}, {"create", "membertoken", "south", "--dry-run"},
		} {
			Expect(ctlFails(east, args...)).To(say("this cluster is the member east of the set " + sandbox.SetName))
		}
	})

	It("in a name to unexport is told, with the near miss", func() {
		cart.serve(east, 1)
		Expect(ctl(east, "unexport", "service", "x"+cart.Name, "-n", cart.Namespace)).
			To(say("is not exported", `did you mean "`+cart.Name))
	})
})

var _ = Describe("A choice", func() {
	It("to exclude a cluster is no fault in trace, while others serve", func() {
		cart := newService()
		cart.serve(east, 1)
		cart.serve(west, 1)
		editSet(west, func(spec *v1alpha1.ClusterSetSpec) { spec.ExcludedClusters = []string{"east"} })
		Eventually(cart.trace("east,west")).Should(And(
			beWhole, ContainElement(finding("routing", "west", diagnose.Fine, "excluded here by choice"))))
	})

	It("of one setting needs no other flag of init, and keeps the other settings", func() {
		before := clusterSet(leader).get().Spec
		DeferCleanup(clusterSet(leader).edit, func(s *v1alpha1.ClusterSet) { s.Spec = before })
		ctl(leader, "init", "--tunnel-mtu", "1300")
		wanted := *before.DeepCopy()
		wanted.Tunnel.MTU = 1300
		Expect(clusterSet(leader).get().Spec).To(Equal(wanted))
	})
})

var _ = Describe("A dry run of a member's going", func() {
	It("lists each Service that would lose endpoints, and which would have none", func() {
		shared, sole := newService(), newService()
		shared.serve(east, 2)
		shared.serve(west, 1)
		sole.serve(east, 3)
		losses := say(shared.Name+" loses 2, and keeps 1", sole.Name+" loses 3, and would have NONE")
		Eventually(ctl).WithArguments(leader, "remove", "member", "east", "--dry-run").Should(losses)
		Expect(ctl(east, "leave", "--dry-run")).
			To(And(losses, say(shared.Name+" has 2 ready here, and 1 in other members")))

		Expect(ctl(leader, "remove", "member", "eats", "--dry-run")).
			To(And(say(`no member eats (did you mean "east"?)`), Not(say("would"))))

		cut(east)
		Expect(ctl(east, "leave", "--dry-run")).To(And(losses, say("The leader cannot be read")))
		Expect(sole.routed(west)()).To(HaveLen(3))
	})
})
