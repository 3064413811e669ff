//go:build lab

package e2e

import (
	"encoding/json"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"atoll.dev/atoll/test/e2e/lab"
)

const ownName = "cart.shop.svc.cluster.local"

// runCart runs the ordinary Service cart in a member, and exports nothing.
func runCart(c *lab.Cluster) {
	GinkgoHelper()
	apply(c, "cart.yaml")
	kubectl(c, "-n shop rollout status deployment cart")
}

// split returns the percentage of some new connections from a member that each cluster answers. None may fail.
func split(from *lab.Cluster, host string, connections int) map[string]float64 {
	GinkgoHelper()
	counting := startLoad(from, fmt.Sprintf("count http://%s -connections %d -workers 4", host, connections))
	counting.end()
	var counts map[string]float64
	Expect(json.Unmarshal(counting.Out.Contents(), &counts)).To(Succeed())
	for name := range counts {
		counts[name] *= 100 / float64(connections)
	}
	AddReportEntry(fmt.Sprintf("percent of %d connections from %s", connections, from.Name), counts)
	return counts
}

func moveCart(flags string) {
	GinkgoHelper()
	sh("atollctl -n shop move service cart " + flags)
}

func describeMove() {
	var clients traffic
	both := func() []*lab.Cluster { return []*lab.Cluster{l.East, l.West} }
	BeforeAll(func() {
		clients = traffic{}
		for _, c := range both() {
			runCart(c)
			client := runCaller(c.Nodes[0].Name, ownName)
			DeferCleanup(client.stop)
			clients[c.Name] = client
		}
		clients.settle()
	})

	It("cart moves by 10%, 50% and 100%, east's Deployment is deleted, and no request fails", func() {
		Expect(complaint("-n shop move service cart --from east --to west")()).To(say("--convert", "GitOps"))
		clients.expectNoFailureDuring("cart moves from east to west", func() {
			for _, percent := range []float64{10, 50, 100} {
				moveCart(fmt.Sprintf("--from east --to west --convert --percent %v", percent))
				for _, c := range both() {
					Expect(split(c, ownName, 1000)["west"]).To(BeNumerically("~", percent, min(7, 100-percent)))
				}
			}
			kubectl(l.East, "-n shop delete deployment cart --cascade=foreground")
		})
		for _, c := range both() {
			Expect(kubectl(c, "-n shop get pod "+clients[c.Name].pod+
				" -o jsonpath={.status.containerStatuses[0].restartCount}")).To(Equal("0"))
		}
		sh("atollctl -n shop trace service cart --contexts east,west")
		Expect(complaint("-n shop move service cart --from west --to east")()).To(say("east has no ready endpoint"))
	})

	It("cart moves back, and no request fails", func() {
		clients.expectNoFailureDuring("cart moves back to east", func() {
			sh(`sed s/CLUSTER/east/ test/e2e/testdata/cart.yaml | kubectl --context east apply -f - \
				--selector part=workload`)
			kubectl(l.East, "-n shop rollout status deployment cart")
			Eventually(try("atollctl -n shop move service cart --from west --to east")).Should(say("east gets 100%"))
			Expect(split(l.West, ownName, 200)).To(HaveKeyWithValue("east", 100.0))
		})
	})

	It("weights of 90 and 10 split 2,000 connections, and a cluster with no ready endpoint gets none", func() {
		const host = "cart.shop.svc.clusterset.local"
		moveCart("--from east --to west --percent 10")
		for _, c := range both() {
			Expect(split(c, host, 2000)).To(And(
				HaveKeyWithValue("east", BeNumerically("~", 90, 3)),
				HaveKeyWithValue("west", BeNumerically("~", 10, 3)),
			))
		}
		clients.expectNoFailureDuring("east is scaled to nothing", func() {
			kubectl(l.East, "-n shop scale deployment cart --replicas 0")
			DeferCleanup(kubectl, l.East, "-n shop scale deployment cart --replicas 2")
			Eventually(try("kubectl --context east -n shop get pods -l app=cart -o name")).Should(BeEmpty())
			for _, c := range both() {
				Expect(split(c, host, 2000)).To(HaveKeyWithValue("west", 100.0))
			}
		})
	})

	It("two clusters that each send their own clients to the other send nothing in a circle", func() {
		kubectl(l.East, "-n shop rollout status deployment cart")
		clients.expectNoFailureDuring("each cluster prefers the other", func() {
			for c, other := range map[*lab.Cluster]string{l.East: "west", l.West: "east"} {
				kubectl(c, "-n shop annotate serviceimport cart atoll.dev/prefer="+other+",local")
				Eventually(answerers(c, ownName)).Should(ConsistOf(other))
			}
			Consistently(answerers(l.East, ownName), 2*time.Second).Should(ConsistOf("west"))
			Expect(answerers(l.West, ownName)()).To(ConsistOf("east"))
		})
	})

	It("a cluster without the Service gets its name from the ServiceImport", func() {
		annotateExport(l.East, "cart", "atoll.dev/export-to-")
		importedIPs(l.North, "cart")
		kubectl(l.North, "-n shop annotate serviceimport cart atoll.dev/global=true")
		Eventually(fetch(l.North, ownName)).Should(HavePrefix("east "))
	})

	It("a Service gets its selector back, and no request fails", func() {
		clients.expectNoFailureDuring("west's cart becomes an ordinary Service again", func() {
			kubectl(l.West, `-n shop patch service cart -p '{"spec": {"selector": {"app": "cart"}}}'`)
			Eventually(answerers(l.West, ownName)).Should(ContainElement("west"))
			kubectl(l.West, "-n shop annotate service cart atoll.dev/pod-selector- atoll.dev/global-")
			Eventually(answerers(l.West, ownName)).Should(ConsistOf("west"))
		})
	})
}
