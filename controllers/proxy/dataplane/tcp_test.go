package dataplane

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus/testutil"
	corev1 "k8s.io/api/core/v1"

	"atoll.dev/atoll/internal/network"
)

// beReset is a function, since a matcher has state and the tests run side by side.
func beReset() OmegaMatcher { return MatchError(syscall.ECONNRESET) }

func TestBytesArriveWholeAndEachSideMayFinishFirst(t *testing.T) {
	r := newRig(t)
	east, west := r.pair()
	// It answers only once its client has finished.
	endpoint, _ := r.serve(func(conn *net.TCPConn) {
		all, _ := io.ReadAll(conn)
		_, _ = conn.Write(all)
	})
	sent := make([]byte, 5<<20)
	_, _ = rand.Read(sent)

	// West is outbound only, so one of these goes against the way in which the link was dialled.
	for caller, server := range map[*member]*member{west: east, east: west} {
		server.export("cart", endpoint)
		conn := r.dial(caller.imports("cart", server))
		r.Expect(conn.Write(sent)).To(Equal(len(sent)))
		r.Expect(conn.CloseWrite()).To(Succeed())
		received, err := io.ReadAll(conn)
		r.Expect(bytes.Equal(received, sent), err).To(BeTrue())

		metrics := caller.replicas[0].metrics
		r.Expect(testutil.ToFloat64(metrics.bytes.WithLabelValues(outbound, server.id, "shop/cart", "sent"))).
			To(BeEquivalentTo(len(sent)))
		r.Eventually(testutil.ToFloat64).WithArguments(metrics.open.WithLabelValues(outbound, server.id, "shop/cart")).
			Should(BeZero())
	}
}

func TestAFailureIsNotTakenForTheEnd(t *testing.T) {
	r := newRig(t)
	east, west := r.pair()
	endpoint, _ := r.serve(func(conn *net.TCPConn) {
		_, _ = conn.Read(make([]byte, 1))
		_, _ = io.WriteString(conn, "half")
		_ = conn.SetLinger(0)
	})
	east.export("cart", endpoint)
	conn := r.dial(west.imports("cart", east))
	r.Expect(conn.Write([]byte{0})).To(Equal(1))
	_, err := io.ReadAll(conn)
	r.Expect(err).To(beReset())
}

func TestAnEndpointThatRefusesCostsNoConnection(t *testing.T) {
	r := newRig(t)
	east, west := r.pair()
	dead, kill := r.serve(nil)
	kill()
	east.export("cart", dead, r.saying("alive"))
	listener := west.imports("cart", east)
	for range 20 {
		r.Expect(ask(listener)).To(Equal("alive"))
	}
}

func TestAPeerThatCannotServeCostsNoConnection(t *testing.T) {
	r := newRig(t)
	west, east, north, south := r.add("west", 1), r.add("east", 1), r.add("north", 1), r.add("south", 1)
	west.listenAt(west.replicas[0].Address)
	r.link()
	east.export("cart", r.saying("east"))
	north.export("cart")
	south.replicas[0].Close()
	listener := west.imports("cart", east, north, south)
	for range 20 {
		r.Expect(ask(listener)).To(Equal("east"))
	}
}

func TestOnlyWhatIsExportedIsServed(t *testing.T) {
	r := newRig(t)
	east, west := r.pair()
	_, err := ask(west.imports("secret", east))
	r.Expect(err).To(beReset())
	// No peer can make up a series.
	r.Expect(testutil.ToFloat64(east.replicas[0].metrics.errors.WithLabelValues(inbound, "west", "", "NotExported"))).
		To(Equal(1.0))
}

func TestAListenerServesNoOtherMembersPods(t *testing.T) {
	r := newRig(t)
	east, west := r.pair()
	east.export("cart", r.saying("east"))
	listener := west.imports("cart", east)
	view := west.view(0)
	view.Foreign = network.AddressSet([]string{"127.9.0.0/16"})
	west.replicas[0].SetMembers(view)

	_, err := askFrom(netip.MustParseAddr("127.9.0.1"), listener)
	r.Expect(err).To(beReset())
	r.Expect(ask(listener)).To(Equal("east"))
}

func TestAClientKeepsItsEndpointOnEveryReplica(t *testing.T) {
	r := newRig(t)
	west, east, north := r.add("west", 2), r.add("east", 2), r.add("north", 2)
	west.listenAt(west.replicas[0].Address, west.replicas[1].Address)
	r.link()
	for _, m := range []*member{east, north} {
		m.export("cart", r.saying(m.id+"-0"), r.saying(m.id+"-1"))
	}
	for _, p := range west.replicas {
		r.Eventually(p.Reach).Should(HaveField("Linked", HaveLen(2)))
	}
	route := routeTo("cart", corev1.ProtocolTCP, east, north)
	route.Affinity = true
	first, second := r.open(west.replicas[0], route), r.open(west.replicas[1], route)

	seen := map[string]bool{}
	for n := range 80 {
		client := netip.MustParseAddr(fmt.Sprint("127.9.0.", n+1))
		answer, err := askFrom(client, first)
		r.Expect(askFrom(client, second)).To(Equal(answer), "%v", err)
		seen[answer] = true
	}
	r.Expect(seen).To(HaveLen(4))
}

func TestAListenerGoesOnWhileKubeProxyCatchesUp(t *testing.T) {
	r := newRig(t)
	east, west := r.pair()
	east.export("cart", r.saying("east"))
	west.imports("cart", east)
	listener := west.imports("cart") // Routing has given the traffic to others.
	r.Expect(ask(listener)).To(Equal("east"))

	p, service := west.replicas[0], routeTo("cart", "").Request.Key()
	r.Expect(p.SetRoutes(service, nil)).To(Succeed())
	r.Expect(ask(listener)).To(Equal("east"))
	r.Expect(p.Ports()).To(And(HaveField("Listening", BeEmpty()), HaveField("Retired", HaveLen(1))))
}

func TestNoServiceTakesTheListenerOfAnother(t *testing.T) {
	r := newRig(t)
	east, west := r.pair()
	east.export("cart", r.saying("cart"))
	listener := west.imports("cart", east)
	thief := routeTo("thief", corev1.ProtocolTCP, east)
	r.Expect(west.replicas[0].SetRoutes(thief.Request.Key(), map[int32]Route{int32(listener.Port()): thief})).
		To(MatchError(ContainSubstring("shop/cart")))
	r.Expect(ask(listener)).To(Equal("cart"))
}

// flooding returns an endpoint that writes for as long as it is let. Its channel gets a word once a write has waited.
func (r *rig) flooding() (_ netip.AddrPort, blocked chan bool) {
	blocked = make(chan bool, 10)
	address, _ := r.serve(func(conn *net.TCPConn) {
		for chunk := make([]byte, 64<<10); ; {
			waiting := time.AfterFunc(300*time.Millisecond, func() {
				select {
				case blocked <- true:
				default:
				}
			})
			_, err := conn.Write(chunk)
			waiting.Stop()
			if err != nil {
				return
			}
		}
	})
	return address, blocked
}

func TestAStalledReaderStallsNoOther(t *testing.T) {
	r := newRig(t)
	east, west := r.pair()
	flood, blocked := r.flooding()
	east.export("bulk", flood)
	east.export("cart", r.saying(strings.Repeat("x", 1<<20)))
	r.dial(west.imports("bulk", east))
	r.Eventually(blocked).Should(Receive())
	r.Expect(ask(west.imports("cart", east))).To(HaveLen(1 << 20))
}

func TestTooManyStalledReadersAreReset(t *testing.T) {
	r := newRig(t)
	east, west := r.pair(func(o *Options) { o.Limits.Stalled = 1 })
	flood, _ := r.flooding()
	west.export("bulk", flood)
	listener := east.imports("bulk", west)
	for range 3 {
		r.dial(listener)
	}
	p := east.replicas[0]
	r.Eventually(testutil.ToFloat64).WithArguments(p.limits.stalled.refusals).Should(Equal(2.0))
	r.Eventually(p.open.Load).Should(BeEquivalentTo(1))
}

func TestOnePeerCannotTakeAllConnections(t *testing.T) {
	r := newRig(t)
	east := r.add("east", 1, func(o *Options) { o.Limits.Connections = 4 })
	west, north := r.add("west", 1), r.add("north", 1)
	east.listenAt(east.replicas[0].Address)
	r.link()
	east.export("cart", r.echoing())
	ofWest, ofNorth := west.imports("cart", east), north.imports("cart", east)

	var first net.Conn
	for range 3 {
		first = r.dial(ofWest)
		r.Expect(ping(first)).To(Succeed())
	}
	r.Expect(ask(ofWest)).Error().To(beReset())
	r.Expect(ping(r.dial(ofNorth))).To(Succeed())
	r.Expect(ask(ofNorth)).Error().To(beReset())
	r.Expect(ask(east.imports("other", west))).Error().To(beReset())
	r.Expect(testutil.ToFloat64(east.replicas[0].limits.connections.refusals)).To(BeNumerically(">=", 3))

	first.Close()
	r.Eventually(east.replicas[0].limits.connections.held.Load).Should(BeEquivalentTo(3))
	r.Expect(ping(r.dial(ofNorth))).To(Succeed())
}

func TestAnIdleConnectionIsReset(t *testing.T) {
	r := newRig(t)
	east, west := r.pair(func(o *Options) { o.Limits.TCPIdle = 200 * time.Millisecond })
	east.export("cart", r.echoing())
	r.Expect(ask(west.imports("cart", east))).Error().To(beReset())
	r.Expect(testutil.ToFloat64(east.replicas[0].metrics.errors.WithLabelValues(inbound, "west", "shop/cart", "Idle"))).
		To(Equal(1.0))
}

func TestOnePeerCannotTakeAllRoomForStalledReadersOrForCalls(t *testing.T) {
	r := newRig(t)
	east := r.add("east", 1, func(o *Options) { o.Limits.Stalled, o.Limits.Connections = 4, 8 })
	west, north := r.add("west", 1), r.add("north", 1)
	east.listenAt(east.replicas[0].Address)
	r.link()
	flood, _ := r.flooding()
	west.export("bulk", flood)
	west.export("idle", r.echoing())
	north.export("cart", r.echoing())
	p := east.replicas[0]

	for range 4 {
		r.dial(east.imports("bulk", west))
	}
	r.Eventually(testutil.ToFloat64).WithArguments(p.limits.stalled.refusals).Should(Equal(1.0))
	r.Eventually(p.limits.connections.held.Load).Should(BeEquivalentTo(3))

	for range 3 {
		r.Expect(ping(r.dial(east.imports("idle", west)))).To(Succeed())
	}
	r.Expect(ask(east.imports("idle", west))).Error().To(beReset())
	r.Expect(ping(r.dial(east.imports("cart", north)))).To(Succeed())
}
