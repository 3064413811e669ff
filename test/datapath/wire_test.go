//go:build lab

package datapath

import (
	"fmt"
	"net"
	"runtime"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/vishvananda/netns"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/network/datapath"
	"atoll.dev/atoll/internal/network/datapath/kernel"
)

// wire is two members of one Node each, with a Pod on each Node and a router between them.
//
//	east-pod ── east ── router ── west ── west-pod
type wire struct {
	node
	east, west *end
}

// end is one member's Node. Its name is that of its network namespace.
type end struct {
	name, address, pod string
	kernel             *kernel.Kernel
	facts              datapath.Facts
}

// layWire has a part for each member: its name, its Node's network, and the number in its Pods' addresses.
const layWire = `
	ip netns add router
	ip netns exec router sysctl -qw net.ipv4.ip_forward=1
	member() {
		ip netns add $1
		ip netns exec $1 sysctl -qw net.ipv4.ip_forward=1 net.ipv4.conf.all.rp_filter=1
		ip netns exec $1 sysctl -qw net.ipv6.conf.default.accept_dad=0
		ip -n $1 link set lo up
		ip -n $1 link add eth0 up type veth peer name $1 netns router
		ip -n router link set $1 up
		ip -n router address add $2.254/24 dev $1
		ip -n $1 address add $2.11/24 dev eth0
		ip -n $1 route add default via $2.254

		ip netns add $1-pod
		ip netns exec $1-pod sysctl -qw net.ipv6.conf.default.accept_dad=0
		ip -n $1 link add pod up type veth peer name eth0 netns $1-pod
		ip -n $1 address add 10.$3.1.1/24 dev pod
		ip -n $1 address add fd00:$3:0:1::1/64 dev pod
		ip -n $1-pod link set eth0 up
		ip -n $1-pod address add 10.$3.1.2/24 dev eth0
		ip -n $1-pod address add fd00:$3:0:1::2/64 dev eth0
		ip -n $1-pod route add default via 10.$3.1.1
		ip -n $1-pod route add default via fd00:$3:0:1::1
	}
	member east 198.51.100 101
	member west 192.0.2 102`

func newWire(t *testing.T) wire {
	w := wire{
		node: node{WithT: NewWithT(t)},
		east: &end{name: "east", address: "198.51.100.11", pod: "10.101.1.2"},
		west: &end{name: "west", address: "192.0.2.11", pod: "10.102.1.2"},
	}
	t.Cleanup(func() { w.sh("ip -all netns delete") })
	w.sh(layWire)
	for _, e := range []*end{w.east, w.west} {
		e.kernel = &kernel.Kernel{StateDir: t.TempDir()}
		w.answerIn(t, e)
	}
	return w
}

// within runs do in a network namespace. So do the sockets that it makes.
func (w wire) within(name string, do func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := netns.Get()
	w.Expect(err).NotTo(HaveOccurred())
	defer home.Close()
	there, err := netns.GetFromName(name)
	w.Expect(err).NotTo(HaveOccurred())
	defer there.Close()
	w.Expect(netns.Set(there)).To(Succeed())
	defer func() { w.Expect(netns.Set(home)).To(Succeed()) }()
	do()
}

// answerIn has a Pod send back every datagram.
func (w wire) answerIn(t *testing.T, e *end) {
	w.within(e.name+"-pod", func() {
		socket, err := net.ListenPacket("udp4", ":7")
		w.Expect(err).NotTo(HaveOccurred())
		t.Cleanup(func() { socket.Close() })
		go func() {
			text := make([]byte, 32)
			for n, from, err := socket.ReadFrom(text); err == nil; n, from, err = socket.ReadFrom(text) {
				_, _ = socket.WriteTo(text[:n], from) // The caller sees what is lost.
			}
		}()
	})
}

// connect builds the tunnel.
func (w wire) connect(mode v1alpha1.TunnelMode) {
	w.plan(w.east, w.west, mode)
	w.plan(w.west, w.east, mode)
	w.apply(w.east)
	w.apply(w.west)
}

func (w wire) plan(own, other *end, mode v1alpha1.TunnelMode) {
	podCIDRs := func(e *end) []string { return []string{e.pod + "/24"} }
	f := west(gateway, mode)
	f.Nodes = f.Nodes[gateway : gateway+1]
	f.Node.Spec.PodCIDRs, f.Node.Status.Addresses[0].Address = podCIDRs(own), own.address
	f.Gateway.Spec.GatewayIP = own.address
	f.Set.Spec.ClusterID, f.Set.Spec.Ingress, f.Set.Status.PodCIDRs = own.name, v1alpha1.IngressAll, podCIDRs(own)
	f.Set.Status.Peers[0].ClusterID = other.name
	f.Imports[0] = peer(other.name, other.address, podCIDRs(other)...)
	key, err := other.kernel.PublicKey()
	w.Expect(err).NotTo(HaveOccurred())
	f.Imports[0].Spec.Gateways[0].PublicKey = key
	own.facts = f
}

func (w wire) apply(e *end) (changes []string) {
	w.within(e.name, func() {
		var err error
		changes, err = e.kernel.Apply(datapath.Make(e.facts))
		w.Expect(err).NotTo(HaveOccurred())
	})
	return changes
}

// restart is an agent's: all that it keeps is its key. It returns what the new one changes.
func (w wire) restart(e *end) (changes []string) {
	e.kernel = &kernel.Kernel{StateDir: e.kernel.StateDir}
	return w.apply(e)
}

// caller sends datagrams from one Pod to the other.
type caller struct{ net.Conn }

func (w wire) caller(t *testing.T, from, to *end) (c caller) {
	w.within(from.name+"-pod", func() {
		var err error
		c.Conn, err = net.Dial("udp4", to.pod+":7")
		w.Expect(err).NotTo(HaveOccurred())
		t.Cleanup(func() { c.Close() })
	})
	return c
}

// call sends one datagram, and fails unless that very one comes back.
func (c caller) call() error {
	sent := fmt.Sprint(time.Now().UnixNano())
	if _, err := c.Write([]byte(sent)); err != nil {
		return err
	}
	if err := c.SetReadDeadline(time.Now().Add(3 * time.Second)); err != nil {
		return err
	}
	for answer := make([]byte, 32); ; {
		if n, err := c.Read(answer); err != nil || string(answer[:n]) == sent {
			return err
		}
	}
}

// expectNoLossDuring calls without a pause while do runs, and once more after it.
func (w wire) expectNoLossDuring(c caller, do func()) {
	done, result := make(chan struct{}), make(chan error, 1)
	go func() {
		for {
			select {
			case <-done:
				result <- c.call()
				return
			default:
				if err := c.call(); err != nil {
					result <- err
					return
				}
			}
		}
	}()
	do()
	close(done)
	w.Expect(<-result).To(Succeed())
}

func expectRestartsLoseNoPacket(t *testing.T, mode v1alpha1.TunnelMode) {
	w := newWire(t)
	w.connect(mode)
	c := w.caller(t, w.east, w.west)
	w.Eventually(c.call, time.Minute).Should(Succeed())
	w.expectNoLossDuring(c, func() {
		for range 5 {
			w.Expect(w.restart(w.east)).To(BeEmpty())
			w.Expect(w.restart(w.west)).To(BeEmpty())
		}
	})
}

func TestARestartLosesNoPacketOfVXLAN(t *testing.T) {
	expectRestartsLoseNoPacket(t, v1alpha1.TunnelVXLAN)
}
