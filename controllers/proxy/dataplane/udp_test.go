package dataplane

import (
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus/testutil"
	corev1 "k8s.io/api/core/v1"
)

// answering returns a UDP endpoint that sends each datagram back, behind a word.
func (r *rig) answering(word string) netip.AddrPort {
	socket, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(newLoopback(), 0)))
	r.Expect(err).NotTo(HaveOccurred())
	r.t.Cleanup(func() { socket.Close() })
	go func() {
		buffer := make([]byte, 64<<10)
		for n, from, err := socket.ReadFrom(buffer); err == nil; n, from, err = socket.ReadFrom(buffer) {
			_, _ = socket.WriteTo(append([]byte(word), buffer[:n]...), from)
		}
	}()
	return socket.LocalAddr().(*net.UDPAddr).AddrPort()
}

// flowTo returns a function that sends a datagram, always from the same port, and returns the answer.
func (r *rig) flowTo(listener netip.AddrPort, patience time.Duration) func(string) (string, error) {
	socket, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(listener))
	r.Expect(err).NotTo(HaveOccurred())
	r.t.Cleanup(func() { socket.Close() })
	return func(datagram string) (string, error) {
		_ = socket.SetDeadline(time.Now().Add(patience))
		if _, err := socket.Write([]byte(datagram)); err != nil {
			return "", err
		}
		buffer := make([]byte, 64<<10)
		n, err := socket.Read(buffer)
		return string(buffer[:n]), err
	}
}

func TestDatagramsKeepTheirBounds(t *testing.T) {
	r := newRig(t)
	east, west := r.pair()
	east.export("dns", r.answering(""))
	send := r.flowTo(r.open(west.replicas[0], routeTo("dns", corev1.ProtocolUDP, east)), time.Minute)
	for _, size := range []int{1, 0, 1500, 65507} {
		datagram := strings.Repeat("x", size)
		r.Expect(send(datagram)).To(Equal(datagram))
	}
}

func TestAFlowLeavesAnEndpointOrAPeerThatGetsNoMoreTraffic(t *testing.T) {
	r := newRig(t)
	west, east, north := r.add("west", 1), r.add("east", 1), r.add("north", 1)
	west.listenAt(west.replicas[0].Address)
	r.link()
	east.export("dns", r.answering("old"))
	north.export("dns", r.answering("north"))
	send := r.flowTo(r.open(west.replicas[0], routeTo("dns", corev1.ProtocolUDP, east)), 200*time.Millisecond)
	r.Eventually(send).WithArguments("").Should(Equal("old"))

	east.export("dns", r.answering("new"))
	r.Eventually(send).WithArguments("").Should(Equal("new"))
	r.open(west.replicas[0], routeTo("dns", corev1.ProtocolUDP, north))
	r.Eventually(send).WithArguments("").Should(Equal("north"))
}

func TestFlowsAreBoundedAndEndWhenIdle(t *testing.T) {
	r := newRig(t)
	east, west := r.pair(func(o *Options) { o.Limits.UDPFlows, o.Limits.UDPIdle = 1, time.Second })
	west.export("dns", r.answering("west"))
	p := east.replicas[0]
	listener := r.open(p, routeTo("dns", corev1.ProtocolUDP, west))
	first, second := r.flowTo(listener, time.Minute), r.flowTo(listener, 10*time.Millisecond)
	r.Eventually(func() float64 {
		r.Expect(first("")).To(Equal("west"))
		_, _ = second("") // It gets no answer.
		return testutil.ToFloat64(p.limits.udpFlows.refusals)
	}).ShouldNot(BeZero())

	for _, l := range []*limit{p.limits.udpFlows, p.limits.connections, west.replicas[0].limits.connections} {
		r.Eventually(l.held.Load).Should(BeZero())
	}
	r.Expect(p.limits.udpQueue.held.Load()).To(BeZero())
	r.Eventually(second).WithArguments("").Should(Equal("west"))
}

func TestQueriesOfOneDatagramDoNotHoldAllFlows(t *testing.T) {
	r := newRig(t)
	east, west := r.pair(func(o *Options) { o.Limits.UDPFlows, o.Limits.UDPIdle = 8, time.Hour })
	east.export("dns", r.answering("east"))
	listener := r.open(west.replicas[0], routeTo("dns", corev1.ProtocolUDP, east))
	for range 6 {
		r.Expect(r.flowTo(listener, time.Minute)("")).To(Equal("east"))
	}
	r.Eventually(east.replicas[0].limits.udpFlows.held.Load).Should(BeNumerically("<=", 4))
}
