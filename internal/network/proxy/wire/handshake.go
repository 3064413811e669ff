package wire

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"time"
)

// HandshakeTimeout is how long a link may take to come up, from the dial to the first heartbeat.
const HandshakeTimeout = 5 * time.Second

// ErrKeyRefused is why a dial fails if the other side has pinned none of our keys.
var ErrKeyRefused = errors.New("it does not know this cluster's key")

// Remote is a member to dial.
type Remote struct {
	ClusterID string
	// PublicKeys are oldest first.
	PublicKeys []string
}

// Dial makes a link over a connection from connect. It shows our newest key, and an older one if that is refused.
func Dial(
	ctx context.Context, id *Identity, to Remote, connect func(context.Context) (net.Conn, error), o Options,
) (link *Link, err error) {
	for _, ownKey := range slices.Backward(id.PublicKeys) {
		link, err = dialWith(ctx, id, ownKey, to, connect, o)
		if !isAlert(err) {
			return link, err
		}
	}
	return nil, ErrKeyRefused
}

// isAlert reports whether the other side has ended the handshake with a TLS alert. Go has no type for that.
func isAlert(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "remote error"
}

func dialWith(
	ctx context.Context, id *Identity, ownKey string, to Remote,
	connect func(context.Context) (net.Conn, error), o Options,
) (*Link, error) {
	ctx, cancel := context.WithTimeout(ctx, HandshakeTimeout)
	defer cancel()
	raw, err := connect(ctx)
	if err != nil {
		return nil, err
	}
	socket := newSocket(raw)
	link := &Link{Dialled: true, OwnKey: ownKey, socket: socket, options: o}
	return link.establish(ctx, id, tls.Client(socket, id.clientConfig(ownKey, to)))
}

// Accept makes a link of a connection that has come in. It closes that if it fails.
func Accept(ctx context.Context, id *Identity, pins Pins, raw net.Conn, o Options) (*Link, error) {
	ctx, cancel := context.WithTimeout(ctx, HandshakeTimeout)
	defer cancel()
	socket := newSocket(raw)
	link := &Link{socket: socket, options: o}
	return link.establish(ctx, id, tls.Server(socket, id.serverConfig(pins)))
}

// establish returns l once it is up.
func (l *Link) establish(ctx context.Context, id *Identity, conn *tls.Conn) (*Link, error) {
	stop := context.AfterFunc(ctx, func() { l.socket.Close() })
	err := l.greet(id, conn)
	if err == nil {
		err = l.multiplex(ctx, conn)
	}
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		l.socket.Close()
		return nil, err
	}
	l.startHeartbeats()
	return l, nil
}

// greet lets the server speak first. In TLS 1.3 a client learns only from that whether its key was accepted.
func (l *Link) greet(id *Identity, conn *tls.Conn) error {
	if err := conn.Handshake(); err != nil {
		return err
	}
	state := conn.ConnectionState()
	l.ClusterID, l.Key = claimIn(state)
	if !l.Dialled {
		l.OwnKey = id.keyFor(state.ServerName)
		if err := writeMessage(conn, hello{Replica: id.Replica}); err != nil {
			return err
		}
	}
	theirs, err := readMessage[hello](conn)
	l.Replica = theirs.Replica
	if err != nil || !l.Dialled {
		return err
	}
	return writeMessage(conn, hello{Replica: id.Replica})
}
