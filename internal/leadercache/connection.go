package leadercache

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
)

// connection is one unbroken stretch of contact with the leader. No restore can lie within it, since a restore
// stops the API servers. It is usually one socket. If there are more, it ends with the first that closes.
type connection struct {
	ctx  context.Context // ends with the connection
	end  context.CancelFunc
	http *http.Client
	// sockets counts those that it has had since the list began.
	sockets atomic.Int32
	// resumed is when it took the place of another, or zero for a Cache's first.
	resumed time.Time
	// replaced is closed once another has taken its place.
	replaced chan struct{}
}

// newConnection sends nothing yet.
func (c *Cache) newConnection() (*connection, error) {
	tlsConfig, err := rest.TLSConfigFor(c.config)
	if err != nil {
		return nil, err
	}
	conn := &connection{replaced: make(chan struct{})}
	transport, err := rest.HTTPWrappersForConfig(c.config, utilnet.SetTransportDefaults(&http.Transport{
		TLSClientConfig: tlsConfig,
		Proxy:           c.config.Proxy,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			return c.dial(ctx, conn, network, address)
		},
	}))
	if err != nil {
		return nil, err
	}
	conn.http = &http.Client{Transport: transport}
	conn.ctx, conn.end = context.WithCancel(c.ctx)
	return conn, nil
}

func (conn *connection) ended() bool { return conn.ctx.Err() != nil }

// dial ties a socket and its connection together: the end of one is the end of the other.
func (c *Cache) dial(ctx context.Context, conn *connection, network, address string) (net.Conn, error) {
	if conn.ended() {
		return nil, ErrDisconnected
	}
	socket, err := (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	conn.sockets.Add(1)
	stop := context.AfterFunc(conn.ctx, func() { _ = socket.Close() })
	return &watchedSocket{Conn: socket, closed: func() {
		wasOpen := stop()
		if c.listing.Load() {
			conn.end()
		} else if wasOpen {
			conn.sockets.Add(-1) // Nothing rests on it yet, so another may take its place.
		}
	}}, nil
}

type watchedSocket struct {
	net.Conn
	closed func()
}

func (s *watchedSocket) Close() error {
	s.closed()
	return s.Conn.Close()
}

// connected returns the open connection. It waits while the Cache is resuming.
func (c *Cache) connected(ctx context.Context) (*connection, error) {
	for {
		conn := c.conn.Load()
		if !conn.ended() {
			return conn, nil
		}
		select {
		case <-conn.replaced:
		case <-c.Done():
			return nil, fmt.Errorf("no longer connected: %w", c.Err())
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// transport sends each request through the Cache's open connection, so none reaches a leader that is yet to be checked.
type transport struct{ cache *Cache }

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	conn, err := t.cache.connected(request.Context())
	if err != nil {
		return nil, err
	}
	return conn.http.Transport.RoundTrip(request)
}
