package dataplane

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// lingerFor is how long a listener goes on as it was, once it has no peer or is no longer wanted.
	// kube-proxy and the caches of DNS may not have seen yet that the traffic goes elsewhere.
	lingerFor = 30 * time.Second
	// retiredFor is how long its port is then kept from other Services.
	retiredFor = 10 * time.Minute
	// recentFor is how long a listener counts as in use after a connection.
	recentFor = 5 * time.Minute
)

// listener is one port.
type listener struct {
	socket io.Closer
	route  atomic.Pointer[route]
	// usedAt is the time of its last connection, in Unix seconds.
	usedAt atomic.Int64
	// unwanted is set while it lingers. The lock of the listenerSet guards it.
	unwanted *time.Timer
}

func (l *listener) setRoute(next Route) { l.route.Store(l.route.Load().followedBy(next)) }

// serves reports whether it is, or was last, for the same thing as a Route.
func (l *listener) serves(r Route) bool {
	has := l.route.Load().Request
	return has.Key() == r.Request.Key() && has.Protocol == r.Request.Protocol
}

// listenerSet has all that a replica has.
type listenerSet struct {
	proxy *Proxy

	mu     sync.Mutex
	byPort map[int32]*listener
	// wanted has the ports of each Service.
	wanted map[types.NamespacedName][]int32
	// retiredAt has when each port ceased to be wanted.
	retiredAt map[int32]time.Time
	closed    bool
}

func newListenerSet(p *Proxy) *listenerSet {
	return &listenerSet{
		proxy:     p,
		byPort:    map[int32]*listener{},
		wanted:    map[types.NamespacedName][]int32{},
		retiredAt: map[int32]time.Time{},
	}
}

// SetRoutes replaces the listeners of one Service, by their ports. One that cannot be opened holds up no other.
func (p *Proxy) SetRoutes(service types.NamespacedName, routes map[int32]Route) (failures error) {
	all := p.listeners
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.closed {
		return nil
	}
	for _, port := range all.wanted[service] {
		if _, stays := routes[port]; !stays {
			all.linger(port)
		}
	}
	delete(all.wanted, service)
	for port, r := range routes {
		if err := all.set(port, r); err != nil {
			failures = errors.Join(failures, err)
			continue
		}
		all.wanted[service] = append(all.wanted[service], port)
		delete(all.retiredAt, port)
	}
	return failures
}

func (all *listenerSet) set(port int32, r Route) error {
	if l := all.byPort[port]; l != nil {
		switch holder := l.route.Load().Request.Key(); {
		case l.serves(r):
			l.keep()
			l.setRoute(r)
			return nil
		case l.unwanted == nil && holder != r.Request.Key():
			return fmt.Errorf("cannot listen on port %d: that is the listener of %s", port, holder)
		}
		all.close(port)
	}
	l := &listener{}
	l.setRoute(r)
	if err := all.proxy.listen(l, int(port)); err != nil {
		return err
	}
	all.byPort[port] = l
	all.proxy.metrics.listeners.Inc()
	return nil
}

func (p *Proxy) listen(l *listener, port int) error {
	ip := toBind(p.Address.Addr())
	if l.route.Load().Request.Protocol == corev1.ProtocolUDP {
		socket, err := net.ListenUDP("udp", &net.UDPAddr{IP: ip, Port: port})
		if err == nil {
			l.socket = socket
			go p.readDatagrams(l, socket)
		}
		return err
	}
	socket, err := net.ListenTCP("tcp", &net.TCPAddr{IP: ip, Port: port})
	if err == nil {
		l.socket = socket
		go acceptAll(socket, func(client *net.TCPConn) { p.callTCP(l, client) })
	}
	return err
}

func (l *listener) keep() {
	if l.unwanted != nil {
		l.unwanted.Stop()
		l.unwanted = nil
	}
}

func (all *listenerSet) linger(port int32) {
	l := all.byPort[port]
	l.setRoute(Route{Request: l.route.Load().Request})
	var timer *time.Timer
	timer = time.AfterFunc(lingerFor, func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		if l.unwanted == timer {
			all.close(port)
		}
	})
	l.unwanted, all.retiredAt[port] = timer, time.Now()
}

func (all *listenerSet) close(port int32) {
	all.byPort[port].keep()
	all.byPort[port].socket.Close()
	delete(all.byPort, port)
	all.proxy.metrics.listeners.Dec()
}

func (all *listenerSet) closeAll() {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.closed = true
	for port := range all.byPort {
		all.close(port)
	}
}

// Ports are those of a replica's listeners, in no order.
type Ports struct {
	// Listening, Recent and Retired are as in a replicas.Report.
	Listening, Recent, Retired []int32
}

// Ports tells how the listeners are now.
func (p *Proxy) Ports() (ports Ports) {
	all := p.listeners
	all.mu.Lock()
	defer all.mu.Unlock()
	now := time.Now()
	for port, l := range all.byPort {
		if l.unwanted == nil {
			ports.Listening = append(ports.Listening, port)
		}
		if l.usedAt.Load() > now.Add(-recentFor).Unix() {
			ports.Recent = append(ports.Recent, port)
		}
	}
	maps.DeleteFunc(all.retiredAt, func(_ int32, at time.Time) bool { return now.Sub(at) > retiredFor })
	ports.Retired = slices.Collect(maps.Keys(all.retiredAt))
	return ports
}
