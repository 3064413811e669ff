//go:build lab

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"atoll.dev/atoll/test/e2e/lab"
)

func publicKeys(c *lab.Cluster) []string {
	GinkgoHelper()
	return strings.Fields(kubectl(c, "-n atoll-system get clusterset prod -o jsonpath={.status.proxy.publicKeys[*]}"))
}

// setSourceAffinity makes a member's load balancer, and kube-proxy behind it, lead a peer to one replica.
func setSourceAffinity(c *lab.Cluster, affinity, balance string) {
	GinkgoHelper()
	kubectl(c, `-n atoll-system patch service atoll-proxy -p '{"spec": {"sessionAffinity": "`+affinity+`"}}'`)
	Eventually(os.ReadFile).WithArguments(filepath.Join(c.Balancer.Dir(), "haproxy.cfg")).
		Should(ContainSubstring("balance " + balance))
}

// onlyThroughCONNECT lets the Pods of a node reach the load balancers only through an HTTP proxy on that node,
// until the spec ends. It returns the URL of that.
func onlyThroughCONNECT(n *lab.Node) string {
	GinkgoHelper()
	on(n, fmt.Sprintf(`
		printf '%%s\n' 'Listen %s' 'Port 3128' 'ConnectPort 4873' 'Timeout 600' 'LogLevel Connect' \
			'LogFile "/var/log/tinyproxy.log"' >/run/tinyproxy.conf
		setsid tinyproxy -d -c /run/tinyproxy.conf >/dev/null 2>&1 &
		echo $! >/run/tinyproxy.pid
		nft 'add table ip cut { chain cut { type filter hook forward priority 0; ip daddr {%s, %s} drop; }; }'`,
		n.IP(), l.East.PublicIP(), l.West.PublicIP()))
	DeferCleanup(on, n, "nft delete table ip cut; kill $(cat /run/tinyproxy.pid)")
	return "http://" + n.IP() + ":3128"
}

func describeProxyLinks() {
	var calls traffic
	BeforeAll(func() { calls = startTraffic(l.East, l.West, l.North) })
	BeforeEach(func() { calls.settle() })

	It("closed to a capture, which shows the same requests within a member", func() {
		const capture = "timeout 30 tcpdump -n -A -c 300 "
		Expect(fabric(capture + "-i east host " + l.East.PublicIP())).
			To(And(say(l.North.PublicIP()+".", l.West.Nodes[0].IP()+"."), Not(say("GET /")), Not(say("echo-"))))
		Expect(on(l.East.Nodes[0], capture+"-i cni0 tcp port 8080")).To(say("GET /"))
	})

	It("through a rotation of keys, and no call or open connection fails", func() {
		for _, c := range []*lab.Cluster{l.East, l.North} {
			old := publicKeys(c)
			open := startLoad(c, "chat "+addressOf(c, "echo-west", "7")+" -connections 8 -for 15s").established()
			calls.expectNoFailureDuring(c.Name+" rotates its key", func() {
				sh("atollctl --context " + c.Name + " rotate proxy-key")
				Eventually(publicKeys).WithArguments(c).Should(And(HaveLen(1), Not(Equal(old))))
				open.end()
			})
		}
	})

	It("to north, when source affinity leads it to one replica of three", func() {
		setSourceAffinity(l.East, "ClientIP", "source")
		DeferCleanup(setSourceAffinity, l.East, "None", "roundrobin")
		DeferCleanup(scaleProxies, l.East, 2)
		calls.expectNoFailureDuring("east gets a replica, and north links again", func() {
			scaleProxies(l.East, 3)
			rollProxies(l.North)
		})
		links := proxyMetric(l.East, "atoll_proxy_links", `peer="north"`)
		Expect(slices.Min(links)).To(BeZero(), "a replica must be without a link")
		toNorth := func() []float64 {
			return proxyMetric(l.East, "atoll_proxy_connections_total", `direction="outbound"`, `peer="north"`)
		}
		before := toNorth()
		Expect(answerers(l.East, addressOf(l.East, "echo-north", "80"))()).To(ConsistOf("north"))
		for replica, after := range toNorth() {
			Expect(after).To(BeNumerically(">", before[replica]))
		}
	})

	It("through an HTTP CONNECT proxy, where north has no other way out", func() {
		const setEnv = "-n atoll-system set env deployment atoll-proxy "
		DeferCleanup(func() {
			kubectl(l.North, setEnv+"HTTPS_PROXY-")
			awaitProxies(l.North, 2)
		})
		url := onlyThroughCONNECT(l.North.Nodes[0])
		Eventually(complaint("--context north status")).Should(say("LinkDown"))
		kubectl(l.North, setEnv+"HTTPS_PROXY="+url)
		awaitProxies(l.North, 2)
		calls.settle()
		expectAllPairs()
		Expect(on(l.North.Nodes[0], "cat /var/log/tinyproxy.log")).To(And(
			say("CONNECT "+l.East.PublicIP()+":4873", "CONNECT "+l.West.PublicIP()+":4873"),
			Not(say("CONNECT 10."))))
	})
}
