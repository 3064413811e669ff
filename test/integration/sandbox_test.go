package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
)

var _ = Describe("The sandbox", func() {
	It("lets undeploy finish, and leaves only logs and the user's own files", early, func() {
		dir := GinkgoT().TempDir()
		Expect(os.WriteFile(filepath.Join(dir, "mine.crt"), nil, 0o600)).To(Succeed())
		up := exec.Command(set.Atollctl(), "sandbox", "up", "--dir", dir, "--members", "east", "--registry")
		up.Env = append(os.Environ(), "KUBEBUILDER_ASSETS="+set.Assets)
		running, err := gexec.Start(up, GinkgoWriter, GinkgoWriter)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(func() { running.Interrupt().Wait(time.Minute) })
		Eventually(running, 3*time.Minute).Should(gbytes.Say("sandbox ready"))

		run := func(program, cluster string, args ...string) string {
			GinkgoHelper()
			args = append(args, "--kubeconfig", filepath.Join(dir, cluster+".kubeconfig"))
			output, err := exec.Command(program, args...).CombinedOutput()
			Expect(err).NotTo(HaveOccurred(), "%s", output)
			return string(output)
		}
		kubectl := filepath.Join(set.Assets, "kubectl")
		run(kubectl, "east", "-n", "atoll-system", "create", "configmap", "stray")
		Expect(run(set.Atollctl(), "east", "undeploy", "member")).To(say("The member is uninstalled"))
		Expect(run(kubectl, "east", "get", "configmaps", "-A")).NotTo(say("stray"))
		Expect(filepath.Join(dir, "east-controller.pid")).NotTo(BeAnExistingFile())
		run(set.Atollctl(), "leader", "remove", "member", "east")
		Expect(run(set.Atollctl(), "leader", "undeploy", "leader")).To(say("The leader is uninstalled"))

		Eventually(running.Interrupt()).Should(gexec.Exit(0))
		Expect(filepath.Glob(filepath.Join(dir, "*"))).To(And(
			HaveEach(Or(HaveSuffix(".log"), HaveSuffix("mine.crt"))),
			ContainElements(HaveSuffix("east-controller.log"), HaveSuffix("mine.crt")),
		))
	})
})
