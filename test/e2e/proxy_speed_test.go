//go:build lab

package e2e

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"atoll.dev/atoll/test/e2e/lab"
)

// describeProxySpeed measures from west's tools Pod to east's.
func describeProxySpeed() {
	var atoll, baseline string
	BeforeAll(func() {
		atoll, baseline = importedIPs(l.West, "echo-east")[0], runHAProxies()
	})
	// compare reports a figure for each, and their ratio.
	compare := func(what string, measure func(host string) float64) {
		GinkgoHelper()
		ours, theirs := inTurns(func() float64 { return measure(atoll) }, func() float64 { return measure(baseline) })
		AddReportEntry(what, fmt.Sprintf("%.2f, and HAProxy %.2f: %.2f of it", ours, theirs, ours/theirs))
	}

	It("in bulk", func() {
		for _, streams := range []int{1, 8} {
			compare(fmt.Sprint("Gbit/s, streams: ", streams), func(host string) (rate float64) {
				Eventually(func() (err error) {
					rate, err = transfer(host, fmt.Sprint("--time 2 --parallel ", streams))
					return err
				}, 30*time.Second).Should(Succeed()) // iperf3 takes a moment to be ready for its next client.
				return rate
			})
		}
	})

	It("in new connections", func() {
		compare("connections a second", func(host string) float64 {
			return startLoad(l.West, "dial "+host+":7 -connections 2000 -workers 16").result().PerSecond
		})
	})

	It("in the time to the first byte, with a round trip of 50 ms", func() {
		const roundTrip = 50 * time.Millisecond
		remove, err := l.AddDistance(ctx, roundTrip)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(remove)
		compare("ms to the first byte", func(host string) float64 {
			took := startLoad(l.West, "dial "+host+":7 -connections 40 -workers 4").result().P50
			Expect(took).To(BeNumerically(">=", roundTrip))
			return took.Seconds() * 1000
		})
	})

	It("in latency, beside a reader that has stalled", func() {
		// So many connections cover each link, and thus the one with the stalled stream.
		p99 := func() time.Duration {
			return startLoad(l.West, "chat "+atoll+":7 -connections 32 -for 3s").result().P99
		}
		idle, beside := inTurns(p99, func() time.Duration {
			stalled := startLoad(l.West, "stall "+atoll+":7 -for 4s").established()
			defer stalled.end()
			return p99()
		})
		AddReportEntry("p99", fmt.Sprintf("%v, and idle %v: %.2f times", beside, idle, float64(beside)/float64(idle)))
	})

	It("in memory, with 10,000 connections on one replica", func() {
		const connections = 10000
		sides, before := []*lab.Cluster{l.West, l.East}, map[string]float64{}
		for _, c := range sides {
			kubectl(c, "-n atoll-system rollout restart deployment atoll-proxy") // It must not have memory to spare.
			scaleProxies(c, 1)
			DeferCleanup(scaleProxies, c, 2)
		}
		Eventually(answerers(l.West, atoll)).Should(ConsistOf("east"))
		for _, c := range sides {
			before[c.Name] = residentMiB(c)
		}
		crowd := startLoad(l.West, fmt.Sprintf("idle %s:7 -connections %d -workers 16 -for 5s", atoll, connections))
		crowd.established()
		for _, c := range sides {
			Expect(proxyTotal(c, "atoll_proxy_connections")()).To(BeNumerically(">=", connections))
			resident := residentMiB(c)
			AddReportEntry("resident in "+c.Name, fmt.Sprintf("%.0f MiB, and %.0f before: %.1f KiB a connection",
				resident, before[c.Name], (resident-before[c.Name])*1024/connections))
		}
		crowd.end()
	})
}
