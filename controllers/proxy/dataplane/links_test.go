package dataplane

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus/testutil"
	corev1 "k8s.io/api/core/v1"

	"atoll.dev/atoll/internal/network/proxy/keys"
	"atoll.dev/atoll/internal/network/proxy/wire"
)

// dialAs makes a link to a member's first replica, with some keys and under some name.
func (r *rig) dialAs(clusterID string, own []keys.Key, to *member) (*wire.Link, error) {
	identity, err := wire.NewIdentity(clusterID, "visitor", own)
	r.Expect(err).NotTo(HaveOccurred())
	connect := func(context.Context) (net.Conn, error) { return dialFrom(localhost, to.replicas[0].Address) }
	remote := wire.Remote{ClusterID: to.id, PublicKeys: to.published.PublicKeys}
	link, err := wire.Dial(r.t.Context(), identity, remote, connect, wire.Options{})
	if err == nil {
		r.t.Cleanup(link.Close)
	}
	return link, err
}

func TestOnlyAPublishedKeyLinksUnderAMembersName(t *testing.T) {
	r := newRig(t)
	east, west := r.pair()
	stranger := []keys.Key{r.newKey()}
	for name, own := range map[string][]keys.Key{"west": stranger, "south": stranger, "east": west.keys} {
		r.Expect(r.dialAs(name, own, east)).Error().To(MatchError(wire.ErrKeyRefused), name)
	}
	r.Eventually(testutil.ToFloat64).
		WithArguments(east.replicas[0].metrics.refusals.WithLabelValues(reasonUnknownKey)).Should(Equal(3.0))
	r.Expect(r.dialAs("west", west.keys, east)).Error().NotTo(HaveOccurred())
}

func TestAnotherMemberAtAPeersAddressIsNotTakenForIt(t *testing.T) {
	r := newRig(t)
	west, east, north := r.add("west", 1), r.add("east", 1), r.add("north", 1)
	north.listenAt(north.replicas[0].Address)
	east.listenAt(north.replicas[0].Address)
	r.tell()
	r.Eventually(west.replicas[0].Reach).Should(And(
		HaveField("Linked", ConsistOf("north")),
		HaveField("Unreached", HaveKeyWithValue("east", ContainSubstring("its key is not")))))
}

func TestAPeerCannotHaveAStreamHandedOn(t *testing.T) {
	r := newRig(t)
	east, west, north := r.add("east", 1), r.add("west", 1), r.add("north", 1)
	east.listenAt(east.replicas[0].Address)
	r.link()
	north.export("cart", r.saying("north"))
	link, err := r.dialAs("west", west.keys, east)
	r.Expect(err).NotTo(HaveOccurred())
	request := routeTo("cart", corev1.ProtocolTCP).Request
	request.Peer = "north"
	r.Expect(link.Open(t.Context(), request)).Error().To(MatchError(wire.BadRequest))
}

func TestAReplicaWithNoLinkUsesItsSiblings(t *testing.T) {
	r := newRig(t)
	east, north := r.add("east", 2), r.add("north", 2)
	east.listenAt(r.tap(east.replicas[0].Address).address) // It always chooses the same replica.
	r.link()
	north.export("cart", r.saying("north"))
	r.Expect(ask(r.open(east.replicas[1], routeTo("cart", corev1.ProtocolTCP, north)))).To(Equal("north"))
	r.Expect(east.replicas[1].Reach().Linked).To(BeEmpty())
}

func TestTheWireShowsNeitherPayloadNorNames(t *testing.T) {
	r := newRig(t)
	east, west := r.add("east", 1), r.add("west", 1)
	tap := r.tap(east.replicas[0].Address)
	east.listenAt(tap.address)
	r.link()
	east.export("payroll", r.saying("a secret answer"))
	r.Expect(ask(west.imports("payroll", east))).To(Equal("a secret answer"))

	tap.mu.Lock()
	defer tap.mu.Unlock()
	r.Expect(string(tap.seen)).To(And(Not(BeEmpty()), Not(MatchRegexp("secret|payroll|west|east"))))
}

func TestASilentLinkGetsNoNewConnectionAndKeepsItsOpenOnes(t *testing.T) {
	r := newRig(t)
	east, west := r.add("east", 1), r.add("west", 1)
	tap := r.tap(east.replicas[0].Address)
	east.listenAt(tap.address)
	r.link()
	east.export("cart", r.echoing())
	conn := r.dial(west.imports("cart", east))
	r.Expect(ping(conn)).To(Succeed())

	thaw := r.freeze(tap)
	r.Eventually(west.replicas[0].Reach).Should(HaveField("Unreached", HaveKey("east")))
	thaw()
	r.Eventually(west.replicas[0].Reach).Should(HaveField("Linked", ConsistOf("east")))
	r.Expect(ping(conn)).To(Succeed())
}

func TestAReplicaThatLosesPowerCostsNoNewConnection(t *testing.T) {
	r := newRig(t)
	east, west := r.add("east", 2), r.add("west", 1)
	doomed := r.tap(east.replicas[0].Address)
	east.listenAt(doomed.address, east.replicas[1].Address)
	r.link()
	for _, p := range east.replicas {
		r.Eventually(p.Reach).Should(HaveField("Linked", ConsistOf("west")))
	}
	east.export("cart", r.saying("east"))
	listener := west.imports("cart", east)

	r.freeze(doomed)
	for range 10 {
		r.Expect(ask(listener)).To(Equal("east"))
	}
}

func TestAReplicaThatStopsFinishesItsConnectionsAndFailsNoNewOne(t *testing.T) {
	r := newRig(t)
	east, west := r.add("east", 2), r.add("west", 1)
	leaving, staying := east.replicas[0], east.replicas[1]
	east.listenAt(r.tap(leaving.Address, staying.Address).address)
	r.link()
	east.export("cart", r.saying("east"))
	east.export("echo", r.echoing())
	open := r.dial(west.imports("echo", east))
	r.Expect(ping(open)).To(Succeed())
	stop := r.keepAsking(west.imports("cart", east))

	leaving.Drain()
	r.Eventually(staying.Reach).Should(HaveField("Linked", ConsistOf("west")))
	finished := make(chan bool)
	go func() {
		leaving.Finish(t.Context())
		leaving.Close()
		close(finished)
	}()
	r.Consistently(finished, "500ms").ShouldNot(BeClosed())
	r.Expect(ping(open)).To(Succeed())
	open.Close()
	r.Eventually(finished).Should(BeClosed())
	r.Expect(stop()).To(BeEmpty())
}

func TestAKeyIsRotatedWithNoFailure(t *testing.T) {
	for _, rotating := range []int{0, 1} {
		t.Run([]string{"of the side that is dialled", "of the side that dials"}[rotating], func(t *testing.T) {
			r := newRig(t)
			east, west := r.pair()
			east.export("cart", r.saying("east"))
			east.export("echo", r.echoing())
			open := r.dial(west.imports("echo", east))
			r.Expect(ping(open)).To(Succeed())
			stop := r.keepAsking(west.imports("cart", east))
			m, old := r.members[rotating], r.members[rotating].keys

			m.keys = append(m.keys, r.newKey())
			r.tell()
			r.Consistently(m.replicas[0].Reach, "500ms").Should(HaveField("OnOldKey", HaveLen(1)))
			m.published.PublicKeys = keys.Public(m.keys)
			r.tell()
			r.Eventually(m.replicas[0].Reach).Should(HaveField("OnOldKey", BeEmpty()))
			m.keys = m.keys[1:]
			m.published.PublicKeys = keys.Public(m.keys)
			r.tell()

			r.Consistently(ping, "500ms").WithArguments(open).Should(Succeed())
			r.Expect(stop()).To(BeEmpty())
			if m == west {
				r.Expect(r.dialAs("west", old, east)).Error().To(MatchError(wire.ErrKeyRefused))
			}
		})
	}
}

func TestALinkWhoseKeyIsGoneOpensNothing(t *testing.T) {
	r := newRig(t)
	east, west := r.pair()
	east.export("cart", r.echoing())
	link, err := r.dialAs("west", west.keys, east)
	r.Expect(err).NotTo(HaveOccurred())
	request := routeTo("cart", corev1.ProtocolTCP).Request
	r.Expect(link.Open(t.Context(), request)).Error().NotTo(HaveOccurred()) // It keeps the link from closing.

	west.published.PublicKeys = keys.Public([]keys.Key{r.newKey()})
	r.tell()
	r.Expect(link.Open(t.Context(), request)).Error().To(MatchError(wire.NoLink))
}

func TestARemovedMembersConnectionsEnd(t *testing.T) {
	r := newRig(t)
	east, west := r.pair()
	east.export("cart", r.echoing())
	conn := r.dial(west.imports("cart", east))
	r.Expect(ping(conn)).To(Succeed())

	view := east.view(0)
	view.Peers = nil
	east.replicas[0].SetMembers(view)
	_, err := io.ReadAll(conn)
	r.Expect(err).To(beReset())
	r.Eventually(west.replicas[0].Reach).
		Should(HaveField("Unreached", HaveKeyWithValue("east", ContainSubstring("does not know this cluster's key"))))
}

func TestHandshakesAndLinksAreBounded(t *testing.T) {
	r := newRig(t)
	east, west := r.add("east", 1, func(o *Options) { o.Limits.Handshakes, o.Limits.Links = 1, 1 }), r.add("west", 1)
	r.tell()
	limits := east.replicas[0].limits

	mute := r.dial(east.replicas[0].Address)
	r.Eventually(limits.handshakes.held.Load).Should(BeEquivalentTo(1))
	r.Expect(ask(east.replicas[0].Address)).To(BeEmpty())
	r.Expect(testutil.ToFloat64(limits.handshakes.refusals)).To(Equal(1.0))
	mute.Close()
	r.Eventually(limits.handshakes.held.Load).Should(BeZero())

	r.Expect(r.dialAs("west", west.keys, east)).Error().NotTo(HaveOccurred())
	r.Eventually(east.replicas[0].Reach).Should(HaveField("Linked", HaveLen(1)))
	second, err := r.dialAs("west", west.keys, east)
	r.Expect(err).NotTo(HaveOccurred())
	r.Eventually(second.Closed()).Should(BeClosed())
	r.Expect(testutil.ToFloat64(limits.links.refusals)).To(Equal(1.0))
}

// connectProxy serves CONNECT for one user, and resolves one name.
func (r *rig) connectProxy(name string, to netip.AddrPort) netip.AddrPort {
	address, _ := r.serve(func(client *net.TCPConn) {
		request, err := http.ReadRequest(bufio.NewReader(client))
		if err != nil {
			return
		}
		request.Header.Set("Authorization", request.Header.Get("Proxy-Authorization"))
		if _, password, _ := request.BasicAuth(); password != "right" || request.Host != name {
			_, _ = io.WriteString(client, "HTTP/1.1 407 Who are you\r\n\r\n")
			return
		}
		if server, err := dialFrom(localhost, to); err == nil {
			_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
			tap := &wiretap{}
			go tap.copy(server, client)
			tap.copy(client, server)
		}
	})
	return address
}

func TestALinkGoesThroughAnHTTPProxy(t *testing.T) {
	r := newRig(t)
	east := r.add("east", 1)
	east.published.Addresses = []string{"east.invalid:4873"}
	via := r.connectProxy(east.published.Addresses[0], east.replicas[0].Address)
	with := func(password string) func(*Options) {
		proxy := &url.URL{Scheme: "http", Host: via.String(), User: url.UserPassword("atoll", password)}
		return func(o *Options) { o.ProxyFor = func(*url.URL) (*url.URL, error) { return proxy, nil } }
	}
	west, north := r.add("west", 1, with("right")), r.add("north", 1, with("wrong"))
	r.tell()

	west.export("cart", r.saying("west"))
	r.Eventually(east.replicas[0].Reach).Should(HaveField("Linked", ConsistOf("west")))
	r.Expect(ask(east.imports("cart", west))).To(Equal("west"))
	r.Eventually(north.replicas[0].Reach).Should(HaveField("Unreached",
		HaveKeyWithValue("east", And(ContainSubstring("407"), Not(ContainSubstring("wrong"))))))
}

func TestAPeersAddressCannotLeadIntoTheReplicaItself(t *testing.T) {
	r := newRig(t)
	own := r.saying("local")
	p := &Proxy{Options: Options{Address: netip.MustParseAddrPort("[::]:4873")}}
	r.Expect(p.connectToPeer(t.Context(), own.String())).Error().To(MatchError(errNotRemote))
}

func TestALinkServesUntilThePeerHasLearntOfAKeyThatWasReplaced(t *testing.T) {
	r := newRig(t)
	east, west := r.pair()
	east.export("cart", r.saying("east"))
	listener := west.imports("cart", east)
	east.keys = []keys.Key{r.newKey()}
	r.tell()
	r.Consistently(west.replicas[0].Reach, "3s").Should(HaveField("Linked", ConsistOf("east")))
	r.Expect(ask(listener)).To(Equal("east"))
}
