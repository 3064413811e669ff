package dataplane

import (
	"errors"
	"io"
	"net"
	"sync"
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

type tcpEnd struct{ *net.TCPConn }

func (e tcpEnd) AwaitData() error { return awaitData(e.TCPConn) }

func (e tcpEnd) abort() {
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
