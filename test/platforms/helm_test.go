package platforms

import (
	"fmt"
	"os"
	"os/exec"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/harness"
)

// run runs helm or kubectl against a cluster, from the top of the checkout.
func run(c *sandbox.Cluster, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "bin/"+program, append([]string{"--kubeconfig", c.Kubeconfig}, args...)...)
	cmd.Dir = "../.."
	printed, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, printed)
	}
	return string(printed), nil
}

// leaveOldCRDs replaces the MCS CRDs by ones that serve only v1alpha1, as an older tool leaves them.
func leaveOldCRDs(c *sandbox.Cluster) {
	GinkgoHelper()
	for _, obj := range must(manifests.Everything(manifests.Member, home)) {
		crd, ok := obj.(*extv1.CustomResourceDefinition)
		if !ok || crd.Spec.Group != mcs.GroupName {
			continue
		}
		crd.Labels = nil
		crd.Spec.Versions = slices.DeleteFunc(crd.Spec.Versions,
			func(v extv1.CustomResourceDefinitionVersion) bool { return v.Name != "v1alpha1" })
		crd.Spec.Versions[0].Storage = true
		Expect(c.Client.Delete(ctx, crd)).To(Succeed())
		Eventually(func() error { return c.Client.Create(ctx, crd.DeepCopyObject().(client.Object)) }).Should(Succeed())
	}
}

var _ = Describe("With MCS CRDs that lack v1beta1", func() {
	It("Helm stops and says what to run, and a controller waits for that without a crash", func() {
		controller := north.Controllers[0]
		controller.Kill()
		leaveOldCRDs(north)
		const remedy = "kubectl apply --server-side --force-conflicts -k config/mcs"
		Expect(run(north, "helm", "template", "atoll", "config/chart", "--dry-run=server",
			"--set", "role=member,image=atoll")).Error().To(MatchError(ContainSubstring(remedy)))

		controller.Launch()
		Eventually(os.ReadFile).WithArguments(controller.Log()).Should(ContainSubstring(remedy))
		metrics := func() error {
			_, err := harness.Metric(ctx, controller, "go_goroutines")
			return err
		}
		Eventually(metrics).Should(Succeed(), "it serves its probes and its metrics meanwhile")

		must(run(north, "kubectl", "apply", "--server-side", "--force-conflicts", "-k", "config/mcs"))
		const elected = `leader_election_master_status{name="member.atoll.dev"}`
		Eventually(harness.Metric).WithArguments(ctx, controller, elected).Should(Equal(1.0))
		Expect(controller.Start(ctx)).To(Succeed())
	})
})
