package integration

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/test/harness"
)

// These specs run in east, beside Kubernetes' own controllers for endpoints.
var _ = Describe("Beside Kubernetes' own controller", Ordered, func() {
	BeforeAll(func() {
		controllers, err := set.NewControllerManager(east,
			"endpoints-controller", "endpointslice-controller", "endpointslice-mirroring-controller")
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(controllers.Stop)
		Expect(controllers.Start(ctx)).To(Succeed())
		for name, zone := range map[string]string{"in-a": "a", "in-b": "b", "in-none": ""} {
			zoned := &corev1.Node{}
			if zone != "" {
				zoned.Labels = map[string]string{corev1.LabelTopologyZone: zone}
			}
			node(east, name).create(zoned)
		}
	})

	It("a Pod selector gives the slices that a selector does, field by field", func() {
		needsKubernetes(east, 34) // That of 1.31 finds fewer named ports, and hints at a zone with no name.
		random := rand.New(rand.NewPCG(1, 0))
		ours, theirs := inNewNamespace(east).Namespace, inNewNamespace(east).Namespace
		for n := 1; n <= 16; n++ {
			pod := randomPod(random, n)
			for _, namespace := range []string{ours, theirs} {
				twin := pod.DeepCopy()
				in[corev1.Pod](east, namespace, fmt.Sprint("pod-", n)).create(twin)
				twin.Status = pod.Status
				Expect(east.Client.Status().Update(ctx, twin)).To(Succeed())
			}
		}
		for n := range 16 {
			selecting := randomService(random)
			annotated := selecting.DeepCopy()
			app := pick(random, "twin", "twin", "twin", "of-no-pod")
			selecting.Spec.Selector = map[string]string{"app": app}
			annotated.Annotations = map[string]string{v1alpha1.AnnotationPodSelector: "app=" + app}
			in[corev1.Service](east, theirs, fmt.Sprint("service-", n)).create(selecting)
			in[corev1.Service](east, ours, fmt.Sprint("service-", n)).create(annotated)
			Eventually(func(g Gomega) {
				wanted := flattened(selecting)
				g.Expect(wanted).NotTo(BeEmpty())
				g.Expect(flattened(annotated)).To(BeComparableTo(wanted))
			}).Should(Succeed(), "%+v", selecting.Spec)
		}
	})

	Describe("a Service that swaps its selector for the annotation", func() {
		var s service
		pod := func(n int) object[corev1.Pod, *corev1.Pod] {
			return in[corev1.Pod](east, s.Namespace, fmt.Sprint(s.Name, "-", n))
		}
		swap := func(annotation string) {
			s.source(east).edit(func(svc *corev1.Service) {
				svc.Spec.Selector = nil
				svc.Annotations = map[string]string{v1alpha1.AnnotationPodSelector: annotation}
			})
		}
		managers := func() (all []string, err error) {
			found, err := harness.Slices(ctx, east, s.Namespace, discoveryv1.LabelServiceName, s.Name)
			for i := range found {
				all = append(all, found[i].Labels[discoveryv1.LabelManagedBy])
			}
			return all, err
		}
		BeforeEach(func() {
			s = newService()
			s.source(east).create(&corev1.Service{Spec: corev1.ServiceSpec{
				Selector: map[string]string{"app": s.Name},
				Ports:    []corev1.ServicePort{{Name: "peer", Port: 7000}},
			}})
			for n := 1; n <= 2; n++ {
				onNode := &corev1.Pod{Spec: corev1.PodSpec{
					NodeName:                      "in-a",
					TerminationGracePeriodSeconds: new(int64(0)),
					Containers:                    []corev1.Container{{Name: "db", Image: "none"}},
				}}
				onNode.Labels = map[string]string{"app": s.Name}
				pod(n).create(onNode)
				Expect(harness.RunPod(ctx, pod(n).Object, s.Name, east.PodIP(n), nil)).To(Succeed())
			}
			Eventually(open(east, s.Namespace, s.Name)).Should(HaveLen(2))
		})

		DescribeTable("loses the old slices, with no gap", func(annotation func() string) {
			s.export(east).create(&mcs.ServiceExport{})
			Eventually(s.routed(west)).Should(HaveLen(2))
			history := s.history(west)
			swap(annotation())
			Eventually(managers).Should(ConsistOf("readiness.atoll.dev"))
			pod(2).remove()
			Eventually(s.routed(west)).Should(ConsistOf(east.PodIP(1)))
			Consistently(managers).Should(ConsistOf("readiness.atoll.dev"))
			Expect(history()).To(HaveEach(ContainElement(east.PodIP(1))))
		},
			Entry("when that is right", func() string { return "app=" + s.Name }),
			Entry("when that is mistyped", func() string { return "app in (" }),
		)

		It("keeps its live endpoints while the new slices are refused", func() {
			lift := s.refuse(east, admissionv1.Create, "endpointslices")
			swap("app=" + s.Name)
			pod(2).remove()
			// Kubernetes may mirror the old Endpoints a moment later, and that must not last.
			Eventually(func(g Gomega) {
				g.Consistently(open(east, s.Namespace, s.Name), "2s").Should(ConsistOf(east.PodIP(1) + ":7000"))
			}).Should(Succeed())
			lift()
			Eventually(managers, "1m").Should(ConsistOf("readiness.atoll.dev"))
		})
	})
})

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// randomPod has no probe on any container, so that each port is ready when the Pod is.
func randomPod(random *rand.Rand, n int) *corev1.Pod {
	web := corev1.ContainerPort{Name: "web", ContainerPort: pick[int32](random, 8080, 8081)}
	dns := corev1.ContainerPort{Name: "dns", ContainerPort: 53, Protocol: pick(random, corev1.ProtocolUDP, "TCP")}
	pod := &corev1.Pod{
		Spec: corev1.PodSpec{
			NodeName:   pick(random, "in-a", "in-b", "in-none"),
			Hostname:   pick(random, "", fmt.Sprint("host-", n)),
			Subdomain:  fmt.Sprint("service-", random.IntN(4)),
			Containers: []corev1.Container{{Name: "main", Image: "none"}},

			TerminationGracePeriodSeconds: new(int64(0)),
		},
		Status: corev1.PodStatus{
			Phase: pick(random, corev1.PodRunning, corev1.PodRunning, corev1.PodPending, corev1.PodSucceeded),
			Conditions: []corev1.PodCondition{
				{Type: corev1.PodReady, Status: pick(random, corev1.ConditionTrue, corev1.ConditionFalse)},
			},
		},
	}
	pod.Labels = map[string]string{"app": "twin"}
	pod.Spec.Containers[0].Ports = pick(random, nil, []corev1.ContainerPort{web})
	pod.Spec.InitContainers = []corev1.Container{{
		Name: "sidecar", Image: "none", Ports: []corev1.ContainerPort{dns},
		RestartPolicy: pick(random, nil, new(corev1.ContainerRestartPolicyAlways)),
	}}
	v4, v6 := corev1.PodIP{IP: east.PodIP(n)}, corev1.PodIP{IP: fmt.Sprint("fd00:101::", n)}
	pod.Status.PodIPs = pick(random, nil, []corev1.PodIP{v4}, []corev1.PodIP{v4, v6}, []corev1.PodIP{v6, v4})
	return pod
}

func randomService(random *rand.Rand) *corev1.Service {
	ports := []corev1.ServicePort{
		{Name: "named", Port: 80, TargetPort: intstr.FromString("web"), AppProtocol: new("http")},
		{Name: "dns", Port: 53, TargetPort: intstr.FromString("dns"), Protocol: corev1.ProtocolUDP},
		{Name: "numbered", Port: 81, TargetPort: intstr.FromInt32(9000)},
		{Name: "same", Port: 82},
	}
	first := random.IntN(len(ports))
	svc := &corev1.Service{Spec: corev1.ServiceSpec{
		Ports:                    ports[first : first+1+random.IntN(len(ports)-first)],
		ClusterIP:                pick(random, "", corev1.ClusterIPNone),
		IPFamilyPolicy:           new(pick(random, corev1.IPFamilyPolicySingleStack, "RequireDualStack")),
		PublishNotReadyAddresses: pick(random, true, false),
		TrafficDistribution:      pick(random, nil, new("PreferClose"), new("PreferSameZone"), new("PreferSameNode")),
	}}
	svc.Labels = pick(random, nil, map[string]string{"team": "blue", "service.kubernetes.io/service-proxy-name": "x"})
	return svc
}

// flattened returns each endpoint of a Service with all the fields of its slice, but for the manager, the Namespace
// and UIDs. So it does not matter how the endpoints are packed. An empty slice is returned too.
func flattened(svc *corev1.Service) (all []string) {
	GinkgoHelper()
	found, err := harness.Slices(ctx, east, svc.Namespace, discoveryv1.LabelServiceName, svc.Name)
	Expect(err).NotTo(HaveOccurred())
	for _, slice := range found {
		alone := discoveryv1.EndpointSlice{AddressType: slice.AddressType}
		// Kubernetes orders ports by a hash.
		alone.Ports = slices.SortedFunc(slices.Values(slice.Ports), func(a, b discoveryv1.EndpointPort) int {
			return strings.Compare(*a.Name, *b.Name)
		})
		alone.Labels, alone.OwnerReferences = maps.Clone(slice.Labels), slice.OwnerReferences
		delete(alone.Labels, discoveryv1.LabelManagedBy)
		delete(alone.Labels, v1alpha1.LabelManagedBy)
		Expect(alone.OwnerReferences).To(ConsistOf(HaveField("UID", svc.UID)))
		alone.OwnerReferences[0].UID = ""
		record := func() {
			text, err := json.Marshal(alone)
			Expect(err).NotTo(HaveOccurred())
			all = append(all, string(text))
		}
		if len(slice.Endpoints) == 0 {
			record()
		}
		for _, endpoint := range slice.Endpoints {
			Expect(endpoint.TargetRef).To(And(HaveField("Namespace", svc.Namespace), HaveField("UID", Not(BeEmpty()))))
			endpoint.TargetRef.Namespace, endpoint.TargetRef.UID = "", ""
			alone.Endpoints = []discoveryv1.Endpoint{endpoint}
			record()
		}
	}
	slices.Sort(all)
	return all
}
