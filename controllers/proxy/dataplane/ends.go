package dataplane

import (
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"atoll.dev/atoll/internal/network/proxy/wire"
)

// end is one side of a relay.
type end interface {
	io.ReadWriteCloser
	CloseWrite() error
	SetWriteDeadline(time.Time) error
	// AwaitData returns once a Read would not block.
	AwaitData() error
	// abort closes it so that the other side sees a failure, and does not take what it has for complete.
	abort()
}

// tcpEnd is a client's connection, or an endpoint's.
type tcpEnd struct {
	*net.TCPConn
	// writing has an element while a Write is under way. wasReset is set if one has met a reset.
	writing  chan struct{}
	wasReset atomic.Bool
}

// newTCPEnd has the connection reset however it is closed, until CloseWrite. Otherwise the kernel
// would end it in good order if this process dies, and half an answer would be taken for the whole.
func newTCPEnd(conn *net.TCPConn) *tcpEnd {
	_ = conn.SetLinger(0) // If it has failed already, the first read tells.
	return &tcpEnd{TCPConn: conn, writing: make(chan struct{}, 1)}
}

func (e *tcpEnd) AwaitData() error { return awaitData(e.TCPConn) }

func (e *tcpEnd) Write(p []byte) (int, error) {
	e.writing <- struct{}{}
	defer func() { <-e.writing }()
	n, err := e.TCPConn.Write(p)
	if isReset(err) {
		e.wasReset.Store(true)
	}
	return n, err
}

// Read returns io.EOF only if the other side has finished. The kernel tells of a reset
// once, so if a Write was told, the next read looks like an end in good order.
func (e *tcpEnd) Read(p []byte) (int, error) {
	n, err := e.TCPConn.Read(p)
	if !errors.Is(err, io.EOF) {
		return n, err
	}
	select {
	case e.writing <- struct{}{}:
		<-e.writing
	case <-time.After(lastWords): // A Write that waits so long has met no reset.
	}
	if e.wasReset.Load() {
		return n, syscall.ECONNRESET
	}
	return n, err
}

func (e *tcpEnd) CloseWrite() error { return errors.Join(e.SetLinger(-1), e.TCPConn.CloseWrite()) }

func (e *tcpEnd) abort() {
	_ = e.SetLinger(0) // It may be closed already.
	e.Close()
}

type streamEnd struct{ *wire.Stream }

func (e streamEnd) abort() { e.Close() }

// buffers are held only while there is something to copy. So an idle connection costs little more than its goroutines.
var buffers = sync.Pool{New: func() any { return new([wire.MaxFrame]byte) }}

// withBuffer lends do a buffer, once await has returned.
func withBuffer(await func() error, do func(buffer []byte) error) error {
	if err := await(); err != nil {
		return err
	}
	buffer := buffers.Get().(*[wire.MaxFrame]byte)
	defer buffers.Put(buffer)
	return do(buffer[:])
}

func isEnd(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) }

func isReset(err error) bool { return errors.Is(err, syscall.ECONNRESET) }

func isRefused(err error) bool { return errors.Is(err, syscall.ECONNREFUSED) }
