//go:build lab

package datapath

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/network/datapath"
	"atoll.dev/atoll/internal/network/datapath/kernel"
	"atoll.dev/atoll/internal/network/ingress"
)

const sliceSize = 100

// export gives a table its nth slice, with addresses from first on, and the kernel what follows from that.
func export(k *kernel.Kernel, table *ingress.Table, n, first int, now time.Time) error {
	slice := &discoveryv1.EndpointSlice{Ports: []discoveryv1.EndpointPort{{Port: new(int32(80))}}}
	for i := range sliceSize {
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{
			Addresses: []string{fmt.Sprintf("10.102.%d.%d", n, first+i)}, NodeName: new("west-0"),
		})
	}
	return k.Open(table.Set(types.NamespacedName{Name: fmt.Sprint(n)}, slice, nil, now), table.Expire(now))
}

func TestOpeningsOutlastARestartAndAreRepaired(t *testing.T) {
	n := newNode(t)
	f := west(worker, v1alpha1.TunnelVXLAN)
	restart := func() {
		*n.Kernel = kernel.Kernel{StateDir: n.StateDir}
		n.Expect(export(n.Kernel, ingress.NewTable(""), 0, 0, time.Now())).To(Succeed())
	}
	restart()
	n.settle(f)
	want := n.state()
	n.Expect(want).To(ContainSubstring("10.102.0.99 . tcp . 80"))

	restart()
	n.Expect(n.Apply(datapath.Make(f))).To(BeEmpty())
	n.sh("nft flush set inet atoll open4")
	restart()
	n.settle(f)
	n.Expect(n.state()).To(Equal(want))

	n.sh("nft flush ruleset")
	n.Expect(export(n.Kernel, ingress.NewTable(""), 1, 0, time.Now())).NotTo(Succeed())
	n.Expect(n.IsOpen()).To(BeFalse(), "so it gives no receipt")
	n.settle(f)
	n.Expect(n.sh("nft list set inet atoll open4")).
		To(And(ContainSubstring("10.102.0.9 "), ContainSubstring("10.102.1.9 ")))
}

// BenchmarkOneChange is all that an agent does when one endpoint replaces another, up to the text of its receipts.
func BenchmarkOneChange(b *testing.B) {
	for _, endpoints := range []int{100, 20000} {
		b.Run(fmt.Sprint(endpoints, " endpoints"), func(b *testing.B) {
			g, now := NewWithT(b), time.Now()
			k, table := &kernel.Kernel{StateDir: b.TempDir()}, ingress.NewTable("west-0")
			for n := range endpoints / sliceSize {
				g.Expect(export(k, table, n, 0, now)).To(Succeed())
			}
			g.Expect(k.Apply(datapath.Make(west(worker, v1alpha1.TunnelVXLAN)))).Error().NotTo(HaveOccurred())
			for first := 1; b.Loop(); first = 1 - first {
				now = now.Add(ingress.CloseAfter)
				g.Expect(export(k, table, 0, first, now)).To(Succeed())
				g.Expect(k.Open(nil, table.Expire(now.Add(ingress.CloseAfter)))).To(Succeed())
				g.Expect(table.Receipts()).NotTo(BeEmpty())
			}
			g.Expect(k.Cleanup()).Error().NotTo(HaveOccurred())
		})
	}
}

func TestRestrictionsAreWrittenOnceAndRepaired(t *testing.T) {
	n := newNode(t)
	f := west(worker, v1alpha1.TunnelVXLAN)
	n.settle(f)
	unrestricted := n.state()
	n.Expect(n.Restrict([]ingress.Restriction{{
		Openings: []ingress.Opening{{Address: netip.MustParseAddrPort("10.102.0.7:80"), Protocol: corev1.ProtocolTCP}},
		From:     []netip.Prefix{netip.MustParsePrefix("10.101.0.0/16")},
	}})).To(Succeed())
	want := n.state()
	n.Expect(want).To(ContainSubstring("10.102.0.7 . tcp . 80"))
	n.Expect(n.Apply(datapath.Make(f))).To(BeEmpty())

	n.sh("nft flush set inet atoll restricted-0-4")
	n.settle(f)
	n.Expect(n.state()).To(Equal(want))

	n.sh("nft add element inet atoll attempts4 '{ 10.102.0.7 . tcp . 80 . 10.103.0.9 counter packets 3 bytes 180 }'")
	n.Expect(n.Apply(datapath.Make(f))).To(BeEmpty(), "an attempt is no drift")
	n.Expect(n.TakeAttempts()).To(ConsistOf(And(
		HaveField("From.String()", "10.103.0.9"), HaveField("To.Address.String()", "10.102.0.7:80"),
		HaveField("Packets", uint64(3)),
	)))
	n.Expect(n.TakeAttempts()).To(BeEmpty())

	n.Expect(n.Restrict(nil)).To(Succeed())
	n.Expect(n.state()).To(Equal(unrestricted))
}
