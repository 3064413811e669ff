//go:build lab

package e2e

import (
	"fmt"
	"net"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"atoll.dev/atoll/test/e2e/lab"
)

// exportPods exports port 80 of the Pods with a label, under the label's value, for the rest of the spec.
func exportPods(c *lab.Cluster, app, spec string) {
	GinkgoHelper()
	kubectl(c, fmt.Sprintf(`-n shop create -f - <<END
		{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "%[1]s"},
		"spec": {%[2]s "selector": {"app": "%[1]s"}, "ports": [{"port": 80, "targetPort": 8080}]}}
END`, app, spec))
	DeferCleanup(kubectl, c, "-n shop delete service,serviceexport "+app)
	sh("atollctl --context " + c.Name + " -n shop export service " + app)
}

func describeProxiedServices() {
	It("across each pair, and the server sees its own member's proxy", func() {
		for _, to := range l.Members() {
			for _, from := range l.Members() {
				if from != to {
					answer, err := fetch(from, addressOf(from, "echo-"+to.Name, "80"))()
					Expect(err).NotTo(HaveOccurred())
					Expect(strings.Fields(answer)).To(HaveExactElements(to.Name, BeElementOf(proxyIPs(to))))
				}
			}
		}
	})

	It("over IPv4 and IPv6, with half-close and with UDP", func() {
		Expect(importedIPs(l.West, "echo-east")).To(HaveLen(2))
		for _, pair := range [][2]*lab.Cluster{{l.West, l.East}, {l.East, l.North}, {l.North, l.West}} {
			from, to := pair[0], pair[1]
			for _, ip := range importedIPs(from, "echo-"+to.Name) {
				By(fmt.Sprintf("calling %s from %s at %s", to.Name, from.Name, ip))
				Expect(in(from, "head -c 3000000 /dev/zero | nc -N -w 5 "+ip+" 9")()).To(Equal("3000000\n"))
				for _, size := range []int{1, 1400, 8000} {
					Expect(in(from, fmt.Sprintf("head -c %d /dev/zero | socat -t 0.5 - UDP:%s | wc -c",
						size, net.JoinHostPort(ip, "8080")))()).To(Equal(fmt.Sprintln(size)))
				}
			}
		}
	})

	It("that have only IPv6, from a member that has only IPv4", func() {
		serve(l.East.Nodes[0], "six", "six", "")
		exportPods(l.East, "six", `"ipFamilies": ["IPv6"],`)
		Eventually(fetch(l.North, "six.shop.svc.clusterset.local")).Should(HavePrefix("six fd00:244:"))
	})

	It("that are headless, by the name of each Pod", func() {
		exporters := []*lab.Cluster{l.East, l.North}
		for _, c := range exporters {
			apply(c, "queue.yaml")
			DeferCleanup(kubectl, c, "delete -f test/e2e/testdata/queue.yaml")
		}
		pods := []string{"queue-0.east", "queue-1.east", "queue-0.north", "queue-1.north"}
		for _, from := range []*lab.Cluster{l.West, l.North} {
			for _, pod := range pods {
				Eventually(answerers(from, pod+".queue.shop.svc.clusterset.local:8080")).Should(ConsistOf(pod))
			}
			Eventually(in(from, "dig +short queue.shop.svc.clusterset.local")).
				Should(WithTransform(strings.Fields, HaveLen(len(pods))))
		}
	})

	It("as preference, drain and exclusion say, and no call fails", func() {
		cart := addressOf(l.West, "cart", "80")
		Eventually(answerers(l.West, cart)).Should(ConsistOf("east", "west", "north"))
		calls := traffic{"west to cart": startCaller("west-1", cart)}
		DeferCleanup(calls["west to cart"].stop)
		const annotate = "kubectl --context west -n shop annotate --overwrite serviceimport cart atoll.dev/prefer"
		calls.expectNoFailureDuring("routing changes", func() {
			for _, step := range []struct {
				command string
				answers []string
			}{
				{annotate + "=north,east,local", []string{"north"}},
				{"atollctl --context leader drain north", []string{"east"}},
				{"atollctl --context west exclude east", []string{"west"}},
				{"atollctl --context west include east", []string{"east"}},
				{annotate + "-", []string{"east", "west"}},
				{"atollctl --context leader undrain north", []string{"east", "west", "north"}},
			} {
				sh(step.command)
				Eventually(answerers(l.West, cart)).Should(ConsistOf(step.answers), step.command)
			}
		})
	})

	It("as a preference says, when they differ in IP families", func() {
		for _, c := range []*lab.Cluster{l.East, l.North} {
			serve(c.Nodes[0], "of-"+c.Name, "mixed", "")
			exportPods(c, "mixed", `"ipFamilyPolicy": "PreferDualStack",`)
		}
		mixed := addressOf(l.West, "mixed", "80")
		Eventually(answerers(l.West, mixed)).Should(ConsistOf("of-east", "of-north"))
		kubectl(l.West, "-n shop annotate serviceimport mixed atoll.dev/prefer=north,east")
		Eventually(answerers(l.West, mixed), 20*time.Second).Should(ConsistOf("of-north"))
	})

	It("with session affinity, among the Pods of two peers", func() {
		for _, c := range []*lab.Cluster{l.East, l.North} {
			serve(c.Nodes[0], "first-of-"+c.Name, "sticky", "")
			serve(c.Nodes[0], "second-of-"+c.Name, "sticky", "")
			exportPods(c, "sticky", "")
		}
		sticky := addressOf(l.West, "sticky", "80")
		Eventually(answerers(l.West, sticky)).Should(HaveLen(4))
		for _, c := range []*lab.Cluster{l.East, l.North} {
			kubectl(c, `-n shop patch service sticky -p '{"spec": {"sessionAffinity": "ClientIP"}}'`)
		}
		Eventually(answerers(l.West, sticky)).Should(HaveLen(1))
		chosen, err := answerers(l.West, sticky)()
		Expect(chosen, err).To(HaveLen(1))
		By("replacing the proxies that kube-proxy has bound the client to")
		rollProxies(l.West)
		Expect(answerers(l.West, sticky)()).To(Equal(chosen))
	})

	It("whose Pod is on the host's network", func() {
		serve(l.North.Nodes[0], "on-host", "on-host", `"hostNetwork": true,`)
		exportPods(l.North, "on-host", "")
		Eventually(fetch(l.West, "on-host.shop.svc.clusterset.local")).Should(HavePrefix("on-host "))
	})

	It("whose endpoint is leased, for as long as its host runs", func() {
		registerAHost()
		sh("atollctl --context east undeploy registry; kubectl --context east -n shop delete service,serviceexport vm")
	})
}
