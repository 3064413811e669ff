package integration

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/harness"
)

// reconciles counts those of one controller from now on, once it has come to rest.
func reconciles(c *sandbox.Cluster, controller string) func() (float64, error) {
	GinkgoHelper()
	series := fmt.Sprintf(`controller_runtime_reconcile_total{controller=%q,result="success"}`, controller)
	var before float64
	since := func() (float64, error) {
		now, err := harness.Metric(ctx, c.Controllers[0], series)
		return now - before, err
	}
	Eventually(func(g Gomega) {
		more, err := since()
		g.Expect(err).NotTo(HaveOccurred())
		before += more
		g.Consistently(since).Should(BeZero())
	}).Should(Succeed())
	return since
}

var _ = Describe("A Node that comes or goes", func() {
	It("is followed by the Services with an endpoint in its range, and costs the others nothing", func() {
		const others = 30
		reportTunnel(nil)
		runAgents(west)
		for range others {
			newService().serve(east, 1)
		}
		cart := newService()
		cart.serve(east, 2)
		cart.slice(east, "a").edit(func(s *discoveryv1.EndpointSlice) { s.Endpoints[1].Addresses[0] = "10.222.0.5" })
		Eventually(cart.routed(west)).Should(ConsistOf(east.PodIP(1)))
		quiet()
		inEast, inWest := reconciles(east, "importer"), reconciles(west, "importer")

		worker := node(east, "worker")
		worker.create(&corev1.Node{Spec: corev1.NodeSpec{PodCIDRs: []string{"10.222.0.0/24"}}})
		Eventually(cart.routed(west)).Should(HaveLen(2))
		worker.remove()
		Eventually(cart.routed(west)).Should(HaveLen(1))
		Expect(inEast()).To(BeNumerically("<", others))
		Expect(inWest()).To(BeNumerically("<", others))
	})
})

var _ = Describe("A Pod of a Service with a Pod selector", func() {
	It("costs nothing when it changes in a way that no endpoint shows", func() {
		s := newService()
		pod := in[corev1.Pod](west, s.Namespace, s.Name)
		DeferCleanup(pod.remove)
		Expect(harness.RunPod(ctx, pod.Object, s.Name, west.PodIP(1), map[int32]bool{80: true})).To(Succeed())
		service := &corev1.Service{Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}}
		service.Annotations = map[string]string{v1alpha1.AnnotationPodSelector: "app=" + s.Name}
		s.source(west).create(service)
		Eventually(open(west, s.Namespace, s.Name)).Should(HaveLen(1))

		count := reconciles(west, v1alpha1.ManagedByReadiness+"-slices")
		pod.edit(func(p *corev1.Pod) { p.Annotations = map[string]string{"note": "new"} })
		Consistently(count).Should(BeZero())
		pod.edit(func(p *corev1.Pod) { p.Labels = nil })
		Eventually(open(west, s.Namespace, s.Name)).Should(BeEmpty())
	})
})
