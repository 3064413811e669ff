package dataplane

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"atoll.dev/atoll/internal/network/proxy/wire"
)

// relinkWithin is how long a member whose link was closed counts as being tried. One that falls silent gets no time.
const relinkWithin = time.Second

// links are all that a replica has.
type links struct {
	proxy   *Proxy
	options wire.Options
	members atomic.Pointer[Members]

	mu sync.RWMutex
	// remotes are by cluster ID.
	remotes  map[string]*remote
	draining bool
}

func newLinks(p *Proxy) *links {
	l := &links{proxy: p, remotes: map[string]*remote{}}
	l.options = wire.Options{Windows: wire.NewWindows(windowBudget), Changed: l.changed}
	l.members.Store(&Members{})
	promauto.With(p.Metrics).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "atoll_proxy_window_free_bytes",
		Help: "Memory that is left for the windows of fast connections on long links.",
	}, func() float64 { return float64(l.options.Windows.Free()) })
	return l
}

// pins implements wire.Pins.
func (l *links) pins(clusterID string) []string {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if r := l.remotes[clusterID]; r != nil {
		return r.keys
	}
	return nil
}

// acceptLink serves a connection to the link port, for as long as it lasts.
func (p *Proxy) acceptLink(conn *net.TCPConn) {
	identity := p.links.members.Load().Identity
	if identity == nil || !p.limits.handshakes.take(1) {
		conn.Close()
		return
	}
	link, err := wire.Accept(p.ctx, identity, p.links.pins, conn, p.links.options)
	p.limits.handshakes.give(1)
	switch {
	case err == nil:
		p.links.add(link)
	case errors.Is(err, wire.ErrUnknownKey):
		p.metrics.refusals.WithLabelValues(reasonUnknownKey).Inc()
	case !errors.Is(err, io.EOF) && !isReset(err): // Those are a load balancer's health checks.
		p.metrics.refusals.WithLabelValues(reasonBadHandshake).Inc()
	}
}

// add takes a new link into use.
func (l *links) add(link *wire.Link) {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := l.remotes[link.ClusterID]
	if r == nil || !r.trusts(link) || !link.Dialled && !r.accepted.take(1) {
		go link.Close()
		return
	}
	if link.Dialled && r.hasDialled(link) {
		link.Retire() // The other side may have begun to use it.
	}
	if l.draining {
		link.Drain()
	}
	if len(r.heard()) == 0 {
		l.proxy.Log.Info("Linked", "cluster", link.ClusterID, "replica", link.Replica)
	}
	r.links = append(r.links, link)
	go l.serve(r, link)
}

// serve takes the streams of a link until that ends, and then forgets it.
func (l *links) serve(r *remote, link *wire.Link) {
	defer context.AfterFunc(r.ctx, link.Close)()
	for stream, err := link.Accept(); err == nil; stream, err = link.Accept() {
		l.proxy.acceptStream(stream, r.shares)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	r.links = slices.DeleteFunc(r.links, func(other *wire.Link) bool { return other == link })
	if !link.Dialled {
		r.accepted.give(1)
	}
	if !link.Late() {
		r.triedUntil = time.Now().Add(relinkWithin)
	}
	if len(r.heard()) == 0 {
		l.proxy.Log.Info("The last link has ended", "cluster", link.ClusterID)
	}
	if !link.Draining() || len(r.usable()) == 0 {
		r.wake()
	}
}

// changed has the dialers look again. A link that the other side retires
// as one too many is no news, or each such link would cause the next.
func (l *links) changed(link *wire.Link) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	r := l.remotes[link.ClusterID]
	if r == nil {
		return
	}
	replaced := slices.ContainsFunc(r.heard(), func(other *wire.Link) bool {
		return other != link && other.Replica == link.Replica && !other.Draining()
	})
	if !replaced {
		r.wake()
	}
}

// sharesOf reports false for a member that is gone.
func (l *links) sharesOf(clusterID string) (shares, bool) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if r := l.remotes[clusterID]; r != nil {
		return r.shares, true
	}
	return shares{}, false
}

// trusts reports whether a link may carry new streams.
func (l *links) trusts(link *wire.Link) bool {
	return slices.Contains(l.pins(link.ClusterID), link.Key)
}

// open returns a stream on one of this replica's own links to a member, or else a wire.Refusal.
func (l *links) open(ctx context.Context, clusterID string, request wire.Request) (*wire.Stream, error) {
	l.mu.RLock()
	var candidates []*wire.Link
	if r := l.remotes[clusterID]; r != nil {
		candidates = r.best()
	}
	l.mu.RUnlock()

	var failure error = wire.NoLink
	for _, link := range candidates {
		stream, err := link.Open(ctx, request)
		switch {
		case errors.Is(err, wire.Overloaded):
			failure = err
		case !errors.Is(err, wire.NoLink):
			return stream, err
		}
	}
	return nil, failure
}

// openAnyhow is open. With no link of its own it hands the stream to a
// sibling, since a load balancer may always choose the same replica.
func (l *links) openAnyhow(ctx context.Context, peer string, request wire.Request) (*wire.Stream, error) {
	stream, err := l.open(ctx, peer, request)
	identity := l.members.Load().Identity
	if !errors.Is(err, wire.NoLink) || identity == nil {
		return stream, err
	}
	request.Peer = peer
	return l.open(ctx, identity.ClusterID, request)
}

func (l *links) all() (all []*wire.Link) {
	for _, r := range l.remotes {
		all = append(all, r.links...)
	}
	return all
}

func (l *links) drain() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.draining = true
	for _, link := range l.all() {
		link.Drain()
	}
}

// finishWithin is how long the other sides are given to receive the last that was sent.
const finishWithin = 3 * time.Second

// finish ends every link without losing what is under way.
func (l *links) finish(ctx context.Context) {
	l.mu.Lock()
	l.setDialers(nil)
	all := slices.DeleteFunc(l.all(), (*wire.Link).Silent)
	l.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, finishWithin)
	defer cancel()
	for _, link := range all {
		go link.Finish()
	}
	for _, link := range all {
		select {
		case <-link.Closed():
		case <-ctx.Done():
		}
	}
}
