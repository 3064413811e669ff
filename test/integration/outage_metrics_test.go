package integration

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"atoll.dev/atoll/apis/v1alpha1"
)

var _ = Describe("Metrics of traffic", func() {
	absent := func(read func() (float64, error)) func() error {
		return func() error {
			_, err := read()
			return err
		}
	}
	noSeries := MatchError(ContainSubstring("has no atoll_"))

	DescribeTable("name an import only while no ready endpoint gets its traffic", func(change func(*corev1.Service)) {
		cart := newService()
		cart.offer(east, 1, change)
		Eventually(cart.copies(west)).ShouldNot(BeEmpty())
		unserved := metric(west, fmt.Sprintf(`import_unserved{service="%s/%s"}`, cart.Namespace, cart.Name))
		Eventually(absent(unserved)).Should(noSeries)

		cart.slice(east, "a").edit(func(s *discoveryv1.EndpointSlice) { s.Endpoints[0].Conditions.Ready = new(false) })
		Eventually(unserved).Should(Equal(1.0))
		cart.scale(east, 1, 1)
		Eventually(absent(unserved)).Should(noSeries)

		Expect(metric(west, `excluded{member="east"}`)()).To(BeZero())
		DeferCleanup(func() {
			clusterSet(west).edit(func(s *v1alpha1.ClusterSet) { s.Spec.ExcludedClusters = nil })
			Eventually(metric(west, `excluded{member="east"}`)).Should(BeZero())
		})
		clusterSet(west).edit(func(s *v1alpha1.ClusterSet) { s.Spec.ExcludedClusters = []string{"east"} })
		Eventually(unserved).Should(Equal(1.0))
		Expect(metric(west, `excluded{member="east"}`)()).To(Equal(1.0))
	},
		Entry("with a ClusterSet IP", func(*corev1.Service) {}),
		Entry("headless", headless),
	)

	It("name a member that is drained", func() {
		drained := metric(leader, `member_drained{member="east"}`)
		Expect(drained()).To(BeZero())
		DeferCleanup(func() {
			member("east").edit(func(m *v1alpha1.MemberCluster) { m.Spec.Drained = false })
			Eventually(drained).Should(BeZero())
		})
		member("east").edit(func(m *v1alpha1.MemberCluster) { m.Spec.Drained = true })
		Eventually(drained).Should(Equal(1.0))
	})
})
