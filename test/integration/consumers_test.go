package integration

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/harness"
)

// forGateways is for Eventually: the addresses that Envoy Gateway would take for the ServiceImport.
// It selects slices by the import's name, and uses the ready endpoints of those that have the port.
func (s service) forGateways(c *sandbox.Cluster) func() ([]string, error) {
	return func() (addresses []string, _ error) {
		all, err := harness.Slices(ctx, c, s.Namespace, mcs.LabelServiceName, s.Name)
		hasNoPorts := func(s discoveryv1.EndpointSlice) bool { return len(s.Ports) == 0 }
		for _, slice := range slices.DeleteFunc(all, hasNoPorts) {
			for _, e := range slice.Endpoints {
				if ptr.Deref(e.Conditions.Ready, true) {
					addresses = append(addresses, e.Addresses...)
				}
			}
		}
		return addresses, err
	}
}

var _ = Describe("A gateway that selects slices by the ServiceImport's name", func() {
	It("follows a preference, a drain and weights", func() {
		runProxies(west)
		cart := newService()
		cart.serve(east, 1)
		cart.serve(west, 1)
		annotate := func(key, value string) {
			cart.imported(west).edit(func(i *mcs.ServiceImport) {
				delete(i.Annotations, v1alpha1.AnnotationPrefer)
				i.Annotations[key] = value
			})
		}
		annotate(v1alpha1.AnnotationPrefer, "east,west")
		Eventually(cart.forGateways(west)).Should(ConsistOf(east.PodIP(1)))

		ctl(leader, "drain", "east", noWait)
		undrain := func() { ctl(leader, "undrain", "east", noWait) }
		DeferCleanup(undrain)
		Eventually(cart.forGateways(west)).Should(ConsistOf(west.PodIP(1)))
		undrain()

		annotate(v1alpha1.AnnotationWeights, "east=9,west=1")
		Eventually(cart.forGateways(west)).Should(ConsistOf(proxyIPs(west)))
	})
})

var _ = Describe("PreferSameNode", func() {
	It("gives every endpoint the hint that kube-proxy wants, and only this cluster's name their Node", func() {
		needsKubernetes(east, 34)
		cart := newService()
		cart.serve(east, 1, func(s *corev1.Service) { s.Spec.TrafficDistribution = new("PreferSameNode") })
		cart.serve(west, 1)
		cart.slice(east, "a").edit(func(slice *discoveryv1.EndpointSlice) {
			slice.Endpoints[0].NodeName = new(east.Node(1).Name)
		})
		hinting := func(node OmegaMatcher) OmegaMatcher {
			return HaveField("Endpoints", ConsistOf(HaveField("Hints.ForNodes", ConsistOf(HaveField("Name", node)))))
		}
		Eventually(cart.copies(east)).Should(ConsistOf(
			comeFrom(east, hinting(Equal(east.Node(1).Name))),
			comeFrom(west, hinting(HaveSuffix(".atoll.dev"))),
		))
	})
})
