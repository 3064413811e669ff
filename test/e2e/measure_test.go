//go:build lab

package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"atoll.dev/atoll/test/e2e/lab"
	"atoll.dev/atoll/test/figures"
)

var figuresFile = flag.String("figures", "", "file that gets the rows of `make bench`'s table")

// record reports a figure. A target that is missed fails no spec.
func record(row figures.Row) {
	GinkgoHelper()
	AddReportEntry(row.What, row.Measured)
	if *figuresFile == "" {
		return
	}
	file, err := os.OpenFile(*figuresFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	Expect(err).NotTo(HaveOccurred())
	defer file.Close()
	Expect(json.NewEncoder(file).Encode(row)).To(Succeed())
}

// measureIdleAgent takes the agent on a Node that is no candidate.
func measureIdleAgent() {
	GinkgoHelper()
	var resident, private float64
	status := on(l.West.Nodes[0], `for p in /proc/[0-9]*; do
		if grep -qa -- '--node-nam[e]=' $p/cmdline; then awk '/^(VmRSS|RssAnon):/ { print $2 / 1024 }' $p/status; fi
	done`)
	Expect(fmt.Sscan(status, &resident, &private)).To(Equal(2))
	record(figures.AtMost("Resident: the agent on an idle Node", resident, 30, "%.0f MiB").
		Beside("%.0f of it not pages of the binary", private))
}

func toolsIP(c *lab.Cluster) string {
	return kubectl(c, "-n shop get pod tools -o jsonpath={.status.podIP}")
}

func clusterSetIPs(service string) (ips []string) {
	GinkgoHelper()
	Eventually(func() ([]string, error) {
		printed, err := l.Shell(ctx,
			"kubectl --context west -n shop get serviceimport "+service+" -o jsonpath={.spec.ips[*]}")
		ips = strings.Fields(printed)
		return ips, err
	}).Should(HaveLen(2))
	return ips
}

func gatewayName(c *lab.Cluster) func() (string, error) {
	return try("kubectl --context " + c.Name + " -n atoll-system get clustergateway active " +
		"-o jsonpath={.spec.nodeName}")
}

func gatewayOf(c *lab.Cluster) *lab.Node {
	GinkgoHelper()
	name, err := gatewayName(c)()
	Expect(err).NotTo(HaveOccurred())
	return c.Nodes[slices.IndexFunc(c.Nodes, func(n *lab.Node) bool { return n.Name == name })]
}

// pingInterval is that of `shop ping`.
const pingInterval = 10 * time.Millisecond

var pingReply = regexp.MustCompile(`seq=(\d+)`)

// lostDuring pings from a Pod in west to one in east, and returns for how long packets were lost.
func lostDuring(do func()) time.Duration {
	GinkgoHelper()
	replies := func() (sequence []int) {
		for _, match := range pingReply.FindAllStringSubmatch(sh("kubectl --context west -n shop logs ping"), -1) {
			n, _ := strconv.Atoi(match[1])
			sequence = append(sequence, n)
		}
		slices.Sort(sequence)
		return slices.Compact(sequence)
	}
	sh(fmt.Sprintf(`kubectl --context west -n shop run ping --image localhost/tools:lab \
			--overrides '{"spec": {"nodeName": "west-1"}}' -- shop ping %s:8080
		kubectl --context west -n shop wait pod ping --for condition=Ready`, toolsIP(l.East)))
	defer sh("kubectl --context west -n shop delete pod ping --now")
	Eventually(replies).ShouldNot(BeEmpty())
	do()
	twoSecondsLater := len(replies()) + int(2*time.Second/pingInterval)
	Eventually(func() int { return len(replies()) }).Should(BeNumerically(">", twoSecondsLater))
	sequence := replies()
	sent := sequence[len(sequence)-1] - sequence[0] + 1
	return time.Duration(sent-len(sequence)) * pingInterval
}

// transfer runs iperf3 from west, and returns what arrived, in Gbit/s.
func transfer(host, flags string) (float64, error) {
	var result struct {
		Error string
		End   struct {
			Received struct {
				Rate float64 `json:"bits_per_second"`
			} `json:"sum_received"`
		}
	}
	printed, err := inWest("timeout 60 iperf3 --json --connect-timeout 2000 --client " + host + " " + flags)()
	if err != nil || json.Unmarshal([]byte(printed), &result) != nil || result.Error != "" {
		return 0, fmt.Errorf("iperf3 failed: %.2000s", fmt.Sprint(printed, err))
	}
	return result.End.Received.Rate / 1e9, nil
}

// expectBulk fails where only small packets get through.
func expectBulk(host string) {
	GinkgoHelper()
	for _, flags := range []string{"--time 1", "--time 1 --reverse"} {
		Eventually(transfer).WithArguments(host, flags).Should(BeNumerically(">", 0.01), flags)
	}
}

// throughputs returns the rates of three runs, from Pod to Pod.
func throughputs() []float64 {
	GinkgoHelper()
	host := toolsIP(l.East)
	rates := make([]float64, 3)
	expectBulk(host)
	for i := range rates {
		Eventually(func() (err error) {
			rates[i], err = transfer(host, "--time 2")
			return err
		}).Should(Succeed())
	}
	return rates
}

// capture returns, as text, 100 of the packets that leave west for east.
func capture() string {
	GinkgoHelper()
	return fabric("timeout 30 tcpdump -i west -n -A -c 100 src net 172.30.2.0/24 and dst net 172.30.1.0/24")
}
