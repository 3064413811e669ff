//go:build lab

package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"

	"atoll.dev/atoll/internal/ctl/diagnose"
	"atoll.dev/atoll/test/e2e/lab"
)

// The ways to break a packet's path. Each lasts until the spec ends, or until its result is called.

func untilMended(mend func()) func() {
	var once sync.Once
	DeferCleanup(once.Do, mend)
	return func() { once.Do(mend) }
}

// dropUDP drops what comes to a port of some nodes.
func dropUDP(port int, nodes ...*lab.Node) (mend func()) {
	GinkgoHelper()
	for _, n := range nodes {
		on(n, fmt.Sprintf("nft 'add table inet cut { chain cut { "+
			"type filter hook input priority -10; udp dport %d drop; }; }'", port))
	}
	return untilMended(func() {
		for _, n := range nodes {
			on(n, "nft delete table inet cut")
		}
	})
}

func powerOff(n *lab.Node) {
	GinkgoHelper()
	Expect(lab.Power(ctx, l.Dir, "off", n.Name)).To(Succeed())
	DeferCleanup(func() {
		Expect(lab.Power(ctx, l.Dir, "on", n.Name)).To(Succeed())
		Eventually(n.Run).WithArguments(ctx, "ip link show atoll-local").Should(ContainSubstring("UP"))
	})
}

// freezeAgent stops the agent of a node, and leaves its kernel as it is.
func freezeAgent(n *lab.Node) (mend func()) {
	GinkgoHelper()
	const signal = `for p in /proc/[0-9]*; do
		if grep -qa -- '--node-nam[e]=' $p/cmdline; then kill -%s ${p#/proc/}; fi
	done`
	on(n, fmt.Sprintf(signal, "STOP"))
	return untilMended(func() { on(n, fmt.Sprintf(signal, "CONT")) })
}

// starveCPUs keeps four busy loops on each processor for the rest of the spec.
func starveCPUs() {
	GinkgoHelper()
	for range 4 * runtime.NumCPU() {
		busy := exec.CommandContext(ctx, "sh", "-c", "while :; do :; done")
		busy.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		Expect(busy.Start()).To(Succeed())
		DeferCleanup(func() {
			Expect(busy.Process.Kill()).To(Succeed())
			Expect(busy.Wait()).To(MatchError(ContainSubstring("killed")))
		})
	}
}

// noCandidates takes the gateway label off some nodes.
func noCandidates(nodes ...*lab.Node) (mend func()) {
	GinkgoHelper()
	label := func(value bool) {
		for _, n := range nodes {
			kubectl(n.Cluster, fmt.Sprintf("label --overwrite node %s atoll.dev/gateway=%t", n.Name, value))
		}
	}
	label(false)
	return untilMended(func() { label(true) })
}

// standbyOf returns the candidate that is not the gateway.
func standbyOf(c *lab.Cluster) *lab.Node {
	GinkgoHelper()
	return c.Nodes[4-gatewayOf(c).Index] // The candidates are the second and the third.
}

// expectSteady waits until nothing is wrong, and each member has a standby that steadily reaches all.
func expectSteady() {
	GinkgoHelper()
	expectStandbys()
	expectHealthy("east", "west")
}

func expectStandbys() {
	GinkgoHelper()
	for _, c := range l.Members() {
		Eventually(try("kubectl --context " + c.Name + " -n atoll-system get leases -l atoll.dev/gateway=true " +
			`-o jsonpath='{.items[*].metadata.annotations.atoll\.dev/reach}'`)).Should(Equal("{} {}"))
	}
}

// serve runs a Pod on a node for the rest of the spec. It answers with its name, and is selected by app.
func serve(n *lab.Node, name, app, spec string) {
	GinkgoHelper()
	kubectl(n.Cluster, fmt.Sprintf(`-n shop run %[1]s --image localhost/tools:lab --labels app=%[2]s \
		--overrides '{"spec": {%[3]s "nodeName": "%[4]s"}}' -- shop serve %[1]s`, name, app, spec, n.Name))
	DeferCleanup(kubectl, n.Cluster, "-n shop delete --ignore-not-found --now pod "+name)
	kubectl(n.Cluster, "-n shop wait --for condition=Ready pod "+name)
}

// routedToEast is for Eventually: the addresses in east to which west sends for cart.
var routedToEast = try("kubectl --context west -n shop get endpointslices " +
	"-l multicluster.kubernetes.io/source-cluster=east,kubernetes.io/service-name=cart-clusterset " +
	"-o jsonpath='{.items[*].endpoints[*].addresses[0]}'")

// took waits closely for a state, and returns how long after a time it came.
func took(since time.Time, state func() (string, error), wanted types.GomegaMatcher) time.Duration {
	GinkgoHelper()
	Eventually(state).WithPolling(50 * time.Millisecond).Should(wanted)
	return time.Since(since).Round(10 * time.Millisecond)
}

// brokenHops is for Eventually: what trace finds broken for cart, in order, each as "hop in context: detail".
func brokenHops(contexts string) func() ([]string, error) {
	return func() (broken []string, _ error) {
		printed, _ := try("atollctl -n shop trace service cart -o json --contexts " + contexts + " || true")()
		var findings []diagnose.Finding
		err := json.NewDecoder(strings.NewReader(printed)).Decode(&findings)
		for _, f := range findings {
			if f.State == diagnose.Broken {
				broken = append(broken, fmt.Sprintf("%s in %s: %s", f.Subject, f.Cluster, f.Detail))
			}
		}
		return broken, err
	}
}

func breakFirstAt(hop string, words ...string) types.GomegaMatcher {
	first := func(broken []string) string { return strings.Join(broken[:min(len(broken), 1)], "") }
	return WithTransform(first, And(HavePrefix(hop+": "), say(words...)))
}

// complaint is for Eventually: what a command of atollctl prints as it fails.
func complaint(command string) func() string {
	return func() string {
		_, err := try("atollctl " + command)()
		return fmt.Sprint(err)
	}
}

func say(words ...string) types.GomegaMatcher {
	var all []types.GomegaMatcher
	for _, word := range words {
		all = append(all, ContainSubstring(word))
	}
	return And(all...)
}
