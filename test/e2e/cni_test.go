//go:build lab

package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"atoll.dev/atoll/test/e2e/lab"
)

// bypassRouting takes what each Pod of a node sends out of the cluster straight
// to the uplink, as a CNI's BPF programs do.
const bypassRouting = `for veth in $(ls /sys/class/net | grep ^veth); do
	tc qdisc add dev $veth ingress
	for own in 10.0.0.0/8 172.30.0.0/16 198.51.100.0/24; do
		tc filter add dev $veth ingress prio 1 protocol ip u32 match ip dst $own classid 1:1
	done
	tc filter add dev $veth ingress prio 2 protocol ip u32 match u32 0 0 action mirred egress redirect dev eth0
done`

var _ = DescribeTableSubtree("Members whose CNI is", Ordered, Label("cni"), func(cni lab.CNI) {
	inALab(lab.Options{Apart: true, LoadBalancers: true, CNI: cni})

	It("are told beforehand that both paths will work", func() {
		Expect(sh("atollctl check --pre --contexts east,west")).
			To(And(MatchRegexp(`Tunnel path +west +fine`), MatchRegexp(`Proxy path +west +fine`)))
	})

	It("pass verify on the Tunnel path", func() {
		Expect(l.Install(ctx)).To(Succeed())
		stockEchoes()
		expectPath("Tunnel")
		Expect(sh("atollctl verify --contexts east,west")).To(say("(gateway)", "fd00:101:", "Bulk"))
		expectHealthy("east", "west")
	})

	It("pass verify on the Proxy path", func() {
		offer(l.West, "Proxy")
		expectPath("Proxy")
		Expect(sh("atollctl verify --contexts east,west")).To(say("Bulk"))
	})
}, Entry("flannel", Label("flannel"), lab.Flannel), Entry("ptp", Label("ptp"), lab.PTP))

var _ = Describe("Members whose CNI has pools of its own", Ordered, Label("cni", "cloud"), func() {
	inALab(lab.Options{Apart: true, CNI: lab.Cloud})

	It("are told beforehand that only the Proxy path will work", func() {
		Expect(sh("atollctl check --pre --contexts east,west")).To(And(
			MatchRegexp(`Tunnel path +west +ruled out +the Pod kube-system/coredns-.* outside spec.podCIDRs`),
			MatchRegexp(`Proxy path +west +fine`),
		))
	})

	It("get no agent, and pass verify on the Proxy path", func() {
		Expect(l.Install(ctx)).To(Succeed())
		Expect(kubectl(l.West, "-n atoll-system get daemonsets -o name")).To(BeEmpty())
		stockEchoes()
		expectPath("Proxy")
		Expect(sh("atollctl verify --contexts east,west")).To(say("Bulk"))
	})

	It("stay on it, with no failed call, when they are told to offer tunnels", func() {
		startTraffic(l.West, l.East).expectNoFailureDuring("tunnels are asked for", func() {
			for _, c := range l.Members() {
				sh("atollctl --context " + c.Name + " deploy member --paths tunnel,proxy --timeout 3m")
				kubectl(c, `-n atoll-system patch clusterset prod --type merge `+
					`-p '{"spec": {"paths": ["Tunnel", "Proxy"]}}'`)
			}
			for _, c := range l.Members() {
				Eventually(complaint("status --context " + c.Name)).
					Should(say("UnsuitableCNI", "outside spec.podCIDRs"))
			}
			expectPath("Proxy")
		})
	})
})

var _ = Describe("A member whose CNI comes to pass by the kernel's routing", Ordered, Label("cni", "bypass"), func() {
	inALab(lab.Options{Apart: true, LoadBalancers: true})

	It("moves to the Proxy path and says why, and moves back when that ends", func() {
		Expect(l.Install(ctx)).To(Succeed())
		stockEchoes()
		expectPath("Tunnel")
		for _, n := range l.West.Nodes {
			on(n, bypassRouting)
		}
		Eventually(complaint("status --context west")).Should(say("UnsuitableCNI", "past the kernel's routing"))
		expectPath("Proxy")

		for _, n := range l.West.Nodes {
			on(n, `for veth in $(ls /sys/class/net | grep ^veth); do tc qdisc delete dev $veth ingress; done`)
		}
		expectPath("Tunnel")
		expectHealthy("west")
	})
})
