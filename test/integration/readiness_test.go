package integration

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/harness"
)

// open returns each ready address and port behind a Service.
func open(c *sandbox.Cluster, namespace, name string) func() ([]string, error) {
	return func() (all []string, err error) {
		found, err := harness.Slices(ctx, c, namespace, discoveryv1.LabelServiceName, name)
		for i := range found {
			for _, address := range harness.ReadyAddresses(&found[i]) {
				for _, port := range found[i].Ports {
					all = append(all, fmt.Sprint(address, ":", *port.Port))
				}
			}
		}
		return all, err
	}
}

var _ = Describe("A Service with a Pod selector", func() {
	var s service
	pod := func(c *sandbox.Cluster, n int) object[corev1.Pod, *corev1.Pod] {
		return in[corev1.Pod](c, s.Namespace, fmt.Sprint(s.Name, "-", n))
	}
	run := func(c *sandbox.Cluster, n int, peer, client bool) {
		GinkgoHelper()
		ports := map[int32]bool{7000: peer, 9042: client}
		Expect(harness.RunPod(ctx, pod(c, n).Object, s.Name, c.PodIP(n), ports)).To(Succeed())
	}
	annotate := func(c *sandbox.Cluster, selector string) {
		s.source(c).edit(func(svc *corev1.Service) {
			svc.Annotations = map[string]string{v1alpha1.AnnotationPodSelector: selector}
		})
	}
	start := func(c *sandbox.Cluster) {
		s = newService()
		ports := []corev1.ServicePort{{Name: "peer", Port: 7000}, {Name: "client", Port: 9042}}
		s.source(c).create(&corev1.Service{Spec: corev1.ServiceSpec{Ports: ports}})
		annotate(c, " app in ("+s.Name+")\n")
		run(c, 1, true, false)
		Eventually(open(c, s.Namespace, s.Name)).Should(ConsistOf(c.PodIP(1) + ":7000"))
	}

	It("opens each port by itself, in every member, and closes all when the Pod begins to end", func() {
		start(east)
		s.export(east).create(&mcs.ServiceExport{})
		imported := open(west, s.Namespace, s.Name+"-clusterset")
		Eventually(imported).Should(ConsistOf(east.PodIP(1) + ":7000"))
		writes := set.Writes()
		run(east, 1, true, true)
		Eventually(imported).Should(ConsistOf(east.PodIP(1)+":7000", east.PodIP(1)+":9042"))
		Expect(writes()).To(ContainElement(HavePrefix("east update endpointslices " + s.Name + ".readiness.")))
		Expect(writes()).NotTo(ContainElement(ContainSubstring("create endpointslices " + s.Name + ".readiness.")))
		pod(east, 1).stick()
		Eventually(imported).Should(BeEmpty())
	})

	It("works in a cluster that is no member, repairs its slices, and watches Pods only while it is annotated", func() {
		watchesPods := func() bool {
			metrics, err := kubernetes.NewForConfigOrDie(north.Config).RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
			Expect(err).NotTo(HaveOccurred())
			for line := range strings.Lines(string(metrics)) {
				isPodWatch := strings.HasPrefix(line, "apiserver_longrunning_requests") &&
					strings.Contains(line, `resource="pods",scope="namespace"`)
				if isPodWatch {
					return !strings.HasSuffix(line, " 0\n")
				}
			}
			return false
		}
		Expect(watchesPods()).To(BeFalse())
		start(north)
		Expect(watchesPods()).To(BeTrue())
		ofService := client.MatchingLabels{discoveryv1.LabelServiceName: s.Name}
		inNamespace := client.InNamespace(s.Namespace)
		Expect(north.Client.DeleteAllOf(ctx, &discoveryv1.EndpointSlice{}, inNamespace, ofService)).To(Succeed())
		Eventually(open(north, s.Namespace, s.Name)).Should(HaveLen(1))

		s.source(north).edit(func(svc *corev1.Service) { svc.Annotations = nil })
		Eventually(func() ([]discoveryv1.EndpointSlice, error) {
			return harness.Slices(ctx, north, s.Namespace, discoveryv1.LabelServiceName, s.Name)
		}).Should(BeEmpty())
		Eventually(watchesPods).Should(BeFalse())
	})

	It("makes no slice again for a Service that is being deleted", func() {
		start(west)
		found := func() ([]discoveryv1.EndpointSlice, error) {
			return harness.Slices(ctx, west, s.Namespace, discoveryv1.LabelServiceName, s.Name)
		}
		s.source(west).stick()
		Eventually(func(g Gomega) {
			g.Expect(west.Client.DeleteAllOf(ctx, &discoveryv1.EndpointSlice{}, client.InNamespace(s.Namespace),
				client.MatchingLabels{discoveryv1.LabelServiceName: s.Name})).To(Succeed())
			g.Consistently(found).Should(BeEmpty())
		}).Should(Succeed())
	})

	It("packs a hundred to a slice, writes nothing at a restart, and catches up with what it missed", func() {
		start(west)
		for n := 2; n <= 120; n++ {
			run(west, n, true, false)
		}
		Eventually(open(west, s.Namespace, s.Name)).Should(HaveLen(120))
		Expect(harness.Slices(ctx, west, s.Namespace, discoveryv1.LabelServiceName, s.Name)).To(HaveLen(4))
		quiet() // What other specs withdrew would stay for the longer lease.
		allowSlowRestarts()
		quiet()
		restart := kill(west.Controllers...)
		writes := set.Writes()
		run(west, 7, false, false)
		restart()
		Eventually(open(west, s.Namespace, s.Name)).Should(HaveLen(119))
		Eventually(writes).Should(HaveLen(1)) // The audit log lags a moment behind the write.
		Consistently(writes).Should(HaveLen(1))
	})

	DescribeTable("only loses endpoints, and gets an Event", func(spoil func(*corev1.Service), cause string) {
		start(west)
		run(west, 2, true, false)
		run(west, 3, true, false)
		Eventually(open(west, s.Namespace, s.Name)).Should(HaveLen(3))
		s.source(west).edit(spoil)
		Eventually(func() ([]corev1.Event, error) {
			var events corev1.EventList
			err := west.Client.List(ctx, &events, client.MatchingFields{"involvedObject.name": s.Name})
			return events.Items, err
		}).Should(ContainElement(HaveField("Message", ContainSubstring(cause))))
		s.export(west).create(&mcs.ServiceExport{})
		Expect(ctlFails(west, "trace", "service", s.Name, "-n", s.Namespace)).To(say(cause))
		run(west, 4, true, true)
		run(west, 3, false, false)
		Expect(west.Client.Delete(ctx, pod(west, 2).get(), client.GracePeriodSeconds(0))).To(Succeed())
		Eventually(open(west, s.Namespace, s.Name)).Should(ConsistOf(west.PodIP(1) + ":7000"))
		Consistently(open(west, s.Namespace, s.Name)).Should(HaveLen(1))
	},
		Entry("when the selector is bad", func(svc *corev1.Service) {
			svc.Annotations[v1alpha1.AnnotationPodSelector] = "app in ("
		}, "no label selector"),
		Entry("when it has a selector as well", func(svc *corev1.Service) {
			svc.Spec.Selector = map[string]string{"a": "b"}
		}, "with no selector"))
})
