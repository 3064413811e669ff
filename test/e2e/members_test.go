//go:build lab

package e2e

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	mcsv1beta1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/test/e2e/lab"
)

// apply applies a file of testdata to a member, with the member's name in place of CLUSTER.
func apply(c *lab.Cluster, file string) {
	GinkgoHelper()
	sh(fmt.Sprintf("sed s/CLUSTER/%[1]s/ test/e2e/testdata/%[2]s | kubectl --context %[1]s apply -f -", c.Name, file))
}

// stockEchoes runs the tools in each member, and waits until each member reaches the Service echo-NAME of each.
func stockEchoes() {
	GinkgoHelper()
	for _, c := range l.Members() {
		apply(c, "echo.yaml")
	}
	expectAllPairs()
}

// expectAllPairs waits until a request by name gets across each pair of members, in both directions.
func expectAllPairs() {
	GinkgoHelper()
	for _, from := range l.Members() {
		for _, to := range l.Members() {
			Eventually(fetch(from, "echo-"+to.Name+".shop.svc.clusterset.local")).
				Should(HavePrefix(to.Name+" "), "from "+from.Name)
		}
	}
}

// in is for Eventually: it runs a script in a member's tools Pod.
func in(c *lab.Cluster, script string) func() (string, error) {
	return try("kubectl --context " + c.Name + " -n shop exec tools -- sh -ec '" + script + "'")
}

// fetch is for Eventually: one request from a member, and its answer.
func fetch(from *lab.Cluster, host string) func() (string, error) {
	return in(from, "timeout 3 wget -q -O - http://"+host)
}

// answerers is for Eventually: who answers 40 requests from a member. It fails if one of them does.
func answerers(from *lab.Cluster, host string) func() ([]string, error) {
	return func() (names []string, _ error) {
		printed, err := in(from, "for i in $(seq 40); do timeout 3 wget -q -O - http://"+host+"; done")()
		for line := range strings.Lines(printed) {
			name, _, _ := strings.Cut(line, " ")
			names = append(names, name)
		}
		slices.Sort(names)
		return slices.Compact(names), err
	}
}

func importOf(c *lab.Cluster, service string) (*mcsv1beta1.ServiceImport, error) {
	var imported mcsv1beta1.ServiceImport
	return &imported, c.Client.Get(ctx, types.NamespacedName{Namespace: "shop", Name: service}, &imported)
}

// importedIPs waits for the ClusterSet IPs that a member has for a Service, and returns them.
func importedIPs(c *lab.Cluster, service string) (ips []string) {
	GinkgoHelper()
	Eventually(func() ([]string, error) {
		imported, err := importOf(c, service)
		ips = imported.Spec.IPs
		return ips, err
	}).ShouldNot(BeEmpty())
	return ips
}

// addressOf returns where a member's clients dial a port of a Service. It needs no DNS.
func addressOf(c *lab.Cluster, service, port string) string {
	GinkgoHelper()
	return net.JoinHostPort(importedIPs(c, service)[0], port)
}

// pathTo is for Eventually: the path that a member has to a peer.
func pathTo(c, peer *lab.Cluster) func() (string, error) {
	return try("kubectl --context " + c.Name + " -n atoll-system get clusterinfoimport " + peer.Name +
		" -o jsonpath={.status.path}")
}

// traffic is the callers between a member and some peers, by their direction.
type traffic map[string]caller

// startTraffic makes a member and each of some peers call each other's echo, until the spec or its container ends.
func startTraffic(c *lab.Cluster, peers ...*lab.Cluster) traffic {
	GinkgoHelper()
	t := traffic{}
	for _, peer := range peers {
		t.add(c, peer)
		t.add(peer, c)
	}
	t.settle()
	return t
}

func (t traffic) add(from, to *lab.Cluster) {
	GinkgoHelper()
	c := runCaller(from.Nodes[0].Name, addressOf(from, "echo-"+to.Name, "80"))
	DeferCleanup(c.stop)
	t[from.Name+" to "+to.Name] = c
}

// settle waits for a second in which all calls succeed.
func (t traffic) settle() {
	GinkgoHelper()
	for _, c := range t {
		Eventually(func() ([]call, error) { return c.calls(time.Now().Add(-time.Second)) }).ShouldNot(BeEmpty())
	}
	Eventually(func(g Gomega) {
		for direction, calls := range t.upTo(time.Now().Add(-time.Second)) {
			g.Expect(calls).NotTo(BeEmpty(), direction)
			g.Expect(failures(calls)).To(BeEmpty(), direction)
		}
	}).Should(Succeed())
}

// upTo returns the calls in each direction since a time, once all that began before now have ended.
func (t traffic) upTo(since time.Time) map[string][]call {
	GinkgoHelper()
	now, calls := time.Now(), map[string][]call{}
	for direction, c := range t {
		calls[direction] = c.between(since, now)
	}
	return calls
}

// expectNoFailureDuring does something, and reports how many calls were made meanwhile.
func (t traffic) expectNoFailureDuring(what string, do func()) {
	GinkgoHelper()
	By(what)
	since := time.Now()
	do()
	total, failed := 0, map[string][]string{}
	for direction, calls := range t.upTo(since) {
		Expect(calls).NotTo(BeEmpty(), direction)
		total += len(calls)
		if some := failures(calls); len(some) > 0 {
			failed[direction] = some
		}
	}
	Expect(failed).To(BeEmpty(), "while %s, from %s", what, since.Format(time.StampMilli))
	AddReportEntry("calls while "+what, total)
}
