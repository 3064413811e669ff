package wire

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"math"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-yamux/v5"
)

const (
	// frameSize is the most that one stream sends before another has its turn, with yamux's header.
	frameSize = 64 << 10
	// Chunk is the most that a write to a Stream puts into one frame.
	Chunk = frameSize - 12
	// pendingOpens is how many streams may await the other side's first word. More wait their turn.
	pendingOpens = 1024
	// requestTimeout is how long a stream may take to send its Request.
	requestTimeout = 5 * time.Second
)

// Options are the same for all links of a replica. The zero value is ready.
type Options struct {
	// Windows bounds what all streams together may buffer beyond their first window. Nil lets none grow.
	Windows *Windows
	// Changed is called when a link falls silent, is heard again, or begins to drain.
	Changed func(*Link)
}

// Link is a connection to one replica of a member's proxy, whose key has been checked.
type Link struct {
	// ClusterID, Replica and Key are the other side's.
	ClusterID, Replica, Key string
	OwnKey                  string
	Dialled                 bool

	options Options
	socket  *socket
	session *yamux.Session
	// streams counts those that are open, without that of the heartbeats.
	streams atomic.Int64
	heartbeat
}

func (l *Link) multiplex(ctx context.Context, conn *tls.Conn) (err error) {
	config := yamux.DefaultConfig()
	config.AcceptBacklog = pendingOpens
	config.MaxIncomingStreams = math.MaxInt32 // Whoever calls Accept refuses, and can tell why.
	config.MaxMessageSize, config.MaxStreamWindowSize = frameSize, maxWindow
	config.EnableKeepAlive = false // Its pings can only close a link, and ours must outlast a short silence.
	config.ConnectionWriteTimeout = 2 * closeAfter * beatInterval
	config.ReadBufSize, config.LogOutput = 0, io.Discard

	start := yamux.Server
	if l.Dialled {
		start = yamux.Client
	}
	l.session, err = start(framed{conn, l.socket}, config, l.options.Windows.forStream)
	if err != nil {
		return err
	}
	if l.Dialled {
		l.beats, err = l.session.OpenStream(ctx)
	} else {
		l.beats, err = l.session.AcceptStream()
	}
	return err
}

// Streams counts those that are open.
func (l *Link) Streams() int64 { return l.streams.Load() }

// Close ends the link at once, and resets its streams.
func (l *Link) Close() { _ = l.session.Close() } // It cannot fail.

// Closed is closed once the link has ended.
func (l *Link) Closed() <-chan struct{} { return l.session.CloseChan() }

// Open returns a stream that the other side has accepted, or else a Refusal. It gives up with NoLink once the
// link falls silent. Nothing of the client's has been sent by then, so the caller may try another link.
func (l *Link) Open(ctx context.Context, request Request) (*Stream, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.whileHeard(), cancel)()

	opened, err := l.session.OpenStream(ctx)
	if err != nil {
		return nil, NoLink
	}
	stream := l.newStream(opened)
	stop := context.AfterFunc(ctx, func() { _ = opened.SetDeadline(time.Now()) })
	err = stream.ask(request)
	if !stop() {
		err = NoLink
	}
	if err != nil {
		go stream.Close() // It waits for room on the link.
		return nil, err
	}
	return stream, nil
}

// Accept returns the next stream that the other side opens. It fails once the link has ended.
func (l *Link) Accept() (*Stream, error) {
	accepted, err := l.session.AcceptStream()
	if err != nil {
		return nil, err
	}
	return l.newStream(accepted), nil
}

func (l *Link) newStream(s *yamux.Stream) *Stream {
	l.streams.Add(1)
	return &Stream{Stream: s, Link: l}
}

// Stream carries one TCP connection or one UDP flow. It must be closed.
type Stream struct {
	*yamux.Stream
	Link   *Link
	closed atomic.Bool
}

func (s *Stream) ask(request Request) error {
	if writeMessage(s, request) != nil {
		return NoLink
	}
	answered, err := readMessage[answer](s)
	if err != nil {
		return NoLink
	}
	return answered.err()
}

// ReadRequest is for a stream that was accepted. Admit or Refuse must follow.
func (s *Stream) ReadRequest() (Request, error) {
	// With a deadline in its place, yamux could lose a window update.
	timeout := time.AfterFunc(requestTimeout, func() { s.Close() })
	defer timeout.Stop()
	return readMessage[Request](s)
}

// Admit tells the other side to begin.
func (s *Stream) Admit() error { return writeMessage(s, answer{}) }

// Refuse tells the other side why not, and closes the stream.
func (s *Stream) Refuse(why Refusal) {
	_ = writeMessage(s, answer{Refusal: why}) // If the other side has gone, nobody needs to know.
	_ = s.Stream.Close()                      // A reset would overtake the answer.
	s.Close()
}

// Read returns io.EOF only if the other side has finished. yamux also wraps that around the end of a link.
func (s *Stream) Read(p []byte) (int, error) {
	n, err := s.Stream.Read(p)
	switch {
	case n > 0:
		return n, nil // Only its window update has failed. What has arrived can be read after the link has ended.
	case errors.Is(err, yamux.ErrStreamReset):
		return 0, yamux.ErrStreamReset
	}
	return 0, err
}

// AwaitData returns once a Read would not block. So an idle stream needs no buffer.
func (s *Stream) AwaitData() error {
	_, _ = s.Read(nil) // A failure shows again in the next Read.
	return nil
}

// Close resets the stream, unless both sides have finished writing.
func (s *Stream) Close() error {
	if s.closed.CompareAndSwap(false, true) {
		defer s.Link.streams.Add(-1)
	}
	return s.Reset()
}
