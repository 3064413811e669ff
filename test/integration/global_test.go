package integration

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/diagnose"
	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/harness"
)

const globalKey = v1alpha1.AnnotationGlobal

// ownName is for Eventually: each ready address and port behind the Service's own name.
func (s service) ownName(c *sandbox.Cluster) func() ([]string, error) {
	return open(c, s.Namespace, s.Name)
}

func (s service) ownHistory(c *sandbox.Cluster) func() [][]string {
	GinkgoHelper()
	watching, stop := context.WithCancel(ctx)
	DeferCleanup(stop)
	history, err := harness.HistoryOf(watching, c, s.Namespace, s.Name)
	Expect(err).NotTo(HaveOccurred())
	return history
}

func podPort(c *sandbox.Cluster) string { return fmt.Sprint(c.PodIP(1), ":8080") }

// runOnePod gives the Service a Pod selector and one Pod, for the rest of the spec.
func (s service) runOnePod(c *sandbox.Cluster) {
	GinkgoHelper()
	source := sandbox.Service(s.Namespace, s.Name)
	source.Annotations = map[string]string{v1alpha1.AnnotationPodSelector: "app=" + s.Name}
	s.source(c).create(source)
	s.setPod(c, true)
	DeferCleanup(in[corev1.Pod](c, s.Namespace, s.Name).remove)
	Eventually(s.ownName(c)).Should(ConsistOf(podPort(c)))
}

func (s service) setPod(c *sandbox.Cluster, ready bool) {
	GinkgoHelper()
	pod := in[corev1.Pod](c, s.Namespace, s.Name).Object
	Expect(harness.RunPod(ctx, pod, s.Name, c.PodIP(1), map[int32]bool{8080: ready})).To(Succeed())
}

var _ = Describe("A global Service", func() {
	var cart service
	BeforeEach(func() { cart = newService() })

	It("gets the remote endpoints under its own port names, keeps its own, and is never edited", func() {
		cart.serve(east, 1)
		cart.offer(west, 1, func(s *corev1.Service) { s.Spec.Ports[0].Name = "web" })
		cart.slice(west, "a").edit(func(slice *discoveryv1.EndpointSlice) { slice.Ports[0].Name = new("web") })
		cart.source(west).annotate(globalKey, " True ")
		annotated := cart.source(west).get()
		Eventually(cart.ownName(west)).Should(ConsistOf(podPort(east), podPort(west)))
		Expect(harness.Slices(ctx, west, cart.Namespace, discoveryv1.LabelServiceName, cart.Name)).
			To(HaveEach(HaveField("Ports", ConsistOf(HaveField("Name", new("web"))))))
		quiet()
		Expect(cart.routed(east)()).To(ConsistOf(east.PodIP(1), west.PodIP(1)), "no copy is exported")
		Expect(cart.source(west).get().ResourceVersion).To(Equal(annotated.ResourceVersion))
		Eventually(cart.trace("west")).
			Should(ContainElement(finding("own name", "west", diagnose.Fine, "keeps the local")))

		By("following routing")
		cart.imported(west).annotate(v1alpha1.AnnotationPrefer, "local,*")
		Eventually(cart.ownName(west)).Should(ConsistOf(podPort(west)))
		cart.scale(west, 1, 0)
		Eventually(cart.ownName(west)).Should(ConsistOf(podPort(east)))

		By("dropping a dead endpoint while its annotation is mistyped")
		cart.source(west).storeAnyway(globalKey, "ture")
		cart.scale(east, 2, 1)
		Eventually(cart.ownName(west)).Should(ConsistOf(east.PodIP(2) + ":8080"))
		cart.source(west).annotate(globalKey, "-")
		Eventually(cart.ownName(west)).Should(BeEmpty())
	})

	It("follows routing wholly if Atoll writes its slices, and still exports its Pods", func() {
		for _, c := range []*sandbox.Cluster{east, west} {
			cart.runOnePod(c)
			cart.export(c).create(&mcs.ServiceExport{})
			cart.source(c).annotate(globalKey, "true")
		}
		Eventually(cart.routed(west)).Should(HaveLen(2))
		history := cart.ownHistory(west)
		cart.imported(west).annotate(v1alpha1.AnnotationPrefer, "east,local")
		cart.imported(east).annotate(v1alpha1.AnnotationPrefer, "west,local")
		Eventually(cart.ownName(west)).Should(ConsistOf(podPort(east)))
		Eventually(cart.ownName(east)).Should(ConsistOf(podPort(west)))
		quiet()

		cart.imported(west).annotate(v1alpha1.AnnotationPrefer, "local,east")
		Eventually(cart.ownName(west)).Should(ConsistOf(podPort(west)))
		cart.imported(west).annotate(v1alpha1.AnnotationPrefer, "east,local")
		Eventually(cart.ownName(west)).Should(ConsistOf(podPort(east)))
		cart.source(west).annotate(globalKey, "false")
		Eventually(cart.ownName(west)).Should(ConsistOf(podPort(west)))
		Expect(history()).NotTo(ContainElement(BeEmpty()))

		By("falling back to its own Pods")
		cart.setPod(west, false)
		Eventually(cart.ownName(east)).Should(ConsistOf(podPort(east)))
	})

	It("lets the outside reach peers only with the value external", func() {
		cart.serve(east, 1)
		cart.source(west).create(sandbox.Service(cart.Namespace, cart.Name))
		cart.source(west).annotate(globalKey, "true")
		Eventually(cart.ownName(west)).Should(HaveLen(1))
		expose := func(s *corev1.Service) { s.Spec.Type = corev1.ServiceTypeNodePort }
		Expect(cart.source(west).Edit(ctx, expose)).To(MatchError(say("external")))

		cart.source(west).annotate(globalKey, "external")
		cart.source(west).edit(expose)
		Consistently(cart.ownName(west)).Should(HaveLen(1))
		cart.source(west).storeAnyway(globalKey, "true")
		Eventually(cart.ownName(west)).Should(BeEmpty())
		Eventually(cart.trace("west")).Should(ContainElement(finding("own name", "west", diagnose.Broken, "external")))
	})

	It("is made for a ServiceImport that asks for it, and goes unless a user has taken it over", func() {
		cart.serve(east, 1)
		cart.imported(west).annotate(globalKey, "true")
		Eventually(cart.ownName(west)).Should(ConsistOf(podPort(east)))
		Expect(ctlFails(west, "export", "service", cart.Name, "-n", cart.Namespace)).To(say("never exported again"))
		quiet()
		cart.imported(west).annotate(globalKey, "-")
		Eventually(cart.source(west).read).Should(BeNil())
		Eventually(cart.ownName(west)).Should(BeEmpty())

		cart.imported(west).annotate(globalKey, "true")
		cart.source(west).get()
		DeferCleanup(cart.source(west).remove)
		cart.source(west).edit(func(s *corev1.Service) {
			s.Spec.Selector, s.Spec.Ports[0].TargetPort = map[string]string{"app": "mine"}, intstr.FromInt32(9000)
		})
		cart.export(east).remove()
		cart.expectGone(west)
		Consistently(cart.source(west).read).Should(HaveField("Spec.Selector", HaveKey("app")))
	})

	It("gets its own endpoints back from a leave, with no controller", func() {
		joinNorth()
		cart.serve(east, 1)
		cart.runOnePod(north)
		cart.export(north).create(&mcs.ServiceExport{})
		cart.source(north).annotate(globalKey, "true")
		cart.imported(north).get()
		cart.imported(north).annotate(v1alpha1.AnnotationPrefer, "east")
		Eventually(cart.ownName(north)).Should(ConsistOf(podPort(east)))
		kill(north.Controllers...)
		ctl(north, "leave", noWait)
		Expect(cart.ownName(north)()).To(ConsistOf(podPort(north)))
	})
})
