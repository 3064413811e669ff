package integration

import (
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/membership/join"
)

var _ = Describe("A member that is admitted again", func() {
	It("has the limits that it had, until the administrator lifts them", func() {
		limits := v1alpha1.MemberClusterSpec{
			Namespaces:      []string{"open"},
			AllowedPodCIDRs: []string{"10.0.0.0/8"},
			Quota:           v1alpha1.Quota{Exports: 500},
		}
		DeferCleanup(member("east").edit, func(m *v1alpha1.MemberCluster) { m.Spec = v1alpha1.MemberClusterSpec{} })
		member("east").edit(func(m *v1alpha1.MemberCluster) { m.Spec = limits })
		Eventually(clusterSet(east).read).Should(HaveField("Status.Quota", limits.Quota))
		private := newService()
		private.offer(east, 1)
		quiet()

		writes := set.Writes()
		member("east").remove()
		Expect(member("east").Create(ctx, &v1alpha1.MemberCluster{})).To(Succeed())
		Eventually(member("east").read).Should(HaveField("Spec", limits))
		Eventually(clusterSet(east).read).Should(HaveField("Status.MemberUID", member("east").get().UID))
		Expect(writes()).NotTo(ContainElement(And(HavePrefix("leader"), ContainSubstring(private.Name))))

		member("east").edit(func(m *v1alpha1.MemberCluster) { m.Spec = v1alpha1.MemberClusterSpec{} })
		Eventually(private.routed(west)).Should(HaveLen(1))
		Expect(member("east").get().Spec).To(BeZero())
	})

	It("has the exclusions that it had, and was told what it would lose", func() {
		joinNorth()
		clusterSet(north).edit(func(s *v1alpha1.ClusterSet) {
			s.Spec.ExcludedClusters, s.Spec.Network = []string{"east"}, "flat"
		})
		Expect(ctl(north, "leave", "--wait=false")).To(say("network=flat", "excludedClusters"))
		Expect(ctl(north, "join", "-f", invite("north"))).To(say("excludedClusters [east]"))
		// Otherwise the next spec that joins north would get them too.
		DeferCleanup(clusterSet(north).edit, func(s *v1alpha1.ClusterSet) { s.Spec.ExcludedClusters = nil })
		Expect(clusterSet(north).get().Spec.ExcludedClusters).To(ConsistOf("east"))
		Expect(own[corev1.ConfigMap](north, join.ExclusionsName).read()).To(BeNil())
	})
})

var _ = Describe("create membertoken", func() {
	It("names the flag to give when the kubeconfig checks no certificate", func() {
		kubeconfig, err := clientcmd.LoadFromFile(leader.Kubeconfig)
		Expect(err).NotTo(HaveOccurred())
		for _, c := range kubeconfig.Clusters {
			c.CertificateAuthority, c.CertificateAuthorityData, c.InsecureSkipTLSVerify = "", nil, true
		}
		dir := GinkgoT().TempDir()
		Expect(clientcmd.WriteToFile(*kubeconfig, filepath.Join(dir, "kubeconfig"))).To(Succeed())
		Expect(ctlFails(leader, "create", "membertoken", "south", "--kubeconfig", filepath.Join(dir, "kubeconfig"),
			"--output-file", filepath.Join(dir, "south"))).To(say("--server", "--certificate-authority"))
		Expect(member("south").read()).To(BeNil())
	})
})
