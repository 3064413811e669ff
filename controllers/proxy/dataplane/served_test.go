package dataplane

import (
	"net/netip"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/prometheus/common/expfmt"
	corev1 "k8s.io/api/core/v1"
)

func TestAMemberThatIsNoLongerAdmittedLosesWhatItHasOpen(t *testing.T) {
	r := newRig(t)
	east, west, north := r.add("east", 1), r.add("west", 1), r.add("north", 1)
	east.listenAt(east.replicas[0].Address)
	r.link()
	east.export("cart", r.echoing())
	east.export("dns", r.answering("east"))
	ofWest, ofNorth := r.dial(west.imports("cart", east)), r.dial(north.imports("cart", east))
	r.Expect(ping(ofWest)).To(Succeed())
	r.Expect(ping(ofNorth)).To(Succeed())
	send := r.flowTo(r.open(north.replicas[0], routeTo("dns", corev1.ProtocolUDP, east)), 200*time.Millisecond)
	r.Eventually(send).WithArguments("").Should(Equal("east"))

	east.bar("north")
	r.Expect(ofNorth.Read(make([]byte, 1))).Error().To(beReset())
	r.Expect(ask(north.imports("cart", east))).Error().To(beReset())
	r.Expect(send("")).Error().To(HaveOccurred())
	r.Expect(ping(ofWest)).To(Succeed())

	page, err := testutil.CollectAndFormat(
		east.replicas[0].Metrics.(*prometheus.Registry), expfmt.TypeTextPlain, "atoll_access_refusals_total")
	r.Expect(string(page), err).To(ContainSubstring(`{caller="north",service="shop/cart"} 2`))
	r.Expect(string(page)).NotTo(ContainSubstring(`caller="west"`))
}

func TestAWeightedServiceIsSplitBetweenItsOwnEndpointsAndAPeers(t *testing.T) {
	r := newRig(t)
	east, west := r.pair()
	east.export("cart", r.saying("east"))
	own, stopOwn := r.serve(say("west"))
	route := routeTo("cart", corev1.ProtocolTCP)
	route.IPv4 = Peers{"east": {Weight: 1, Linked: 50}, "west": {Weight: 3, Addressed: []netip.AddrPort{own}}}
	listener := r.open(west.replicas[0], route)

	answers := map[string]int{}
	for range 400 {
		answer, err := ask(listener)
		r.Expect(err).NotTo(HaveOccurred())
		answers[answer]++
	}
	r.Expect(answers["west"]).To(BeNumerically("~", 300, 60), "that is seven standard deviations")

	stopOwn()
	for range 20 {
		r.Expect(ask(listener)).To(Equal("east"))
	}
}

func TestAFlowOfAWeightedServiceFollowsItsEndpoints(t *testing.T) {
	r := newRig(t)
	p := r.add("west", 1).replicas[0]
	routeToOwn := func(word string) netip.AddrPort {
		route := routeTo("dns", corev1.ProtocolUDP)
		route.IPv4 = Peers{"west": {Weight: 1, Addressed: []netip.AddrPort{r.answering(word)}}}
		return r.open(p, route)
	}
	send := r.flowTo(routeToOwn("old"), 200*time.Millisecond)
	r.Eventually(send).WithArguments("!").Should(Equal("old!"))
	routeToOwn("new")
	r.Eventually(send).WithArguments("!").Should(Equal("new!"))
}
