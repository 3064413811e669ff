package dataplane

import (
	"context"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/network/proxy/keys"
	"atoll.dev/atoll/internal/network/proxy/wire"
)

func TestMain(m *testing.M) {
	SetDefaultEventuallyTimeout(30 * time.Second)
	SetDefaultEventuallyPollingInterval(10 * time.Millisecond)
	os.Exit(m.Run())
}

// rig is some members, whose replicas all run in this process. Each has a loopback address of its own.
type rig struct {
	*WithT
	t       *testing.T
	members []*member
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	return &rig{WithT: NewWithT(t), t: t}
}

type member struct {
	rig      *rig
	id       string
	keys     []keys.Key
	replicas []*Proxy
	// published is what its peers know of it.
	published v1alpha1.ProxyInfo

	mu sync.Mutex
	// exported has the endpoints of each Service, by its name.
	exported map[string][]netip.AddrPort
	// barred is the one member that may call nothing.
	barred string
}

func newLoopback() netip.Addr {
	return netip.AddrFrom4([4]byte{127, byte(200 + rand.N(50)), byte(rand.N(256)), byte(1 + rand.N(250))})
}

func (r *rig) newKey() keys.Key {
	entry, err := keys.Generate()
	r.Expect(err).NotTo(HaveOccurred())
	key, err := keys.Parse(entry)
	r.Expect(err).NotTo(HaveOccurred())
	return key
}

// add starts a member that is outbound only, until it is given an address.
func (r *rig) add(id string, replicas int, changes ...func(*Options)) *member {
	m := &member{rig: r, id: id, keys: []keys.Key{r.newKey()}, exported: map[string][]netip.AddrPort{}}
	m.published.PublicKeys = keys.Public(m.keys)
	for range replicas {
		o := Options{
			Address:   netip.AddrPortFrom(newLoopback(), 0),
			Limits:    DefaultLimits,
			Endpoints: m.endpoints,
			Admits:    m.admits,
			Metrics:   prometheus.NewRegistry(),
			Log:       logr.Discard(),
		}
		for _, change := range changes {
			change(&o)
		}
		p, err := Start(o)
		r.Expect(err).NotTo(HaveOccurred())
		r.t.Cleanup(p.Close)
		m.replicas = append(m.replicas, p)
	}
	r.members = append(r.members, m)
	return m
}

// pair returns two members of one replica each, of which the first can be dialled.
func (r *rig) pair(changes ...func(*Options)) (east, west *member) {
	east, west = r.add("east", 1, changes...), r.add("west", 1)
	east.listenAt(east.replicas[0].Address)
	r.link()
	return east, west
}

func (m *member) listenAt(addresses ...netip.AddrPort) {
	m.published.Addresses = nil
	for _, address := range addresses {
		m.published.Addresses = append(m.published.Addresses, address.String())
	}
}

func replicaName(i int) string { return string(rune('a' + i)) }

func (m *member) view(replica int) Members {
	identity, err := wire.NewIdentity(m.id, replicaName(replica), m.keys)
	m.rig.Expect(err).NotTo(HaveOccurred())
	view := Members{Identity: identity, Peers: map[string]v1alpha1.ProxyInfo{}, Siblings: map[string]string{}}
	for _, peer := range m.rig.members {
		if peer != m {
			view.Peers[peer.id] = peer.published
		}
	}
	for i, sibling := range m.replicas {
		if i != replica {
			view.Siblings[replicaName(i)] = sibling.Address.String()
		}
	}
	return view
}

// tell has every replica learn how things are.
func (r *rig) tell() {
	for _, m := range r.members {
		for i, p := range m.replicas {
			p.SetMembers(m.view(i))
		}
	}
}

// link is tell, and waits until the first replica of each member has a link.
func (r *rig) link() {
	r.tell()
	for _, m := range r.members {
		r.Eventually(m.replicas[0].Reach).ShouldNot(HaveField("Linked", BeEmpty()))
	}
}

func (m *member) export(service string, endpoints ...netip.AddrPort) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.exported[service] = endpoints
}

func (m *member) endpoints(request wire.Request) ([]netip.AddrPort, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch endpoints, exported := m.exported[request.Service]; {
	case !exported:
		return nil, wire.NotExported
	case len(endpoints) == 0:
		return nil, wire.NoEndpoint
	default:
		return endpoints, nil
	}
}

func (m *member) admits(caller string, _ types.NamespacedName) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return caller != m.barred
}

func (m *member) bar(caller string) {
	m.mu.Lock()
	m.barred = caller
	m.mu.Unlock()
	for _, p := range m.replicas {
		p.Readmit()
	}
}

func routeTo(service string, protocol corev1.Protocol, peers ...*member) Route {
	route := Route{
		Request: wire.Request{Namespace: "shop", Service: service, Port: 80, Protocol: protocol},
		IPv4:    Peers{},
	}
	for _, peer := range peers {
		route.IPv4[peer.id] = Behind(1)
	}
	return route
}

// open gives a replica a listener, and returns its address. The port is the same for the same name.
func (r *rig) open(p *Proxy, route Route) netip.AddrPort {
	port := 10000 + int32(route.Request.Service[0])
	r.Expect(p.SetRoutes(route.Request.Key(), map[int32]Route{port: route})).To(Succeed())
	return netip.AddrPortFrom(p.Address.Addr(), uint16(port))
}

// imports returns the listener of a member's first replica for a TCP Service.
func (m *member) imports(service string, peers ...*member) netip.AddrPort {
	return m.rig.open(m.replicas[0], routeTo(service, corev1.ProtocolTCP, peers...))
}

// serve runs a TCP server until stop is called or the test ends.
func (r *rig) serve(handle func(*net.TCPConn)) (_ netip.AddrPort, stop func()) {
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(newLoopback(), 0)))
	r.Expect(err).NotTo(HaveOccurred())
	stop = func() { listener.Close() }
	r.t.Cleanup(stop)
	go acceptAll(listener, func(conn *net.TCPConn) {
		defer conn.Close()
		handle(conn)
	})
	return listener.Addr().(*net.TCPAddr).AddrPort(), stop
}

// saying returns an endpoint that answers every connection with a word.
func (r *rig) saying(word string) netip.AddrPort {
	address, _ := r.serve(say(word))
	return address
}

func say(word string) func(*net.TCPConn) {
	return func(conn *net.TCPConn) { _, _ = io.WriteString(conn, word) }
}

func (r *rig) echoing() netip.AddrPort {
	address, _ := r.serve(func(conn *net.TCPConn) { _, _ = io.Copy(conn, conn) })
	return address
}

func dialFrom(client netip.Addr, address netip.AddrPort) (*net.TCPConn, error) {
	conn, err := net.DialTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(client, 0)),
		net.TCPAddrFromAddrPort(address))
	if err != nil {
		return nil, err
	}
	return conn, conn.SetDeadline(time.Now().Add(time.Minute))
}

var localhost = netip.MustParseAddr("127.0.0.1")

func (r *rig) dial(address netip.AddrPort) *net.TCPConn {
	conn, err := dialFrom(localhost, address)
	r.Expect(err).NotTo(HaveOccurred())
	r.t.Cleanup(func() { conn.Close() })
	return conn
}

// ask returns all that a server says on a new connection.
func ask(address netip.AddrPort) (string, error) { return askFrom(localhost, address) }

func askFrom(client netip.Addr, address netip.AddrPort) (string, error) {
	conn, err := dialFrom(client, address)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	answer, err := io.ReadAll(conn)
	return string(answer), err
}

// ping sends a word to an endpoint that echoes.
func ping(conn net.Conn) error {
	if _, err := io.WriteString(conn, "ping"); err != nil {
		return err
	}
	_, err := io.ReadFull(conn, make([]byte, len("ping")))
	return err
}

// keepAsking calls over and over until the result is called. That returns the failures.
func (r *rig) keepAsking(address netip.AddrPort) (stop func() []error) {
	ctx, cancel := context.WithCancel(r.t.Context())
	done := make(chan []error, 1)
	go func() {
		var failures []error
		for ticks := time.Tick(5 * time.Millisecond); ctx.Err() == nil; <-ticks {
			if _, err := ask(address); err != nil {
				failures = append(failures, err)
			}
		}
		done <- failures
	}()
	return func() []error {
		cancel()
		return <-done
	}
}

// wiretap stands between two members, as a load balancer or the network does.
type wiretap struct {
	address netip.AddrPort
	// frozen is held for writing while nothing gets through.
	frozen sync.RWMutex

	mu   sync.Mutex
	seen []byte
}

// tap leads each connection to the next of some addresses that takes it.
func (r *rig) tap(backends ...netip.AddrPort) *wiretap {
	w := &wiretap{}
	w.address, _ = r.serve(func(client *net.TCPConn) {
		for _, backend := range backends {
			if server, err := dialFrom(localhost, backend); err == nil {
				go w.copy(server, client)
				w.copy(client, server)
				return
			}
		}
	})
	return w
}

func (w *wiretap) copy(to, from net.Conn) {
	defer to.Close()
	_, _ = io.Copy(io.MultiWriter(w, to), from)
}

func (w *wiretap) Write(data []byte) (int, error) {
	w.frozen.RLock()
	defer w.frozen.RUnlock()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.seen = append(w.seen, data...)
	return len(data), nil
}

// freeze lets nothing through, and closes nothing, until the result is called or the test ends.
func (r *rig) freeze(w *wiretap) (thaw func()) {
	w.frozen.Lock()
	thaw = sync.OnceFunc(w.frozen.Unlock)
	r.t.Cleanup(thaw)
	return thaw
}
