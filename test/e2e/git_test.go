//go:build lab

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"atoll.dev/atoll/test/e2e/lab"
)

// trustWest gives the leader's API server the file that docs/gitops.md shows, with west's issuer and CA.
func trustWest() {
	GinkgoHelper()
	page, err := os.ReadFile("../../docs/gitops.md")
	Expect(err).NotTo(HaveOccurred())
	shown := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindSubmatch(page)[1]
	trust := strings.NewReplacer(
		"https://west.example.com:6443", "https://"+l.West.Server(),
		`"-----BEGIN CERTIFICATE-----..."`, strconv.Quote(l.West.Certificate),
	).Replace(string(shown))
	node := l.Leader.Nodes[0]
	Expect(os.WriteFile(filepath.Join(node.Dir(), "lib", "authentication.yaml"), []byte(trust), 0o600)).To(Succeed())
	on(node, "kill -KILL $(cat /run/kube-apiserver.pid)")
	Eventually(node.Run).WithArguments(ctx, "pgrep -af '^kube-apiserver'").Should(ContainSubstring("authentication"))
	Eventually(try("kubectl --context leader get --raw /readyz")).Should(Equal("ok"))
}

var _ = Describe("A set that is declared with Helm alone", Ordered, Label("git"), func() {
	inALab(lab.Options{Apart: true})
	callBothWays := func() traffic { return startTraffic(l.West, l.East) }

	It("has one member with a Secret and one with a projected token, and carries traffic", func() {
		for _, c := range l.Members() {
			kubectl(c, "label node -l '!node-role.kubernetes.io/control-plane' atoll.dev/gateway=true")
		}
		follow("Helm")
		follow("The join Secret")
		trustWest()
		sh("IMAGE=" + lab.AtollImage + "\n" + commandsOf("gitops.md", "With a projected token"))
		for _, c := range l.Members() {
			apply(c, "echo.yaml")
		}
		callBothWays()
		Expect(kubectl(l.West, "-n atoll-system get secrets -o name")).NotTo(ContainSubstring("join"))
		expectHealthy("leader", "east", "west")
	})

	DescribeTable("loses no call to an upgrade and a rollback", func(helm string) {
		release := helm + " --kube-context west -n atoll-system "
		callBothWays().expectNoFailureDuring("the release was upgraded and rolled back", func() {
			sh(release + "upgrade atoll config/chart --reuse-values --wait --set resources.limits.memory=1Gi")
			sh(release + "rollback atoll --wait")
		})
		Expect(kubectl(l.West, "-n atoll-system get deployment atoll-member -o yaml")).NotTo(ContainSubstring("1Gi"))
		Expect(sh("atollctl --context west check || true")).To(MatchRegexp(`webhook +west +fine`))
		expectHealthy("west")
	}, Entry("by Helm 4", "helm"), Entry("by Helm 3", "helm3"))

	It("lets the member with a projected token leave when its release is uninstalled", func() {
		sh("helm --kube-context west -n atoll-system uninstall atoll")
		Eventually(try("kubectl --context leader -n atoll-leader get membercluster west -o jsonpath={.status.state}")).
			Should(Equal("Left"))
	})
})
