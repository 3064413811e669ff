//go:build lab

package e2e

import (
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"atoll.dev/atoll/test/e2e/lab"
)

// connecting returns those of some addresses to which a member's tools Pod can connect.
func connecting(from *lab.Cluster, addresses ...string) []string {
	GinkgoHelper()
	var script string
	for _, address := range addresses {
		host, port, _ := net.SplitHostPort(address)
		script += fmt.Sprintf(`(nc -z -w 2 %s %s 2>/dev/null && echo "%s") & `, host, port, address)
	}
	return strings.Fields(kubectl(from, "-n shop exec tools -- sh -c '"+script+"wait'"))
}

func podIP(c *lab.Cluster, namespace, selector string, family int) string {
	GinkgoHelper()
	return kubectl(c, fmt.Sprintf("-n %s get pods -l %s -o jsonpath={.items[0].status.podIPs[%d].ip}",
		namespace, selector, family))
}

// refused sums a counter of east's agents, as Prometheus would scrape it.
func refused(reason string) (packets int) {
	GinkgoHelper()
	series := regexp.MustCompile(`(?m)^atoll_agent_packets_refused_total{reason="` + reason + `"} (\d+)$`)
	for _, n := range l.East.Nodes {
		scraped := on(n, "curl -sSk -H 'Authorization: Bearer "+l.East.Token+"' https://"+n.IP()+":4874/metrics")
		Expect(scraped).To(MatchRegexp(series.String()))
		count, _ := strconv.Atoi(series.FindStringSubmatch(scraped)[1])
		packets += count
	}
	return packets
}

func setIngress(ingress string) {
	GinkgoHelper()
	sh(`atollctl --context east join -f "$TMPDIR/east.join.yaml" --ingress ` + ingress)
}

// closedPods are listening in east, and are not exported on that port.
func closedPods() []string {
	GinkgoHelper()
	serve(gatewayOf(l.East), "private", "private", "")
	return []string{
		podIP(l.East, "shop", "app=private", 0) + ":8080",
		"[" + podIP(l.East, "shop", "app=private", 1) + "]:8080",
		podIP(l.East, "kube-system", "k8s-app=kube-dns", 0) + ":53",
		podIP(l.East, "atoll-system", "app.kubernetes.io/component=member", 0) + ":8082",
		podIP(l.East, "shop", "app=tools", 0) + ":8080",
		"[" + podIP(l.East, "shop", "app=tools", 1) + "]:8080",
	}
}

func refusePods() {
	closed := closedPods()
	open := []string{
		podIP(l.East, "shop", "app=cart", 0) + ":8080",
		"[" + podIP(l.East, "shop", "app=cart", 1) + "]:8080",
	}
	Eventually(connecting).WithArguments(l.East, closed[0], closed[1]).Should(HaveLen(2))
	before := refused("not_exported")
	Expect(connecting(l.West, append(closed, open...)...)).To(ConsistOf(open))
	Expect(refused("not_exported")).To(BeNumerically(">=", before+len(closed)))

	setIngress("all")
	DeferCleanup(setIngress, "exported")
	Eventually(func() []string { return connecting(l.West, closed...) }).Should(ConsistOf(closed))
}

func refuseNodes() {
	sh(`kubectl --context east -n shop create service nodeport outside --tcp 80:8080 --node-port 30080
		kubectl --context east -n shop set selector service outside app=cart`)
	DeferCleanup(kubectl, l.East, "-n shop delete service outside")
	ofNodes := []string{
		"10.101.1.1:6443", "10.101.1.1:10250", "10.101.1.1:30080", "10.101.1.0:10250", "[fd00:101:0:1::1]:10250",
		fmt.Sprintf("10.101.%d.0:10250", gatewayOf(l.East).Index),
	}
	Eventually(func() []string { return connecting(l.East, ofNodes...) }).Should(ConsistOf(ofNodes))
	before := refused("to_node")
	Expect(connecting(l.West, ofNodes...)).To(BeEmpty())
	Expect(refused("to_node")).To(BeNumerically(">=", before+len(ofNodes)))

	setIngress("all")
	DeferCleanup(setIngress, "exported")
	Eventually(connecting).WithArguments(l.West, toolsIP(l.East)+":8080").Should(HaveLen(1))
	Expect(connecting(l.West, ofNodes...)).To(BeEmpty())
}

func closeOnUnexport() {
	address := toolsIP(l.East)
	standing := make(chan error, 1)
	go func() {
		_, err := transfer(address, "--time 15 --bitrate 1M --length 1K")
		standing <- err
	}()
	Eventually(inWest("netstat -tn")).Should(MatchRegexp(`(?s)(:5201 +ESTABLISHED.*){2}`))
	sh("atollctl --context east -n shop unexport service bulk-east")
	DeferCleanup(sh, "atollctl --context east -n shop export service bulk-east")
	Eventually(l.East.Nodes[0].Run).WithArguments(ctx, "nft list set inet atoll open4").ShouldNot(say(address + " "))
	Expect(standing).NotTo(Receive(), "it ended before the port was closed")
	Expect(connecting(l.West, address+":5201")).To(BeEmpty())
	Expect(<-standing).To(Succeed())
}

func dropBorrowedSources() {
	useTunnel("vxlan", "vxlan id")
	DeferCleanup(useTunnel, "wireguard", `\b(tun|wireguard)\b`)
	expectSteady()
	// The lab has two members. East's agents take this one for a third.
	kubectl(l.East, `-n atoll-system create -f - <<END
		{"apiVersion": "multicluster.atoll.dev/v1alpha1", "kind": "ClusterInfoImport", "metadata": {"name": "north"},
		"spec": {"clusterID": "north", "gateways": [{"gatewayIP": "172.30.2.99"}], "podCIDRs": ["10.103.0.0/16"]}}
END`)
	DeferCleanup(kubectl, l.East, "-n atoll-system delete clusterinfoimport north")
	sender, receiver := gatewayOf(l.West), gatewayOf(l.East)
	Eventually(receiver.Run).WithArguments(ctx, "nft list set inet atoll peers4").Should(say("10.103."))
	on(sender, "ip address add 10.103.0.1/32 dev lo")
	DeferCleanup(on, sender, "ip address delete 10.103.0.1/32 dev lo")

	own, before := fmt.Sprintf("10.102.%d.0", sender.Index), refused("wrong_source")
	sending := sender.Command(ctx, fmt.Sprintf(`for i in $(seq 40); do
			for source in 10.103.0.1 %s; do echo | socat -u - UDP:%s:8080,bind=$source; done; sleep 0.1
		done`, own, toolsIP(l.East)))
	Expect(sending.Start()).To(Succeed())
	arrived := on(receiver, "timeout 30 tcpdump -i atoll-wan -n -c 6 udp dst port 8080")
	Expect(sending.Wait()).To(Succeed())
	Expect(arrived).To(And(say(own), Not(say("10.103.0.1"))))
	Expect(refused("wrong_source")).To(BeNumerically(">=", before+40))
}

func refuseLargeDatagrams() {
	echoed := func(host string, size int) string {
		GinkgoHelper()
		return strings.TrimSpace(kubectl(l.West, fmt.Sprintf(
			"-n shop exec tools -- sh -c 'head -c %d /dev/zero | socat -t 0.5 - UDP:%s 2>/dev/null | wc -c'",
			size, net.JoinHostPort(host, "8080"))))
	}
	// The lab drops every ICMP message that tells of a packet too big. Now only a Node's own Pods get those.
	for _, c := range l.Members() {
		on(c.Nodes[0], `nft insert rule inet cni black-hole oifname cni0 accept`)
		DeferCleanup(on, c.Nodes[0], `nft delete rule inet cni black-hole handle `+
			`$(nft -a list chain inet cni black-hole | sed -n '/cni0/s/.*handle //p')`)
	}
	for _, ip := range clusterSetIPs("bulk-east") {
		Eventually(echoed).WithArguments(ip, 1200).Should(Equal("1200"))
		// The client's Node refuses the first, and the server's Node the echo of the second.
		Expect(echoed(ip, 1400)).To(Equal("0"))
		echoed(ip, 1400)
		for _, size := range []int{1340, 1353, 1400, 1472, 4000} {
			Expect(echoed(ip, size)).To(Equal(fmt.Sprint(size)))
		}
	}
}
