//go:build lab

package e2e

import (
	"fmt"
	"regexp"
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/test/e2e/lab"
)

var _ = DescribeTableSubtree("Three members", func(path string, o lab.Options) {
	Describe("that are joined", Ordered, ContinueOnFailure, func() {
		inALab(o)
		BeforeAll(func() {
			Expect(l.Install(ctx)).To(Succeed())
			stockEchoes()
			Expect(pathTo(l.North, l.East)()).To(Equal(path))
			Expect(pathTo(l.West, l.East)()).To(Equal(path))
		})
		Describe("move a Service", Label("move"), describeMove)
		Describe("restrict who may call", Label("access"), func() { describeAccess(path) })
	})
},
	Entry("on the Tunnel path", Label("by-tunnel"), "Tunnel", lab.Options{Apart: true, North: true}),
	Entry("on the Proxy path", Label("by-proxy"), "Proxy", lab.Options{AsFound: true}),
)

// refusalsOf is for Eventually: how often east has refused a member's calls to echo-east.
func refusalsOf(path string, caller *lab.Cluster) func() float64 {
	labels := fmt.Sprintf(`caller="%s",service="shop/echo-east"`, caller.Name)
	if path == "Proxy" {
		return proxyTotal(l.East, "atoll_access_refusals_total", labels)
	}
	series := regexp.MustCompile(`(?m)^atoll_access_refusals_total{` + labels + `} (\d+)$`)
	return func() (total float64) {
		for _, n := range l.East.Nodes {
			scraped := on(n, "curl -sSk -H 'Authorization: Bearer "+l.East.Token+"' https://"+n.IP()+":4874/metrics")
			if match := series.FindStringSubmatch(scraped); match != nil {
				count, _ := strconv.ParseFloat(match[1], 64)
				total += count
			}
		}
		return total
	}
}

func annotateExport(c *lab.Cluster, service, annotations string) {
	GinkgoHelper()
	kubectl(c, "-n shop annotate --overwrite serviceexport "+service+" "+annotations)
}

// admitAll lifts the rule of echo-east, and waits until every member calls it.
func admitAll() {
	GinkgoHelper()
	annotateExport(l.East, "echo-east", "atoll.dev/export-to- atoll.dev/export-to-selector-")
	expectAllPairs()
}

// importedObjects returns all that a member has for a Service, ready to be created again.
func importedObjects(c *lab.Cluster, service string) (all []client.Object) {
	GinkgoHelper()
	var (
		imports  mcs.ServiceImportList
		services corev1.ServiceList
		slices   discoveryv1.EndpointSliceList
	)
	for _, list := range []client.ObjectList{&imports, &services, &slices} {
		Expect(c.Client.List(ctx, list, client.MatchingLabels{v1alpha1.LabelService: service})).To(Succeed())
	}
	all = []client.Object{&imports.Items[0], &services.Items[0]}
	for i := range slices.Items {
		all = append(all, &slices.Items[i])
	}
	for _, obj := range all {
		obj.SetResourceVersion("")
		obj.SetUID("")
	}
	return all
}

func expectNoImport(c *lab.Cluster, service string) {
	GinkgoHelper()
	Eventually(try("kubectl --context " + c.Name + " -n shop get serviceimports,services,endpointslices -o name " +
		"-l atoll.dev/service=" + service)).Should(BeEmpty())
}

func stopController(c *lab.Cluster) {
	GinkgoHelper()
	kubectl(c, "-n atoll-system scale deployment atoll-member --replicas 0")
	DeferCleanup(func() {
		kubectl(c, "-n atoll-system scale deployment atoll-member --replicas 2")
		kubectl(c, "-n atoll-system rollout status deployment atoll-member")
	})
	Eventually(try("kubectl --context " + c.Name + " -n atoll-system get pods -o name")).ShouldNot(say("atoll-member"))
}

func describeAccess(path string) {
	var fromWest traffic
	BeforeAll(func() {
		fromWest = traffic{}
		fromWest.add(l.West, l.East)
		fromWest.settle()
	})

	It("north is refused by east, even when its slices are written by hand", func() {
		DeferCleanup(admitAll)
		byHand, address := importedObjects(l.North, "echo-east"), addressOf(l.North, "echo-east", "80")
		fromWest.expectNoFailureDuring("east narrows its export to west", func() {
			Expect(sh("atollctl --context east -n shop export service echo-east --to west")).
				To(say("only west may call"))
			expectNoImport(l.North, "echo-east")
		})
		Expect(sh("atollctl --context leader -n shop get access echo-east")).To(MatchRegexp(`east +west +north `))
		Expect(complaint("-n shop trace service echo-east --contexts east,north")()).
			To(say("The first broken hop is access in north", "atoll.dev/export-to=west"))

		stopController(l.North)
		for _, obj := range byHand {
			Expect(l.North.Client.Create(ctx, obj)).To(Succeed())
		}
		before := refusalsOf(path, l.North)()
		Eventually(func(g Gomega) {
			Expect(fetch(l.North, address)()).Error().To(HaveOccurred())
			g.Expect(refusalsOf(path, l.North)()).To(BeNumerically(">", before))
		}).Should(Succeed())
		Expect(refusalsOf(path, l.West)()).To(BeZero())
		Expect(sh("kubectl --context east -n atoll-system get pods -o name | " +
			"xargs -n 1 kubectl --context east -n atoll-system logs")).To(say("Refused a caller", "shop/echo-east"))

		By("letting the same slices through once north is admitted")
		annotateExport(l.East, "echo-east", "atoll.dev/export-to=west,north")
		Eventually(fetch(l.North, address)).Should(HavePrefix("east "))
	})

	It("narrowing stops north's open connections at once, with the leader and east's controller down", func() {
		DeferCleanup(admitAll)
		address := addressOf(l.North, "echo-east", "80")
		Expect(l.Leader.Nodes[0].PowerOff()).To(Succeed())
		DeferCleanup(func() {
			Expect(l.Leader.Nodes[0].PowerOn()).To(Succeed())
			Expect(l.Leader.AwaitReady(ctx)).To(Succeed())
		})
		stopController(l.East)
		ofNorth := startLoad(l.North, "chat "+addressOf(l.North, "echo-east", "7")+" -for 2m").established()
		ofWest := startLoad(l.West, "chat "+addressOf(l.West, "echo-east", "7")+" -for 15s").established()
		newCalls := startCaller(l.North.Nodes[0].Name, address)
		DeferCleanup(newCalls.stop)

		fromWest.expectNoFailureDuring("east narrows its export with no leader", func() {
			annotateExport(l.East, "echo-east", "atoll.dev/export-to=west")
			narrowed := time.Now()
			Eventually(ofNorth.Exited).Should(BeClosed())
			Expect(ofNorth.ExitCode()).To(Equal(1))
			Expect(sources(newCalls.between(narrowed.Add(time.Second), narrowed.Add(3*time.Second)))).
				To(ConsistOf("failed"))
		})
		ofWest.end()
	})

	It("nobody gains access and west loses no request, when the list is mistyped and the leader is rebuilt", func() {
		kubectl(l.Leader, "-n atoll-leader label member west env=prod")
		kubectl(l.Leader, "-n atoll-leader label member north env=dev")
		Eventually(try("kubectl --context west -n atoll-system get clusterset prod -o jsonpath={.status.peers}")).
			Should(say("dev"))
		// This selector would admit north if its label were forgotten.
		annotateExport(l.West, "echo-west", "'atoll.dev/export-to-selector=env!=dev'")
		sh("atollctl --context east -n shop export service echo-east --to west")
		expectNoImport(l.North, "echo-east")
		expectNoImport(l.North, "echo-west")
		fromWest.add(l.East, l.West)
		fromWest.settle()
		directly := []string{toolsIP(l.East) + ":7", toolsIP(l.West) + ":7"}

		fromWest.expectNoFailureDuring("the list is mistyped, and the leader rebuilt", func() {
			mistype := "kubectl --context east -n shop annotate --overwrite serviceexport echo-east " +
				"atoll.dev/export-to="
			Expect(try(mistype + "wset")()).Error().To(MatchError(say("wset, which is no member")))
			Expect(try(mistype + "'west;north'")()).Error().To(MatchError(say("commas")))
			kubectl(l.East, "delete validatingadmissionpolicybinding annotations.atoll-system.atoll.dev "+
				"callers.atoll-system.atoll.dev")
			Eventually(try(mistype + "'west;north'")).Should(say("annotated"))
			Eventually(complaint("--context east status")).Should(say(`"west" still holds`))

			By("restarting all that enforces the list")
			kubectl(l.East, "-n atoll-system rollout restart deployments,daemonsets")
			sh("kubectl --context east -n atoll-system get deployments,daemonsets -o name | " +
				"xargs -n 1 kubectl --context east -n atoll-system rollout status --timeout 3m")

			Expect(l.RebuildLeader(ctx)).To(Succeed())
			Eventually(try("atollctl --context leader -n shop get access")).Should(And(
				MatchRegexp(`echo-east +east +west +north `), MatchRegexp(`echo-west +west +east +north `)))
		})
		expectNoImport(l.North, "echo-east")
		expectNoImport(l.North, "echo-west")
		if path == "Tunnel" { // With the same Pod CIDR, those addresses are north's own.
			Expect(connecting(l.North, directly...)).To(BeEmpty())
		}
	})
}
