//go:build lab

package e2e

import (
	"fmt"
	"maps"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcsv1beta1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/test/e2e/lab"
)

// importInWest has east export idle Services, until west imports so many in all.
func importInWest(total int) {
	GinkgoHelper()
	var imports mcsv1beta1.ServiceImportList
	Expect(l.West.Client.List(ctx, &imports)).To(Succeed())
	kubectl(l.East, "create namespace crowd")
	kubectl(l.West, "create namespace crowd")
	missing, backend := total-len(imports.Items), toolsIP(l.East)
	var group errgroup.Group
	group.SetLimit(8)
	for i := range missing {
		group.Go(func() error { return exportIdle(l.East, fmt.Sprint("idle-", i), backend) })
	}
	Expect(group.Wait()).To(Succeed())
	Eventually(routedSlices(l.West, l.East, "crowd", nil), 15*time.Minute, 5*time.Second).Should(Equal(missing))
}

// exportIdle writes the slice too: Kubernetes' own controller would take minutes for thousands.
func exportIdle(c *lab.Cluster, name, backend string) error {
	meta := metav1.ObjectMeta{Namespace: "crowd", Name: name}
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta:  meta,
		AddressType: discoveryv1.AddressTypeIPv4,
		Ports:       []discoveryv1.EndpointPort{{Name: ptr.To(""), Port: ptr.To[int32](8080)}},
		Endpoints:   []discoveryv1.Endpoint{{Addresses: []string{backend}}},
	}
	slice.Labels = map[string]string{discoveryv1.LabelServiceName: name}
	service := &corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}}
	for _, obj := range []client.Object{service, slice, &mcsv1beta1.ServiceExport{ObjectMeta: meta}} {
		if err := c.Client.Create(ctx, obj); err != nil {
			return err
		}
	}
	return nil
}

// routedSlices is for Eventually: how many of a member's slices of a peer give kube-proxy somewhere to send.
func routedSlices(c, peer *lab.Cluster, namespace string, labels client.MatchingLabels) func() (int, error) {
	selector := client.MatchingLabels{mcsv1beta1.LabelSourceCluster: peer.Name}
	maps.Copy(selector, labels)
	ready := func(e discoveryv1.Endpoint) bool { return ptr.Deref(e.Conditions.Ready, true) }
	return func() (routed int, _ error) {
		var list discoveryv1.EndpointSliceList
		err := c.Client.List(ctx, &list, client.InNamespace(namespace), selector)
		for _, slice := range list.Items {
			attached := slice.Labels[discoveryv1.LabelServiceName] != ""
			if attached && len(slice.Ports) > 0 && slices.ContainsFunc(slice.Endpoints, ready) {
				routed++
			}
		}
		return routed, err
	}
}

// disruption says for how long after a failure calls were affected. One that waited for TCP to try again counts too.
func disruption(calls []call, failed time.Time) string {
	const slow = 500 * time.Millisecond
	var last time.Duration
	delayed := 0
	for _, c := range calls {
		isDelayed := !c.failed() && c.ended.Sub(c.began) > slow
		if isDelayed {
			delayed++
		}
		if isDelayed || c.failed() {
			last = c.began.Sub(failed).Round(10 * time.Millisecond)
		}
	}
	return fmt.Sprintf("%v: of %d calls, %d failed, the last after %v, and %d took over %v",
		last, len(calls), len(failures(calls)), outage(calls, failed), delayed, slow)
}

// reportDisruption reports on each direction, once calls have succeeded for another while.
func (t traffic) reportDisruption(failed time.Time) {
	GinkgoHelper()
	t.settle()
	calls := t.upTo(failed)
	for _, direction := range slices.Sorted(maps.Keys(calls)) {
		AddReportEntry(direction, disruption(calls[direction], failed))
	}
}

// activateController deletes a member's active controller until it is the one on a node.
func activateController(n *lab.Node) {
	GinkgoHelper()
	Eventually(try(fmt.Sprintf(`k() { kubectl --context %s -n atoll-system "$@"; }
		k rollout status deployment atoll-member
		pod=$(k get lease %s -o jsonpath={.spec.holderIdentity})
		node=$(k get pod "$pod" -o jsonpath={.spec.nodeName})
		[[ $node == %s ]] || { k delete pod "$pod"; false; }`, n.Cluster.Name, names.MemberElection, n.Name))).
		ShouldNot(BeEmpty())
}

// describeProxyFailures breaks things around west, which imports a number of Services. It leaves east off.
func describeProxyFailures(services int) {
	BeforeAll(func() {
		before := residentMiB(l.West)
		importInWest(services)
		AddReportEntry("resident MiB of a replica", fmt.Sprintf("%.0f in west, which had %.0f before, and %.0f in east",
			residentMiB(l.West), before, residentMiB(l.East)))
	})

	It("lose no call when one of a Service's two backends is killed", func() {
		pod := kubectl(l.East, "-n shop get pods -l app=cart -o jsonpath={.items[0].metadata.name}")
		kubectl(l.West, "-n shop annotate serviceimport cart atoll.dev/prefer=east")
		DeferCleanup(kubectl, l.West, "-n shop annotate serviceimport cart atoll.dev/prefer-")
		cart := addressOf(l.West, "cart", "80")
		Eventually(answerers(l.West, cart)).Should(ConsistOf("east"))
		client := startCaller("west-1", cart)
		DeferCleanup(client.stop)
		killed := killPod(l.East.Nodes[0], pod)
		kubectl(l.East, "-n shop wait pod "+pod+" --for jsonpath={.status.containerStatuses[0].restartCount}=1")
		kubectl(l.East, "-n shop wait pod "+pod+" --for condition=Ready")
		Expect(client.upTo(killed)).To(And(Not(BeEmpty()), WithTransform(failures, BeEmpty())))
	})

	It("recover when a proxy is killed", func() {
		node := l.West.Nodes[1]
		pod := proxyOn(node)
		calls := startTraffic(l.West, l.East, l.North)
		killed := killPod(node, pod)
		calls.settle()
		calls.reportDisruption(killed)
		awaitProxies(l.West, 2)
	})

	DescribeTable("recover when a proxy's Node loses power, long before Kubernetes knows", func(controller int) {
		node := l.West.Nodes[1]
		proxyOn(node)
		activateController(l.West.Nodes[controller])
		calls := startTraffic(l.West, l.East, l.North)
		died := time.Now()
		Expect(node.PowerOff()).To(Succeed())
		DeferCleanup(func() {
			Expect(node.PowerOn()).To(Succeed())
			Eventually(node.Run).WithArguments(ctx, "ip link show cni0").Should(ContainSubstring("UP"))
			Eventually(try("atollctl --context west check")).ShouldNot(BeEmpty())
			awaitProxies(l.West, 2)
		})
		calls.settle()
		Expect(kubectl(l.West, "get node "+node.Name)).NotTo(say("NotReady"))
		calls.reportDisruption(died)
	},
		Entry("and the active controller is elsewhere", 0),
		Entry("and the active controller goes with it", 1),
	)

	It("withhold a peer that loses power", func() {
		expectHealthy("west")
		client := startCaller("west-1", addressOf(l.West, "cart", "80"))
		Eventually(client.settledSources).Should(ConsistOf("east", "west", "north"))
		routed := routedSlices(l.West, l.East, "shop", map[string]string{"atoll.dev/service": "cart"})
		Expect(routed()).NotTo(BeZero())

		var off errgroup.Group
		died := time.Now()
		for _, n := range l.East.Nodes {
			off.Go(n.PowerOff)
		}
		Eventually(routed).WithPolling(50 * time.Millisecond).Should(BeZero())
		AddReportEntry("a Service in use was withheld after", time.Since(died).Round(10*time.Millisecond))
		Expect(off.Wait()).To(Succeed())
		Eventually(routedSlices(l.West, l.East, "crowd", nil)).Should(BeZero())
		AddReportEntry("all were withheld after", time.Since(died).Round(100*time.Millisecond))
		Expect(client.settledSources()).To(ConsistOf("west", "north"))
		AddReportEntry("west to a Service of all members", disruption(client.upTo(died), died))
		Expect(complaint("--context west status")()).To(say("LinkDown"))
	})
}
