package integration

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/sandbox"
)

var _ = Describe("An exported Service", func() {
	var cart service
	BeforeEach(func() { cart = newService() })

	DescribeTable("is imported everywhere", func(kind corev1.ServiceType) {
		cart.serve(east, 2, func(s *corev1.Service) {
			s.Spec.Type = kind
			s.Spec.Selector = map[string]string{"app": "cart"}
		})
		Expect(cart.export(east).get()).To(And(
			haveTrue("Valid"),
			haveReason("Ready", "Exported"),
			haveReason("Conflict", "NoConflicts"),
		))
		for _, c := range []*sandbox.Cluster{east, west} {
			derived := cart.derived(c).get()
			Expect(derived.Spec).To(And(
				HaveField("Type", corev1.ServiceTypeClusterIP),
				HaveField("Selector", BeEmpty()),
			))
			Expect(cart.imported(c).get()).To(And(
				haveTrue("Ready"),
				HaveField("Spec.Type", mcs.ClusterSetIP),
				HaveField("Spec.IPs", derived.Spec.ClusterIPs),
				HaveField("Spec.Ports", ConsistOf(mcs.ServicePort{
					Name:     "http",
					Protocol: corev1.ProtocolTCP,
					Port:     80,
				})),
				HaveField("Status.EndpointSliceObjects", mcs.EndpointSliceObjectsPresent),
			))
			Expect(cart.copies(c)()).To(ConsistOf(comeFrom(east, HaveField("Labels", And(
				HaveKeyWithValue(mcs.LabelServiceName, cart.Name),
				HaveKeyWithValue(discoveryv1.LabelManagedBy, v1alpha1.ImportedSliceManager),
			)))))
		}

		cart.export(east).remove()
		cart.expectGone(west)
		cart.expectGone(east)
	},
		Entry("ClusterIP", corev1.ServiceTypeClusterIP),
		Entry("NodePort", corev1.ServiceTypeNodePort),
		Entry("LoadBalancer", corev1.ServiceTypeLoadBalancer),
	)

	It("leaves nothing on the leader a lease after its Service is deleted", func() {
		cart.serve(east, 1)
		cart.source(east).remove()
		Eventually(cart.export(east).read).Should(haveReason("Valid", mcs.ServiceExportReasonNoService))
		cart.expectGone(west)
		Eventually(cart.published(east).read).Should(BeNil())
		Eventually(cart.shard(east, "a").read).Should(BeNil())
		Expect(cart.merged().read()).To(BeNil())
	})

	It("carries conditions, hostnames and zones, and Nodes and Pods only at home", func() {
		cart.serve(east, 1, headless, func(s *corev1.Service) { s.Spec.TrafficDistribution = new("PreferClose") })
		endpoints := east.Pods(1, 3)
		endpoints[0].Hostname = new("cart-0")
		endpoints[0].Zone = new("zone-a")
		endpoints[0].Conditions = discoveryv1.EndpointConditions{}
		endpoints[1].Conditions = discoveryv1.EndpointConditions{
			Ready:       new(false),
			Serving:     new(true),
			Terminating: new(true),
		}
		endpoints[2].Conditions = discoveryv1.EndpointConditions{
			Ready:       new(false),
			Serving:     new(false),
			Terminating: new(false),
		}
		cart.slice(east, "a").edit(func(s *discoveryv1.EndpointSlice) { s.Endpoints = endpoints })

		Eventually(cart.copies(west)).Should(ConsistOf(HaveField("Endpoints", ConsistOf(
			discoveryv1.Endpoint{
				Addresses: pods(east, 1, 1), Hostname: new("cart-0"), Zone: new("zone-a"),
				Hints: &discoveryv1.EndpointHints{ForZones: []discoveryv1.ForZone{{Name: "zone-a"}}},
				Conditions: discoveryv1.EndpointConditions{
					Ready:       new(true),
					Serving:     new(true),
					Terminating: new(false),
				},
			},
			discoveryv1.Endpoint{Addresses: pods(east, 2, 1), Conditions: endpoints[1].Conditions},
			discoveryv1.Endpoint{Addresses: pods(east, 3, 1), Conditions: endpoints[2].Conditions},
		))))
		Eventually(cart.copies(east)).Should(ConsistOf(HaveField("Endpoints", ContainElements(endpoints[1:]))))
		Expect(cart.imported(west).get().Spec).To(And(HaveField("Type", mcs.Headless), HaveField("IPs", BeEmpty())))
	})

	DescribeTable("costs one write on the leader and one in each importer", func(thousands int) {
		cart.serve(east, 1)
		for n := range thousands {
			cart.addSlice(east, fmt.Sprint(n), east.Pods(1000*(n+1), 1000))
		}
		for _, c := range []*sandbox.Cluster{east, west} {
			Eventually(cart.routed(c), "1m", "500ms").Should(HaveLen(1000*thousands + 1))
		}
		Expect(cart.merged().get().Generation).To(BeEquivalentTo(1), "no object grows with the Service")
		quiet()
		writes := set.Writes()
		cart.scale(east, 1, 2)
		once := ConsistOf(
			HavePrefix("leader update resourceexports "),
			HavePrefix("east update endpointslices "),
			HavePrefix("west update endpointslices "),
		)
		Eventually(writes).Should(once)
		Consistently(writes).Should(once)
	}, Entry("among 2,000 endpoints", 2), Entry("among 20,000 endpoints", slow, 20))

	It("never loses an endpoint that moves between slices", func() {
		cart.serve(east, 2)
		cart.addSlice(east, "b", east.Pods(3, 2))
		Eventually(cart.routed(west)).Should(HaveLen(4))
		allowSlowRestarts()
		history := cart.history(west)
		for _, victim := range []*sandbox.Cluster{east, west} {
			a, b := cart.slice(east, "a").get().Endpoints, cart.slice(east, "b").get().Endpoints
			start := kill(victim.Controllers...) // It then meets both halves of the swap at once.
			cart.slice(east, "a").edit(func(s *discoveryv1.EndpointSlice) { s.Endpoints = append(s.Endpoints, b...) })
			cart.slice(east, "b").edit(func(s *discoveryv1.EndpointSlice) { s.Endpoints = a })
			cart.slice(east, "a").edit(func(s *discoveryv1.EndpointSlice) { s.Endpoints = b })
			seen := len(history())
			start()
			Eventually(history).Should(HaveLen(seen + 4))
		}
		Expect(history()).To(HaveEach(ContainElements(pods(east, 1, 4))))
	})

	It("works in the shared IP family, and a condition tells the rest", func() {
		cart.serve(east, 1, func(s *corev1.Service) {
			s.Spec.IPFamilyPolicy = new(corev1.IPFamilyPolicyRequireDualStack)
		})
		v6 := []discoveryv1.Endpoint{{Addresses: []string{"fd00:101::1"}}}
		cart.addSlice(east, "v6", v6, func(s *discoveryv1.EndpointSlice) {
			s.AddressType = discoveryv1.AddressTypeIPv6
		})
		Eventually(cart.routed(east)).Should(ContainElement("fd00:101::1"))
		both := cart.imported(east).get().Spec
		Expect(both.IPFamilies).To(HaveExactElements(corev1.IPv4Protocol, corev1.IPv6Protocol))
		Expect(both.IPs).To(HaveExactElements(HavePrefix("10.96."), HavePrefix("fd00:96:")))
		Expect(cart.imported(west).get()).To(And(haveTrue("Ready"), HaveField("Spec.IPs", HaveLen(1)),
			haveReason(v1alpha1.ConditionAllIPFamilies, mcs.ServiceImportReasonIPFamilyNotSupported, "no IPv6")))

		cart.source(east).edit(func(s *corev1.Service) {
			s.Spec.IPFamilyPolicy = new(corev1.IPFamilyPolicySingleStack)
			s.Spec.IPFamilies = s.Spec.IPFamilies[:1]
			s.Spec.ClusterIPs = s.Spec.ClusterIPs[:1]
		})
		Eventually(cart.imported(east).read).Should(HaveField("Spec.IPs", both.IPs[:1]))

		onlyV6 := newService()
		onlyV6.offer(east, 0, func(s *corev1.Service) { s.Spec.IPFamilies = []corev1.IPFamily{corev1.IPv6Protocol} })
		Eventually(onlyV6.imported(east).read).Should(HaveField("Spec.IPs", ConsistOf(HavePrefix("fd00:96:"))))
		Eventually(onlyV6.imported(west).read).Should(haveReason("Ready", mcs.ServiceImportReasonIPFamilyNotSupported))
	})

	It("brings its exported labels and annotations, and not its own", func() {
		cart.serve(east, 1, func(s *corev1.Service) { s.Labels = map[string]string{"private": "yes"} })
		cart.imported(west).edit(func(i *mcs.ServiceImport) { i.Labels["team"] = "blue" })
		cart.export(east).edit(func(e *mcs.ServiceExport) {
			e.Spec = mcs.ServiceExportSpec{
				ExportedLabels:      map[string]string{"tier": "gold"},
				ExportedAnnotations: map[string]string{"note": "a \"quoted\"\nline"},
			}
		})
		Eventually(cart.imported(west).read).Should(And(
			HaveField("Labels", And(HaveKeyWithValue("tier", "gold"), Not(HaveKey("private")))),
			HaveField("Annotations", HaveKeyWithValue("note", "a \"quoted\"\nline")),
		))
		cart.export(east).edit(func(e *mcs.ServiceExport) { e.Spec = mcs.ServiceExportSpec{} })
		Eventually(cart.imported(west).read).Should(And(
			HaveField("Labels", And(HaveKey("team"), Not(HaveKey("tier")))),
			HaveField("Annotations", Not(HaveKey("note"))),
		))
	})

	DescribeTable("is told of a mistake, and its endpoints still flow", func(spec mcs.ServiceExportSpec, words string) {
		cart.serve(east, 1)
		cart.export(east).edit(func(e *mcs.ServiceExport) { e.Spec = spec })
		Eventually(cart.export(east).read).Should(haveReason("Ready", mcs.ServiceExportReasonFailed, words))
		cart.scale(east, 1, 3)
		Eventually(cart.routed(west)).Should(HaveLen(3))
	},
		Entry(
			"a bad label",
			mcs.ServiceExportSpec{ExportedLabels: map[string]string{"tier": "not valid"}},
			`exported label "tier" is not valid`,
		),
		Entry(
			"a reserved label",
			mcs.ServiceExportSpec{ExportedLabels: map[string]string{v1alpha1.LabelManagedBy: "me"}},
			"is reserved",
		),
		Entry(
			"too much",
			mcs.ServiceExportSpec{ExportedAnnotations: map[string]string{"blob": strings.Repeat("x", 1<<20)}},
			"the limit is 32768",
		),
	)

	It("is not valid as an ExternalName, as a derived Service, or in kube-system", func() {
		external, system := newService(), newService()
		external.offer(east, 0, func(s *corev1.Service) {
			s.Spec.Type, s.Spec.ExternalName = corev1.ServiceTypeExternalName, "example.com"
		})
		system.Namespace = metav1.NamespaceSystem
		system.offer(east, 1)
		cart.serve(east, 1)
		loop := service{Namespace: cart.Namespace, Name: names.DerivedService(cart.Name)}
		loop.export(west).create(&mcs.ServiceExport{})

		wrongType := haveReason("Valid", mcs.ServiceExportReasonInvalidServiceType, "ExternalName")
		Eventually(external.export(east).read).Should(wrongType)
		Eventually(system.export(east).read).Should(haveReason("Valid", v1alpha1.ReasonReservedNamespace))
		noLoop := haveReason("Valid", mcs.ServiceExportReasonInvalidServiceType, "never exported again")
		Eventually(loop.export(west).read).Should(noLoop)
		Expect(external.published(east).read()).To(BeNil())
		Expect(system.published(east).read()).To(BeNil())
		Expect(loop.published(west).read()).To(BeNil())
	})

	It("does not export a slice that came from another cluster", func() {
		cart.serve(east, 1)
		cart.addSlice(east, "theirs", north.Pods(1, 1), func(s *discoveryv1.EndpointSlice) {
			s.Labels[mcs.LabelSourceCluster] = "elsewhere"
		})
		Consistently(cart.routed(west)).Should(HaveLen(1))
	})

	It("may have the longest names, which stay apart", func() {
		cart = inNewNamespace()
		cart.Namespace += strings.Repeat("n", 63-len(cart.Namespace))
		cart.makeNamespace(east)
		cart.makeNamespace(west)
		twin := cart
		cart.Name, twin.Name = strings.Repeat("a", 62)+"b", strings.Repeat("a", 62)+"c"
		cart.serve(east, 1)
		twin.serve(east, 2)
		cart.addSlice(east, strings.Repeat("s", 253-64), east.Pods(5, 2))
		Eventually(cart.routed(west)).Should(HaveLen(3))
		Expect(twin.routed(west)()).To(HaveLen(2))
	})

	It("is refused from a Namespace that the leader does not allow", func() {
		cart.serve(east, 1)
		allow := func(namespaces ...string) {
			member("east").edit(func(m *v1alpha1.MemberCluster) { m.Spec.Namespaces = namespaces })
		}
		DeferCleanup(func() { allow() })
		allow("other")
		Eventually(cart.export(east).read).Should(haveReason("Ready", mcs.ServiceExportReasonFailed,
			v1alpha1.ReasonNamespaceNotAllowed, "spec.namespaces"))
		cart.expectGone(west)
		cart.expectGone(east)
		refusal := ctlFails(east, "export", "service", cart.Name, "-n", cart.Namespace)
		Expect(refusal).To(say("may not export", "spec.namespaces"))
		allow("other", cart.Namespace)
		Eventually(cart.routed(west)).Should(HaveLen(1))
		Eventually(cart.export(east).read).Should(haveTrue("Ready"))
	})

	It("is refused when malformed on the leader, and holds up no other", func() {
		cart.serve(east, 1)
		cart.serve(west, 1)
		cart.addSlice(east, "b", east.Pods(2, 1))
		Eventually(cart.routed(west)).Should(HaveLen(3))
		start := kill(east.Controllers...)
		cart.shard(east, "b").edit(func(e *v1alpha1.ResourceExport) {
			e.Spec.Endpoints.Groups[0].Addresses[0] = "127.0.0.1"
		})
		malformed := haveReason(v1alpha1.ConditionAccepted, v1alpha1.ReasonMalformed, "127.0.0.1")
		Eventually(cart.shard(east, "b").read).Should(malformed)
		Eventually(cart.copies(west)).Should(HaveLen(2))
		stray := own[v1alpha1.ResourceExport](leader, "east.service.elsewhere")
		stray.create(&v1alpha1.ResourceExport{Spec: v1alpha1.ResourceExportSpec{
			Kind:        v1alpha1.KindService,
			ClusterID:   "west",
			ServiceName: v1alpha1.ServiceName(cart),
			Withdrawn:   true,
		}})
		Eventually(stray.read).Should(haveReason(v1alpha1.ConditionAccepted, v1alpha1.ReasonMalformed, "its name"))
		cart.scale(west, 1, 2)
		Eventually(cart.routed(west)).Should(ContainElements(pods(west, 1, 2)))
		stray.remove()
		start()
		Eventually(cart.routed(west)).Should(HaveLen(4))
		Eventually(cart.export(east).read).Should(haveTrue("Ready"))
	})

	It("is published afresh when its shard was terminating", func() {
		cart.serve(east, 1)
		history := cart.history(west)
		release := cart.shard(east, "a").stick()
		blocked := haveReason("Ready", mcs.ServiceExportReasonFailed, "example.com/hold")
		Eventually(cart.export(east).read).Should(blocked)
		cart.scale(east, 1, 2)
		release()
		Eventually(cart.routed(west)).Should(HaveLen(2))
		Expect(history()).To(HaveEach(ContainElement(east.PodIP(1))))
	})

	It("is Pending while the leader has not merged it", func() {
		start := kill(leader.Controllers...)
		cart.offer(east, 1)
		Eventually(cart.export(east).read).Should(haveReason("Ready", mcs.ServiceExportReasonPending, "has not merged"))
		start()
		Eventually(cart.export(east).read).Should(haveTrue("Ready"))
	})

	It("is exported, listed and unexported with atollctl", func() {
		cart = service{Namespace: sandbox.SampleNamespace, Name: sandbox.SampleService}
		args := []string{"service", cart.Name, "-n", cart.Namespace}
		Expect(ctlFails(east, "export", "service", "nothing")).To(say("there is no Service default/nothing"))
		Expect(ctlFails(north, append([]string{"export"}, args...)...)).To(say("not a member"))
		for range 2 {
			ctl(east, append([]string{"export"}, args...)...)
		}
		Eventually(cart.imported(west).read).Should(haveTrue("Ready"))
		Expect(ctl(west, "get", "services", "-A")).To(MatchRegexp(
			`shop +cart +ClusterSetIP +%s +80/TCP +east=2/2 +<none>`, cart.imported(west).get().Spec.IPs[0]))
		Expect(ctl(leader, append([]string{"get", "-o", "json"}, args...)...)).To(say(`"ready": 2`))
		Expect(ctl(east, "status")).To(say("1 exported"))
		for range 2 {
			ctl(east, append([]string{"unexport"}, args...)...)
		}
		cart.expectGone(west)
	})
})
