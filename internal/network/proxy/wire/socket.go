package wire

import (
	"bufio"
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"
)

// socket is the connection under TLS. It notes that the other side was heard, and saves
// system calls: TLS would make one for each record, which has at most 16 KiB.
type socket struct {
	net.Conn
	reader *bufio.Reader
	heard  atomic.Bool

	mu sync.Mutex
	// gathered has the records of one frame, while gathering is set.
	gathering bool
	gathered  []byte
}

func newSocket(raw net.Conn) *socket {
	return &socket{Conn: raw, reader: bufio.NewReaderSize(raw, frameSize)}
}

func (s *socket) Read(p []byte) (int, error) {
	n, err := s.reader.Read(p)
	if n > 0 {
		s.heard.Store(true)
	}
	return n, err
}

func (s *socket) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.gathering {
		return s.Conn.Write(p)
	}
	s.gathered = append(s.gathered, p...)
	return len(p), nil
}

func (s *socket) gather() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gathering = true
}

func (s *socket) flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := s.Conn.Write(s.gathered)
	s.gathering, s.gathered = false, s.gathered[:0]
	return err
}

// framed is the connection under yamux, which writes one frame at a time.
type framed struct {
	*tls.Conn
	socket *socket
}

func (f framed) Write(frame []byte) (int, error) {
	f.socket.gather()
	n, err := f.Conn.Write(frame)
	if err != nil {
		return n, err
	}
	return n, f.socket.flush()
}

// Close sends no TLS alert, which would wait for a dead peer. A stream that is cut short is reset anyway.
func (f framed) Close() error { return f.socket.Close() }
