//go:build lab

package e2e

import (
	"os"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"atoll.dev/atoll/test/e2e/lab"
)

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

// follow runs the commands under a heading of docs/install.md. What they do for each member, they do for north too.
func follow(heading string) string {
	GinkgoHelper()
	return sh("IMAGE=" + lab.AtollImage + "\n" + commandsOf("install.md", heading))
}

// followUpgrade is follow for the commands of an upgrade, to another image.
func followUpgrade() {
	GinkgoHelper()
	script := commandsOf("upgrade.md", "Upgrade")
	if l.North != nil {
		script = strings.ReplaceAll(script, "leader,east,west", "leader,east,west,north")
	}
	Expect(sh("IMAGE=" + lab.NextAtollImage + "\n" + script)).To(ContainSubstring("Every part is upgraded"))
}

func commandsOf(file, heading string) (script string) {
	GinkgoHelper()
	page, err := os.ReadFile("../../docs/" + file)
	Expect(err).NotTo(HaveOccurred())
	_, section, _ := strings.Cut(string(page), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	blocks := shellBlock.FindAllStringSubmatch(section, -1)
	Expect(blocks).NotTo(BeEmpty(), heading)
	for _, block := range blocks {
		script += block[1]
	}
	if l.North != nil {
		script = strings.ReplaceAll(script, " in east west;", " in east west north;")
	}
	return script
}

func expectNothingLeft() {
	GinkgoHelper()
	const kinds = "namespaces,services,endpointslices,clusterroles,clusterrolebindings," +
		"validatingwebhookconfigurations,validatingadmissionpolicies"
	for _, c := range l.Clusters() {
		Eventually(try("kubectl --context " + c.Name + " get -A -o name " + kinds)).
			ShouldNot(Or(ContainSubstring("atoll"), ContainSubstring("cart-clusterset"), ContainSubstring("cart.east")))
		Expect(kubectl(c, "-n kube-system get configmap coredns -o yaml")).NotTo(ContainSubstring("clusterset"))
	}
	for _, c := range l.Members() {
		for _, n := range c.Nodes {
			Eventually(n.Run).WithArguments(ctx, leftovers).Should(BeEmpty())
		}
		Expect(kubectl(c, "get serviceimports -A -o name")).To(BeEmpty())
	}
	Expect(sh("kubectl --context east -n shop get serviceexports -o name")).To(ContainSubstring("cart"))
}

var _ = Describe("The installation manual", Ordered, Label("manual"), func() {
	inALab(lab.Options{Apart: true})

	It("leads to a request across clusters", func() {
		follow("Install")
		Expect(follow("A first request")).To(MatchRegexp(`(?m)^hello from cart-`))
		expectHealthy("leader", "east", "west")
	})

	It("upgrades and uninstalls", func() {
		followUpgrade()
		follow("Uninstall")
		expectNothingLeft()
	})

	It("declares a set with Helm, and uninstalls it leader first", func() {
		sh("for c in leader east west; do kubectl --context $c delete -k config/crd; done")
		follow("Helm")
		follow("The join Secret")
		Eventually(try("kubectl --context east -n shop get serviceimports -o name")).Should(ContainSubstring("cart"))
		expectHealthy("leader", "east")
		follow("Helm")
		expectHealthy("leader", "east")
		sh(`helm --kube-context leader -n atoll-leader uninstall atoll
			kubectl --context leader delete namespace atoll-leader --timeout 2m
			helm --kube-context east -n atoll-system uninstall atoll
			atollctl --context east undeploy member --timeout 2m`)
		expectNothingLeft()
	})

	It("declares a set with kustomize, and uninstalls it CRDs first", func() {
		follow("Kustomize")
		follow("The join Secret")
		Eventually(try("kubectl --context east -n shop get serviceimports -o name")).Should(ContainSubstring("cart"))
		expectHealthy("leader", "east")
		sh(`kubectl --context east delete namespace atoll-system --timeout 2m
			for c in east leader; do kubectl --context $c delete -k config/crd --timeout 2m; done
			atollctl --context east undeploy member --timeout 2m
			atollctl --context leader undeploy leader --timeout 2m`)
		expectNothingLeft()
	})

	It("leaves the MCS CRDs that Helm installed", func() {
		sh(`kubectl --context west delete -k config/mcs
			helm --kube-context west -n atoll-system install atoll config/chart --create-namespace \
				--set role=member,image=` + lab.AtollImage + `
			helm --kube-context west -n atoll-system upgrade atoll config/chart --reuse-values --wait
			helm --kube-context west -n atoll-system uninstall atoll
			kubectl --context west get serviceexports,serviceimports -A`)
	})
})

var _ = Describe("The installation manual, on clusters as they are found", Ordered,
	Label("proxy", "proxy-manual"), func() {
		inALab(lab.Options{AsFound: true})

		It("leads to a request across each pair of members", func() {
			follow("Install")
			Expect(follow("A first request")).To(MatchRegexp(`(?m)^hello from cart-`))
			stockEchoes()
			expectAsFound()
			expectHealthy("leader", "east", "west", "north")
		})

		It("upgrades and uninstalls", func() {
			followUpgrade()
			expectAllPairs()
			follow("Uninstall")
			expectNothingLeft()
		})
	})
