package integration

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/sandbox"
)

var _ = Describe("Several Services", func() {
	var name string
	var namespace object[corev1.Namespace, *corev1.Namespace]
	// add makes a Service in east, with one endpoint and no ServiceExport.
	add := func(serviceName string, changes ...func(*corev1.Service)) service {
		GinkgoHelper()
		s := service{Namespace: name, Name: serviceName}
		source := sandbox.Service(name, serviceName)
		for _, change := range changes {
			change(source)
		}
		s.source(east).create(source)
		s.addSlice(east, "a", east.Pods(1, 1))
		return s
	}
	exported := func() (names []string, _ error) {
		var list mcs.ServiceExportList
		err := east.Client.List(ctx, &list, client.InNamespace(name))
		for _, export := range list.Items {
			names = append(names, export.Name)
		}
		return names, err
	}
	BeforeEach(func() {
		name = inNewNamespace(east, west).Namespace
		namespace = in[corev1.Namespace](east, "", name)
		DeferCleanup(func() {
			namespace.edit(func(n *corev1.Namespace) { n.Annotations = nil })
			Expect(east.Client.DeleteAllOf(ctx, &mcs.ServiceExport{}, client.InNamespace(name))).To(Succeed())
			Eventually(exported).Should(BeEmpty())
		})
	})

	It("are exported and taken back by name, by label or all, without the derived ones", func() {
		add("web", func(s *corev1.Service) { s.Labels = map[string]string{"tier": "front"} })
		add("api")
		add("db")
		Expect(ctlFails(east, "export", "service", "api", "nothing", "-n", name)).To(say("no Service"))
		Expect(ctlFails(east, "export", "service", "-n", name)).To(say("--all or -l"))
		Expect(ctlFails(east, "export", "service", "-l", "tier=back", "-n", name)).To(say("no Service to export"))
		Expect(exported()).To(BeEmpty())

		ctl(east, "export", "service", "-l", "tier=front", "-n", name)
		Expect(exported()).To(ConsistOf("web"))
		service{Namespace: name, Name: "web"}.derived(east).get()
		Expect(ctl(east, "export", "service", "--all", "-n", name)).To(say("Passed over", "web-clusterset"))
		Expect(exported()).To(ConsistOf("api", "db", "web"))

		ctl(east, "unexport", "service", "-l", "tier=front", "-n", name)
		Expect(exported()).To(ConsistOf("api", "db"))
		ctl(east, "unexport", "service", "--all", "-n", name)
		Expect(exported()).To(BeEmpty())
		ctl(east, "export", "service", "api", "db", "-n", name)
		Expect(exported()).To(ConsistOf("api", "db"))
	})

	It("are exported with their Namespace, also those that come later, until one opts out", func() {
		web, own := add("web"), add("own")
		own.exportBy(east)
		Expect(ctl(east, "export", "namespace", name)).To(say("with 1 Services now", "of their own", "own"))
		later := add("later")
		for _, s := range []service{web, later} {
			Eventually(s.routed(west)).Should(HaveLen(1))
		}
		quiet()
		Expect(exported()).To(ConsistOf("later", "own", "web"))

		ctl(east, "unexport", "service", "web", "-n", name)
		later.source(east).remove()
		Eventually(exported).Should(ConsistOf("own"))
		Consistently(exported).Should(ConsistOf("own"))

		web.source(east).annotate(v1alpha1.AnnotationExport, "-")
		Eventually(exported).Should(ConsistOf("own", "web"))
		Expect(ctl(east, "unexport", "namespace", name)).To(say("web is no longer exported", "stay exported: own"))
		Consistently(exported).Should(ConsistOf("own"))
	})

	It("get their Namespace's rule from the start, and keep one of their own", func() {
		web := add("web")
		ctl(east, "export", "namespace", name, "--to", "local")
		later := add("later")
		Expect(later.export(east).get()).To(And(
			HaveField("Annotations", HaveKeyWithValue(exportTo, "local")), HaveField("Generation", int64(1))))

		web.exportBy(east, "--to", "local")
		ctl(east, "export", "namespace", name, "--to", "west")
		Eventually(later.routed(west)).Should(HaveLen(1))
		Expect(namespace.tryAnnotate(exportTo, "wset")).To(MatchError(say("wset, which is no member")))

		By("making a Service anew")
		web.source(east).remove()
		Eventually(web.export(east).read).Should(haveReason("Valid", mcs.ServiceExportReasonNoService))
		web.source(east).create(sandbox.Service(name, web.Name))
		Eventually(web.routed(east)).Should(HaveLen(1))
		Expect(web.imported(west).read()).To(BeNil())
	})

	It("follow their Namespace's rule when they are exported by name too, and then outlast its export", func() {
		web, db, strict := add("web"), add("db"), add("strict")
		add("other")
		ctl(east, "export", "namespace", name, "--to", "west")
		ctl(east, "unexport", "service", "db", "-n", name)
		Expect(db.exportBy(east, "--dry-run")).To(say("export-to: west"))
		db.exportBy(east)
		web.exportBy(east)
		strict.export(east).annotate(exportTo, "east")
		ctl(east, "export", "namespace", name, "--to", "local")
		db.expectGone(west)

		ctl(east, "unexport", "namespace", name)
		Consistently(exported).Should(ConsistOf("db", "strict", "web"))
		ctl(east, "export", "namespace", name, "--to", "*")
		Expect(strict.export(east).get().Annotations).To(HaveKeyWithValue(exportTo, "east"))
	})

	It("are not exported by the command while a Service or the Namespace has a mistake", func() {
		db := add("db", func(s *corev1.Service) { s.Annotations = map[string]string{"atoll.dev/exprot": "false"} })
		Expect(ctlFails(east, "export", "service", "--all", "-n", name)).To(say("did you mean atoll.dev/export?"))
		namespace.edit(func(n *corev1.Namespace) {
			n.Annotations = map[string]string{"atoll.dev/export": "true", "atoll.dev/export-too": "west"}
		})
		db.source(east).annotate("atoll.dev/exprot", "-")
		Expect(ctlFails(east, "export", "service", "db", "-n", name)).To(say("did you mean atoll.dev/export-to?"))
		Consistently(exported).Should(BeEmpty())
	})

	It("stay as they are while their Namespace has a mistake", func() {
		add("web")
		ctl(east, "export", "namespace", name)
		Expect(namespace.tryAnnotate(v1alpha1.AnnotationExport, "ture")).To(MatchError(say("true or false")))
		namespace.edit(func(n *corev1.Namespace) { n.Annotations = map[string]string{"atoll.dev/exprot": "true"} })
		add("later")
		Eventually(problems(east)).Should(say("Namespace "+name, "did you mean atoll.dev/export?"))
		Consistently(exported).Should(ConsistOf("web"))

		namespace.edit(func(n *corev1.Namespace) { n.Annotations = map[string]string{"atoll.dev/export": "True"} })
		Eventually(exported).Should(ConsistOf("later", "web"))
	})
})
