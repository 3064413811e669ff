package integration

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	discoveryv1 "k8s.io/api/discovery/v1"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/diagnose"
	"atoll.dev/atoll/internal/sandbox"
)

var _ = Describe("Traffic", func() {
	var cart service
	goesTo := func(importer *sandbox.Cluster, clusters ...*sandbox.Cluster) {
		GinkgoHelper()
		var addresses []string
		for _, c := range clusters {
			addresses = append(addresses, c.PodIP(1))
		}
		Eventually(cart.routed(importer)).Should(ConsistOf(addresses))
	}
	prefer := func(c *sandbox.Cluster, list string) {
		cart.export(c).edit(func(e *mcs.ServiceExport) {
			e.Annotations = map[string]string{v1alpha1.AnnotationPrefer: list}
		})
	}
	override := func(c *sandbox.Cluster, list string) {
		cart.imported(c).edit(func(i *mcs.ServiceImport) { i.Annotations[v1alpha1.AnnotationPrefer] = list })
	}
	BeforeEach(func() {
		cart = newService()
		cart.serve(east, 1)
		cart.serve(west, 1)
	})

	It("follows a preference, and never finds the ClusterSet IP empty as it moves", func() {
		history := cart.history(west)
		prefer(west, "east")
		prefer(east, " Local, * ")
		normalized := HaveKeyWithValue(v1alpha1.AnnotationExportedPrefer, "local,*")
		Eventually(cart.imported(west).read).Should(HaveField("Annotations", normalized))
		for range 5 {
			goesTo(west, west)
			goesTo(east, east)
			cart.scale(west, 1, 0)
			goesTo(west, east)
			cart.scale(west, 1, 1)
			override(west, "east,local")
			goesTo(west, east)
			override(west, "local,east")
		}
		Expect(cart.copies(west)()).To(HaveEach(HaveField("Labels", HaveKey(mcs.LabelServiceName))))
		Expect(history()).To(HaveEach(Not(BeEmpty())))
	})

	It("is not taken from a slice for one that cannot be written", func() {
		override(west, "local,*")
		goesTo(west, west)
		var stuck discoveryv1.EndpointSlice
		Expect(cart.copies(west)()).To(ContainElement(comeFrom(east), &stuck))
		release := in[discoveryv1.EndpointSlice](west, stuck.Namespace, stuck.Name).stick()
		override(west, "east,local")
		Eventually(cart.imported(west).read).Should(haveReason("Ready", v1alpha1.ReasonTerminating))
		quiet()
		Expect(cart.routed(west)()).To(ConsistOf(west.PodIP(1)))
		release()
		goesTo(west, east)
	})

	It("never spills past a list without a star", func() {
		override(west, "east")
		cart.scale(east, 1, 0)
		goesTo(west)
		goesTo(east, west)
	})

	It("ignores a mistyped list, which a condition names", func() {
		prefer(east, "local;west")
		Eventually(cart.export(east).read).Should(And(
			haveTrue("Ready"),
			haveReason(v1alpha1.ConditionPreferenceValid, v1alpha1.ReasonInvalidPreference, "local;west"),
		))
		goesTo(west, east, west)
		prefer(east, "east")
		override(west, "wset")
		unknownMember := haveReason(
			v1alpha1.ConditionPreferenceValid, v1alpha1.ReasonInvalidPreference, `no member "wset"`)
		Eventually(cart.imported(west).read).Should(unknownMember)
		goesTo(west, east)
		invalid := haveReason(v1alpha1.ConditionPreferenceValid, v1alpha1.ReasonInvalidPreference)
		Eventually(cart.export(east).read).ShouldNot(invalid)

		By("keeping the rest of a list")
		override(west, "local,wset")
		goesTo(west, west)
		Expect(ctl(west, "get", "services", "-n", cart.Namespace)).To(MatchRegexp(cart.Name + ` .* local\(`))
	})

	It("leaves a drained member, except as a last resort, and its names stay", func() {
		history := cart.history(west)
		Expect(ctl(leader, "drain", "east", "--dry-run")).To(say("drained: true"))
		Expect(ctlFails(leader, "drain", "south")).To(say("no member"))
		ctl(leader, "drain", "east")
		DeferCleanup(func() { ctl(leader, "undrain", "east") })
		goesTo(west, west)
		goesTo(east, west)
		Expect(cart.copies(west)()).To(HaveEach(HaveField("Labels", HaveKey(mcs.LabelServiceName))))
		Expect(ctl(west, "get", "services", "-n", cart.Namespace, cart.Name)).To(
			say("east=1/1(DNSOnly)", "east=Drained"))
		Eventually(cart.trace("west")).Should(
			ContainElement(finding("routing", "west", diagnose.Fine, "none to east (1 Drained)")))
		cart.scale(west, 1, 0)
		goesTo(west, east)
		Expect(ctl(west, "get", "services", "-n", cart.Namespace, cart.Name)).To(say("east=Drained(LastResort)"))
		cart.scale(west, 1, 1)
		ctl(leader, "undrain", "east")
		goesTo(west, east, west)
		Expect(history()).To(HaveEach(Not(BeEmpty())))
	})

	It("never reaches an excluded cluster, and that needs no leader", func() {
		mend := cut(west)
		ctl(west, "exclude", "east")
		DeferCleanup(func() { ctl(west, "include", "east") })
		Expect(cart.routed(west)()).To(ConsistOf(west.PodIP(1)))
		mend()
		cart.scale(west, 1, 0)
		cart.scale(east, 1, 3)
		Eventually(cart.copies(west)).Should(ContainElement(comeFrom(
			east,
			HaveField("Endpoints", HaveLen(3)),
			HaveField("Labels", Not(HaveKey(mcs.LabelServiceName))),
		)))
		goesTo(west)
		ctl(west, "include", "east")
		Expect(cart.routed(west)()).To(HaveLen(3))
	})
})
