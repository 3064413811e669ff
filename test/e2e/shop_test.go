//go:build lab

package e2e

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// exportCart runs and exports the Service shop/cart in a member.
func exportCart(member string) {
	GinkgoHelper()
	sh(fmt.Sprintf(`
		sed s/CLUSTER/%[1]s/ test/e2e/testdata/cart.yaml | kubectl --context %[1]s apply -f -
		kubectl --context %[1]s -n shop rollout status deployment cart
		atollctl --context %[1]s -n shop export service cart`, member))
}

// stockShop runs cart and the tools in both members, on the Node that is no gateway and is never killed.
func stockShop() {
	GinkgoHelper()
	for _, c := range l.Members() {
		sh(fmt.Sprintf("kubectl --context %[1]s taint node %[1]s-2 %[1]s-3 gateway:NoSchedule", c.Name))
		exportCart(c.Name)
		sh(fmt.Sprintf(`sed s/CLUSTER/%[1]s/ test/e2e/testdata/tools.yaml | kubectl --context %[1]s apply -f -
			kubectl --context %[1]s -n shop wait pod tools --for condition=Ready
			kubectl --context %[1]s taint node %[1]s-2 %[1]s-3 gateway-`, c.Name))
	}
}

// caller is a Pod that calls the Service 20 times a second.
type caller struct{ member, pod string }

var callers int

// startCaller runs one on a node, and returns once its calls to a host succeed.
func startCaller(node, host string) caller {
	GinkgoHelper()
	c := runCaller(node, host)
	c.settle()
	return c
}

func runCaller(node, host string) caller {
	GinkgoHelper()
	callers++
	member, _, _ := strings.Cut(node, "-")
	c := caller{member, fmt.Sprint("caller-", callers)}
	sh(fmt.Sprintf(`kubectl --context %s -n shop run %s --image localhost/tools:lab \
		--overrides '{"spec": {"nodeName": "%s"}}' -- shop call http://%s`, c.member, c.pod, node, host))
	return c
}

func (c caller) stop() {
	GinkgoHelper()
	sh("kubectl --context " + c.member + " -n shop delete --now --wait=false pod " + c.pod)
}

// call is one request. from is the cluster that answered, or "failed".
type call struct {
	began, ended time.Time
	from, rest   string
}

func (c call) failed() bool { return c.from == "failed" }

// callTimeout is the caller's. Every call that is older has ended.
const callTimeout = 3 * time.Second

// calls returns those that began after a time and have ended, oldest first.
func (c caller) calls(since time.Time) (calls []call, err error) {
	printed, err := try(fmt.Sprintf("kubectl --context %s -n shop logs %s --since-time %s",
		c.member, c.pod, since.Format(time.RFC3339)))()
	for line := range strings.Lines(printed) {
		fields := strings.SplitN(strings.TrimSpace(line), " ", 4)
		if began, _ := strconv.ParseInt(fields[0], 10, 64); len(fields) == 4 && began >= since.UnixMilli() {
			ended, _ := strconv.ParseInt(fields[1], 10, 64)
			calls = append(calls, call{time.UnixMilli(began), time.UnixMilli(ended), fields[2], fields[3]})
		}
	}
	slices.SortFunc(calls, func(a, b call) int { return cmp.Compare(a.began.UnixMilli(), b.began.UnixMilli()) })
	return calls, err
}

// upTo returns the calls since a time, once all that began before now have ended.
func (c caller) upTo(since time.Time) []call {
	GinkgoHelper()
	return c.between(since, time.Now())
}

// between returns the calls that began between two times, once they have ended.
func (c caller) between(since, until time.Time) []call {
	GinkgoHelper()
	Eventually(func() ([]call, error) { return c.calls(until.Add(callTimeout + time.Second/2)) }).ShouldNot(BeEmpty())
	calls, err := c.calls(since)
	Expect(err).NotTo(HaveOccurred())
	return slices.DeleteFunc(calls, func(c call) bool { return c.began.After(until) })
}

// settle waits for a second in which every call succeeds, and returns the calls of that second.
func (c caller) settle() (calls []call) {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		g.Expect(c.calls(time.Now().Add(-time.Second))).NotTo(BeEmpty())
		calls = c.upTo(time.Now().Add(-time.Second))
		g.Expect(calls).NotTo(BeEmpty())
		g.Expect(failures(calls)).To(BeEmpty())
	}).Should(Succeed())
	return calls
}

// settledSources returns the clusters that answer once no call fails.
func (c caller) settledSources() []string {
	GinkgoHelper()
	return sources(c.settle())
}

func failures(calls []call) (failed []string) {
	for _, c := range calls {
		if c.failed() {
			failed = append(failed, c.began.Format(time.StampMilli)+" "+c.rest)
		}
	}
	return failed
}

// sources returns the clusters that answered.
func sources(calls []call) (clusters []string) {
	for _, c := range calls {
		if !slices.Contains(clusters, c.from) {
			clusters = append(clusters, c.from)
		}
	}
	return clusters
}

// outage returns how long after a time the last call began that failed.
func outage(calls []call, since time.Time) time.Duration {
	for _, c := range slices.Backward(calls) {
		if c.failed() {
			return c.began.Sub(since).Round(10 * time.Millisecond)
		}
	}
	return 0
}

// recovery returns how long after a failure the calls were answered again.
func (c caller) recovery(failed time.Time) time.Duration {
	GinkgoHelper()
	calls := c.upTo(failed.Add(time.Second / 2)) // By then the failure has taken effect.
	answered := slices.DeleteFunc(calls, call.failed)
	first := slices.MinFunc(answered, func(a, b call) int { return a.ended.Compare(b.ended) })
	return first.ended.Sub(failed).Round(10 * time.Millisecond)
}
