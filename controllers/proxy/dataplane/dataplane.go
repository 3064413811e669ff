package dataplane

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"atoll.dev/atoll/internal/access/refusals"
	"atoll.dev/atoll/internal/network/proxy/wire"
)

// Options describe a replica.
type Options struct {
	// Address is where it takes links. Its listeners have the same IP, and its own connections come from that.
	Address netip.AddrPort
	Limits  Limits
	// Endpoints returns the addresses that may serve a Request, or else a wire.Refusal.
	Endpoints func(wire.Request) ([]netip.AddrPort, error)
	// Admits reports whether a member may call a Service. Readmit must follow any change of that.
	Admits func(caller string, service types.NamespacedName) bool
	// ProxyFor returns the HTTP proxy through which a peer's address is dialled, if any. It may be nil.
	ProxyFor func(*url.URL) (*url.URL, error)
	Metrics  prometheus.Registerer
	Log      logr.Logger
}

// Proxy is one replica.
type Proxy struct {
	Options
	// ctx ends with Close.
	ctx    context.Context
	cancel context.CancelFunc

	metrics   *metrics
	limits    *limits
	linkPort  net.Listener
	links     *links
	listeners *listenerSet
	served    *served
	// finishing is set once no new connection is taken. open counts the TCP connections that remain.
	finishing atomic.Bool
	open      atomic.Int64
}

// Start returns a replica that has bound its address. It refuses every link until SetMembers is called.
func Start(o Options) (*Proxy, error) {
	linkPort, err := net.ListenTCP("tcp", &net.TCPAddr{IP: toBind(o.Address.Addr()), Port: int(o.Address.Port())})
	if err != nil {
		return nil, err
	}
	p := &Proxy{Options: o, linkPort: linkPort, metrics: newMetrics(o.Metrics)}
	p.Address = netip.AddrPortFrom(o.Address.Addr(), linkPort.Addr().(*net.TCPAddr).AddrPort().Port())
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.limits = newLimits(o.Limits, p.metrics)
	p.links = newLinks(p)
	p.listeners = newListenerSet(p)
	p.served = newServed(refusals.NewRecorder(o.Metrics, o.Log))
	go acceptAll(linkPort, p.acceptLink)
	return p, nil
}

// toBind returns nil for all addresses. With "::" Go would fail on a Node whose kernel has no IPv6.
func toBind(address netip.Addr) net.IP {
	if address.IsUnspecified() {
		return nil
	}
	return address.AsSlice()
}

// acceptPause follows a failed accept, as when the process has no file descriptor left.
const acceptPause = 50 * time.Millisecond

// acceptAll calls handle for each connection, until the listener is closed.
func acceptAll(listener *net.TCPListener, handle func(*net.TCPConn)) {
	for {
		conn, err := listener.AcceptTCP()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(acceptPause)
		default:
			go handle(conn)
		}
	}
}

// Drain asks peers and siblings to use other replicas, and takes no new link. All else goes on.
func (p *Proxy) Drain() {
	p.linkPort.Close()
	p.links.drain()
}

// Finish takes no new connection, and waits until those that are open have ended, or ctx does.
func (p *Proxy) Finish(ctx context.Context) {
	p.finishing.Store(true)
	p.listeners.closeAll()
	// The first look waits too, for a connection that was accepted and is not counted yet.
	_ = wait.PollUntilContextCancel(ctx, 100*time.Millisecond, false, func(context.Context) (bool, error) {
		return p.open.Load() == 0, nil
	})
	p.links.finish(ctx)
}

// Close ends everything at once.
func (p *Proxy) Close() {
	p.cancel()
	p.linkPort.Close()
	p.listeners.closeAll()
}

// Forget drops the metrics of a Service that is neither imported nor exported any more.
func (p *Proxy) Forget(service types.NamespacedName) {
	p.metrics.forget(prometheus.Labels{labelService: service.String()})
	p.served.refusals.Forget(service)
}
