package integration

import (
	"context"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/harness"
)

var _ = Describe("One member's export", func() {
	var cart service
	BeforeEach(func() { cart = newService() })
	prefer := func(c *sandbox.Cluster, list string) {
		cart.export(c).edit(func(e *mcs.ServiceExport) {
			e.Annotations = map[string]string{v1alpha1.AnnotationPrefer: list}
		})
	}

	It("cannot list a third member's Pods, nor the importer's Nodes", func() {
		cart.serve(east, 1)
		ofNode := discoveryv1.Endpoint{Addresses: []string{west.Node(1).Status.Addresses[0].Address}}
		cart.addSlice(east, "b", append(north.Pods(1, 1), ofNode, east.Pods(2, 1)[0]))
		Eventually(cart.routed(west)).Should(ConsistOf(east.PodIP(1), east.PodIP(2), north.PodIP(1)))

		joinNorth()
		Eventually(cart.routed(west)).Should(ConsistOf(pods(east, 1, 2)))
		dropped := haveReason(v1alpha1.ConditionFullyImported, v1alpha1.ReasonForeignAddress,
			"east exports", north.PodIP(1), ofNode.Addresses[0])
		Eventually(cart.imported(west).read).Should(And(haveTrue("Ready"), dropped))

		cart.slice(east, "b").remove()
		Eventually(cart.imported(west).read).Should(HaveField("Status.Conditions", HaveLen(1)))
	})

	It("takes no traffic from an older one by a preference, nor by stating an earlier time", func() {
		cart.serve(west, 1)
		history := cart.history(west)
		cart.serve(east, 1)
		prefer(east, "east")
		conflict := haveReason("Conflict", v1alpha1.ReasonPreferenceConflict, "west (oldest) and east")
		Eventually(cart.export(east).read).Should(conflict)
		Eventually(cart.export(west).read).Should(conflict)
		Eventually(cart.imported(west).read).Should(conflict)
		Expect(ctl(west, "get", "services", "-n", cart.Namespace, cart.Name)).To(say("none(west)"))

		allowSlowRestarts()
		kill(east.Controllers...)
		lie := cart.published(east).get()
		lie.Spec.Service.ExportedAt, lie.Spec.Service.OlderExporters = metav1.Unix(1, 0), nil
		cart.published(east).remove()
		Eventually(cart.merged().read).Should(HaveField("Spec.Clusters", HaveLen(1)))
		lie.ResourceVersion = ""
		Expect(cart.published(east).Create(ctx, lie)).To(Succeed())
		Eventually(cart.merged().read).Should(HaveField("Spec.Clusters",
			HaveExactElements(HaveField("ClusterID", "west"), HaveField("ClusterID", "east"))))
		Expect(history()).To(HaveEach(ContainElement(west.PodIP(1))))
	})

	It("is a newcomer after its member has left and joined again", slow, func() {
		joinNorth()
		cart.serve(north, 1)
		cart.serve(west, 1)
		order := func(first, second string) types.GomegaMatcher {
			return HaveField("Spec.Clusters",
				HaveExactElements(HaveField("ClusterID", first), HaveField("ClusterID", second)))
		}
		Eventually(cart.merged().read).Should(order("north", "west"))
		ctl(north, "leave", noWait)
		Eventually(cart.merged().read).Should(HaveField("Spec.Seen", HaveLen(1)))
		Eventually(cart.published(west).read).Should(HaveField("Spec.Service.OlderExporters", BeEmpty()))
		joinNorth()
		Eventually(cart.merged().read).Should(order("west", "north"))
	})

	It("is refused for a zone that readers would repeat for each endpoint", func() {
		cart.serve(east, 1)
		shard := cart.shard(east, "a").get()
		shard.Spec.Endpoints.Groups[0].Zone = strings.Repeat("z", v1alpha1.MaxZoneLength+1)
		Expect(export.Validate(shard)).To(MatchError(ContainSubstring("zone")))
	})

	It("is the oldest again after the leader has lost it", func() {
		cart.serve(west, 1)
		cart.serve(east, 1, headless)
		imported := cart.imported(east).get()
		Eventually(cart.published(east).read).Should(HaveField("Spec.Service.OlderExporters", ConsistOf("west")))

		mend := cut(west)
		cart.published(west).remove()
		Eventually(cart.merged().read).Should(HaveField("Spec.Service.Type", mcs.Headless))
		cart.merged().remove()
		Eventually(cart.merged().read).Should(HaveField("Spec.Seen", HaveLen(1)))
		mend()
		Eventually(cart.merged().read).Should(HaveField("Spec.Service.Type", mcs.ClusterSetIP))
		Expect(cart.imported(east).read()).To(HaveField("Spec.IPs", imported.Spec.IPs))
	})

	It("works where its name and its trafficDistribution are too new", func() {
		needsKubernetes(east, 34)
		cart.Name = "1" + cart.Name
		writes := set.Writes()
		cart.offer(east, 1, func(s *corev1.Service) { s.Spec.TrafficDistribution = new("PreferSameZone") })
		Eventually(cart.imported(west).read).Should(And(haveTrue("Ready"), haveReason(
			v1alpha1.ConditionFullyImported, v1alpha1.ReasonFieldRefused,
			"spec.trafficDistribution", "the name 1cart")))

		spare := in[corev1.Service](west, cart.Namespace, names.SpareDerivedService(cart.Name)).get()
		Expect(cart.imported(west).get().Spec.IPs).To(Equal(spare.Spec.ClusterIPs))
		Expect(harness.Slices(ctx, west, cart.Namespace, discoveryv1.LabelServiceName, spare.Name)).
			To(ConsistOf(HaveField("Endpoints", HaveLen(1))))
		Expect(cart.derived(east).get().Spec.TrafficDistribution).To(HaveValue(Equal("PreferSameZone")))

		By("trying the field again, with no event to prompt it")
		attempt := "west update services " + spare.Name
		Eventually(writes).Should(ContainElement(attempt))
		Eventually(cart.export(east).read).Should(haveTrue("Ready"))
		Eventually(set.Writes(), "1m").Should(ContainElement(attempt))

		cart.export(east).remove()
		Eventually(in[corev1.Service](west, spare.Namespace, spare.Name).read).Should(BeNil())
	})

	It("overwrites no label of the importer's, and brings none that steers a controller", func() {
		cart.serve(east, 1)
		cart.imported(west).edit(func(i *mcs.ServiceImport) { i.Labels["team"] = "blue" })
		const steering = "applyset.kubernetes.io/part-of"
		cart.export(east).edit(func(e *mcs.ServiceExport) {
			e.Spec.ExportedLabels = map[string]string{"team": "red", "tier": "gold", steering: "x"}
		})
		Eventually(cart.imported(west).read).Should(HaveField("Labels",
			And(HaveKey("tier"), HaveKeyWithValue("team", "blue"), Not(HaveKey(steering)))))
		Eventually(cart.export(east).read).Should(
			haveReason(v1alpha1.ConditionFullyExported, v1alpha1.ReasonKeyNotExported, steering))
		Expect(cart.published(east).get().Spec.Service.Labels).NotTo(HaveKey(steering))

		cart.export(east).edit(func(e *mcs.ServiceExport) { e.Spec.ExportedLabels = nil })
		Eventually(cart.imported(west).read).Should(HaveField("Labels",
			And(Not(HaveKey("tier")), HaveKeyWithValue("team", "blue"))))
	})

	It("is never uploaded from a Namespace that the leader forbids", func() {
		DeferCleanup(member("east").edit, func(m *v1alpha1.MemberCluster) { m.Spec.Namespaces = nil })
		member("east").edit(func(m *v1alpha1.MemberCluster) { m.Spec.Namespaces = []string{"other"} })
		Eventually(clusterSet(east).read).Should(HaveField("Status.ExportNamespaces", ConsistOf("other")))
		writes := set.Writes()
		cart.offer(east, 1)
		Eventually(cart.export(east).read).Should(haveReason("Valid", v1alpha1.ReasonNamespaceNotAllowed))
		Expect(writes()).NotTo(ContainElement(HavePrefix("leader create resourceexports")))
	})

	It("keeps a port that the preferred cluster lacks", func() {
		cart.serve(west, 1)
		cart.serve(east, 1, func(s *corev1.Service) {
			s.Spec.Ports = append(s.Spec.Ports, corev1.ServicePort{Name: "admin", Port: 9000})
		})
		cart.slice(east, "a").edit(func(s *discoveryv1.EndpointSlice) {
			s.Ports = append(s.Ports, discoveryv1.EndpointPort{Name: new("admin"), Port: new(int32(9000))})
		})
		prefer(west, "west,*")
		attached := HaveField("Labels", HaveKey(discoveryv1.LabelServiceName))
		Eventually(cart.copies(west)).Should(ConsistOf(
			comeFrom(west, attached, HaveField("Ports", ConsistOf(HaveField("Name", new("http"))))),
			comeFrom(east, attached, HaveField("Ports", ConsistOf(HaveField("Name", new("admin"))))),
		))
	})

	It("stays local under internalTrafficPolicy Local, whatever is preferred, and says so", func() {
		local := func(s *corev1.Service) {
			s.Spec.InternalTrafficPolicy = new(corev1.ServiceInternalTrafficPolicyLocal)
		}
		cart.serve(east, 1, local)
		cart.serve(west, 1, local)
		history := cart.history(west)
		prefer(east, "east")
		Eventually(cart.imported(west).read).
			Should(HaveField("Annotations", HaveKey(v1alpha1.AnnotationExportedPrefer)))
		Eventually(cart.export(east).read).Should(
			haveReason(v1alpha1.ConditionFullyExported, v1alpha1.ReasonLocalTrafficPolicy, "cannot call"))
		Expect(history()).To(HaveEach(ContainElement(west.PodIP(1))))
	})

	It("is withheld even from a proxy that ignores slices without the Service's name", func() {
		cart.serve(east, 1)
		cart.serve(west, 1)
		watching, stop := context.WithTimeout(ctx, time.Minute)
		defer stop()
		w, err := west.Client.Watch(watching, &discoveryv1.EndpointSliceList{},
			client.MatchingLabels{v1alpha1.LabelService: cart.Name, mcs.LabelSourceCluster: "east"},
			&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
		Expect(err).NotTo(HaveOccurred())
		writes := set.Writes()
		prefer(east, "west")

		var lastHeeded *discoveryv1.EndpointSlice
		for e := range w.ResultChan() {
			slice := e.Object.(*discoveryv1.EndpointSlice)
			if slice.Labels[discoveryv1.LabelServiceName] == "" {
				break
			}
			lastHeeded = slice
		}
		Expect(watching.Err()).To(Succeed())
		Expect(lastHeeded.Ports).To(BeEmpty())
		Expect(writes()).NotTo(ContainElement(HavePrefix("west create endpointslices")))
	})
})
