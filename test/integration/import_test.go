package integration

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/sandbox"
)

// laterThan waits until an export made now is younger: creation times are whole seconds.
func laterThan(export *mcs.ServiceExport) {
	Eventually(time.Now).Should(BeTemporally(">", export.CreationTimestamp.Add(time.Second)))
}

var _ = Describe("An import", func() {
	var cart service
	BeforeEach(func() { cart = newService() })

	It("follows the oldest export, tells every exporter, and sends nothing to the loser's port", func() {
		cart.serve(west, 1)
		ip := cart.imported(east).get().Spec.IPs
		laterThan(cart.export(west).get())
		cart.serve(east, 1, func(s *corev1.Service) {
			s.Spec.SessionAffinity = corev1.ServiceAffinityClientIP
			s.Spec.Ports = []corev1.ServicePort{{Name: "http", Port: 81}, {Name: "admin", Port: 9000}}
		})
		cart.slice(east, "a").edit(func(s *discoveryv1.EndpointSlice) {
			s.Ports = append(s.Ports, discoveryv1.EndpointPort{Name: new("admin"), Port: new(int32(9000))})
		})
		for _, c := range []*sandbox.Cluster{east, west} {
			conflict := haveReason("Conflict", "PortConflict,SessionAffinityConflict", "west (oldest) and east")
			Eventually(cart.export(c).read).Should(conflict)
			Eventually(cart.copies(c)).Should(ConsistOf(
				comeFrom(west, HaveField("Ports", ConsistOf(HaveField("Name", new("http"))))),
				comeFrom(east, HaveField("Ports", ConsistOf(HaveField("Name", new("admin")))))))
			Expect(cart.derived(c).get().Spec).To(And(HaveField("SessionAffinity", corev1.ServiceAffinityNone),
				HaveField("Ports", HaveExactElements(HaveField("Port", int32(80)), HaveField("Port", int32(9000))))))
		}
		Expect(ctlFails(west, "status")).To(say("PortConflict"))
		Expect(ctl(west, "get", "services", "-n", cart.Namespace)).To(say("PortConflict"))

		cart.export(west).remove()
		Eventually(cart.export(east).read).Should(haveReason("Conflict", mcs.ServiceExportReasonNoConflicts))
		Eventually(cart.copies(west)).Should(ConsistOf(comeFrom(east, HaveField("Ports", HaveLen(2)))))
		Eventually(cart.imported(east).read).Should(HaveField("Spec", And(
			HaveField("SessionAffinity", corev1.ServiceAffinityClientIP),
			HaveField("IPs", ip),
		)))
	})

	It("keeps a port reachable while it is renamed", func() {
		cart.serve(east, 1)
		hasPorts := func(names ...string) types.GomegaMatcher {
			return ContainElement(comeFrom(east, WithTransform(func(s discoveryv1.EndpointSlice) (has []string) {
				for _, port := range s.Ports {
					has = append(has, *port.Name)
				}
				return has
			}, ConsistOf(names))))
		}
		start := kill(leader.Controllers...)
		cart.source(east).edit(func(s *corev1.Service) { s.Spec.Ports[0].Name = "" })
		cart.slice(east, "a").edit(func(s *discoveryv1.EndpointSlice) {
			s.Ports[0].Name = nil
			s.Endpoints = east.Pods(1, 2)
		})
		Eventually(cart.routed(west)).Should(HaveLen(2))
		Expect(cart.copies(west)()).To(hasPorts("http"))
		start()
		Eventually(cart.copies(west)).Should(hasPorts(""))

		By("adding a second port, beside which it needs a name")
		quiet()
		writes := set.Writes()
		cart.serve(west, 1, func(s *corev1.Service) { s.Spec.Ports[0].Port = 90 })
		Eventually(cart.copies(west)).Should(hasPorts("tcp-80"))
		var order []string
		Expect(writes()).To(ContainElement(MatchRegexp(`^west update (services |endpointslices \w+\.east)`), &order))
		Expect(order).To(HaveExactElements(
			ContainSubstring("endpointslices"),
			ContainSubstring("services"),
			ContainSubstring("endpointslices"),
		))
	})

	It("changes between headless and a ClusterSet IP", func() {
		cart.serve(east, 1, headless)
		laterThan(cart.export(east).get())
		cart.serve(west, 1)
		Eventually(cart.export(west).read).Should(haveReason("Conflict", "TypeConflict,IPFamilyConflict"))
		Expect(cart.imported(west).get().Spec.IPs).To(BeEmpty())
		cart.export(east).remove()
		Eventually(cart.imported(west).read).Should(HaveField("Spec", And(
			HaveField("Type", mcs.ClusterSetIP),
			HaveField("IPs", HaveLen(1)),
		)))
		Eventually(cart.copies(west)).Should(ConsistOf(HaveField("Labels", Not(HaveKey(corev1.IsHeadlessService)))))
	})

	It("arrives when its Namespace, Service and export appear in any order", func() {
		cart = inNewNamespace(east)
		cart.export(east).create(&mcs.ServiceExport{})
		Eventually(cart.export(east).read).Should(haveReason("Valid", mcs.ServiceExportReasonNoService))
		cart.addSlice(east, "a", east.Pods(1, 2))
		cart.source(east).create(sandbox.Service(cart.Namespace, cart.Name))
		Eventually(cart.routed(east)).Should(HaveLen(2))
		cart.makeNamespace(west)
		Eventually(cart.routed(west)).Should(HaveLen(2))

		By("deleting the Namespace, and making it again")
		quiet() // So that only the Namespace's own change can trigger the importer.
		namespace := in[corev1.Namespace](west, "", cart.Namespace)
		namespace.remove()
		cart.expectGone(west)
		dying := namespace.get()
		dying.Spec.Finalizers = nil
		Expect(west.Client.SubResource("finalize").Update(ctx, dying)).To(Succeed())
		Eventually(namespace.read).Should(BeNil())
		cart.makeNamespace(west)
		Eventually(cart.routed(west)).Should(HaveLen(2))
	})

	It("is made only in the Namespaces that the member lists", func() {
		cart.serve(east, 1)
		only := func(namespaces ...string) {
			clusterSet(west).edit(func(s *v1alpha1.ClusterSet) { s.Spec.ImportNamespaces = namespaces })
		}
		DeferCleanup(func() { only() })
		only("other")
		cart.expectGone(west)
		only("other", cart.Namespace)
		Eventually(cart.routed(west)).Should(HaveLen(1))
	})

	DescribeTable("is repaired, and keeps its IP", func(connected bool) {
		cart.serve(east, 1)
		ip := cart.imported(west).get().Spec.IPs
		if !connected {
			cut(west)
			Eventually(clusterSet(west).read).ShouldNot(haveTrue(v1alpha1.ConditionConnected))
		}
		cart.derived(west).remove()
		Eventually(cart.derived(west).read).Should(HaveField("Spec.ClusterIPs", ip))
		cart.imported(west).remove()
		Eventually(cart.imported(west).read).Should(HaveField("Spec.IPs", ip))
		cart.imported(west).edit(func(i *mcs.ServiceImport) { i.Spec.Ports[0].Port = 1 })
		Eventually(cart.imported(west).read).Should(HaveField("Spec.Ports", ConsistOf(HaveField("Port", int32(80)))))
		cart.derived(west).edit(func(s *corev1.Service) {
			s.Spec.Selector = map[string]string{"app": "other"}
			s.Labels["team"] = "blue"
		})
		Eventually(cart.derived(west).read).Should(And(
			HaveField("Spec.Selector", BeEmpty()),
			HaveField("Labels", HaveKey("team")),
		))
		Expect(cart.routed(west)()).To(HaveLen(1))
	}, Entry("while connected", true), Entry("with the leader out of reach", false))

	It("waits for its IP to be freed", func() {
		cart.offer(east, 1)
		ip := cart.derived(west).get().Spec.ClusterIP
		Eventually(cart.imported(west).read).Should(HaveField("Spec.IPs", ConsistOf(ip)))
		start := kill(west.Controllers[0])
		cart.derived(west).remove()
		holder := in[corev1.Service](west, cart.Namespace, "holder")
		service := sandbox.Service("", "")
		service.Spec.ClusterIP = ip
		holder.create(service)
		writes := set.Writes()
		start()
		Eventually(writes).Should(ContainElement(HavePrefix("west create services")))
		holder.remove()
		Expect(cart.derived(west).get().Spec.ClusterIP).To(Equal(ip))
	})

	It("has its slices repaired", func() {
		cart.serve(east, 2)
		copies, err := cart.copies(west)()
		Expect(err).NotTo(HaveOccurred())
		copied := in[discoveryv1.EndpointSlice](west, cart.Namespace, copies[0].Name)
		copied.edit(func(s *discoveryv1.EndpointSlice) {
			s.Endpoints = nil
			s.Labels["team"] = "blue"
		})
		Eventually(copied.read).Should(And(HaveField("Endpoints", HaveLen(2)), HaveField("Labels", HaveKey("team"))))
		copied.remove()
		Eventually(cart.routed(west)).Should(HaveLen(2))
	})

	It("leaves someone else's Service alone, and takes the name once it is free", func() {
		cart.derived(west).create(sandbox.Service("", ""))
		theirs := cart.derived(west).get()
		cart.offer(east, 1)
		Eventually(cart.imported(west).read).Should(haveReason("Ready", v1alpha1.ReasonNameTaken, theirs.Name))
		Expect(cart.routed(west)()).To(BeEmpty())
		Expect(cart.derived(west).read()).To(HaveField("ResourceVersion", theirs.ResourceVersion))
		cart.derived(west).remove()
		Eventually(cart.routed(west)).Should(HaveLen(1))
	})

	It("leaves someone else's ServiceImport alone", func() {
		cart.imported(west).create(foreignImport())
		theirs := cart.imported(west).get()
		cart.offer(east, 1)
		taken := haveReason(v1alpha1.ConditionServicesImported, v1alpha1.ReasonNameTaken, cart.Name)
		Eventually(clusterSet(west).read).Should(taken)
		Expect(cart.copies(west)()).To(BeEmpty())
		Expect(cart.imported(west).read()).To(HaveField("ResourceVersion", theirs.ResourceVersion))
		cart.imported(west).remove()
		Eventually(cart.routed(west)).Should(HaveLen(1))
		Eventually(clusterSet(west).read).Should(haveTrue(v1alpha1.ConditionServicesImported))
	})

	It("drops a peer's addresses that lie in this cluster's own networks", func() {
		cart.serve(east, 1)
		inServiceCIDR := discoveryv1.Endpoint{Addresses: []string{"10.96.0.1"}}
		cart.addSlice(east, "b", append(west.Pods(1, 1), inServiceCIDR, east.Pods(2, 1)[0]))
		Eventually(cart.routed(west)).Should(ConsistOf(pods(east, 1, 2)))
	})

	It("keeps its own endpoints fresh with the leader out of reach", func() {
		cart.serve(east, 1)
		cart.serve(west, 1)
		cut(west)
		cart.scale(west, 5, 2)
		Eventually(cart.routed(west)).Should(ConsistOf(append(pods(east, 1, 1), pods(west, 5, 2)...)))
		cart.export(west).remove()
		Eventually(cart.routed(west)).Should(ConsistOf(pods(east, 1, 1)))
	})

	It("keeps its IP when one exporter takes over from another with the leader's controller down", func() {
		cart.serve(east, 1)
		imported := cart.imported(east).get()
		start := kill(leader.Controllers...)
		cart.scale(east, 1, 2)
		Eventually(cart.routed(west)).Should(HaveLen(2))
		cart.offer(west, 1)
		Eventually(cart.export(west).read).Should(haveReason("Ready", mcs.ServiceExportReasonPending))
		cart.export(east).remove()
		Eventually(cart.routed(east)).Should(BeEmpty())
		start()
		Eventually(cart.routed(east)).Should(ConsistOf(pods(west, 1, 1)))
		Expect(cart.imported(east).read()).To(And(beStill(imported), HaveField("Spec.IPs", imported.Spec.IPs)))
	})

	It("goes, in both directions, with a member that leaves", func() {
		joinNorth()
		cart.serve(north, 1)
		cart.serve(east, 1)
		Eventually(cart.routed(north)).Should(HaveLen(2))
		ctl(north, "leave", noWait)
		cart.expectGone(north)
		Eventually(cart.routed(west)).Should(ConsistOf(pods(east, 1, 1)))
		Eventually(cart.export(north).read).Should(haveReason("Ready", mcs.ServiceExportReasonPending, "not a member"))
	})
})
