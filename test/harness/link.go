package harness

import (
	"net"
	"sync"

	"k8s.io/client-go/rest"
)

// Link is a TCP proxy on loopback, between a member and the leader.
type Link struct {
	listener net.Listener

	mu     sync.Mutex
	target string
	state  linkState
	// open has each connection, and whether it still passes data.
	open map[net.Conn]bool
}

type linkState int

const (
	whole linkState = iota
	cut
	silent
)

func newLink() (*Link, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	l := &Link{listener: listener, open: map[net.Conn]bool{}}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go l.serve(conn)
		}
	}()
	return l, nil
}

// LinkToLeader returns a new Link, which ends with the Set, and an administrator's way to the leader through it.
func (s *Set) LinkToLeader() (*Link, *rest.Config, error) {
	link, err := newLink()
	if err != nil {
		return nil, nil, err
	}
	s.Links[link.listener.Addr().String()] = link
	config := rest.CopyConfig(s.Leader.Config)
	config.Host = "https://" + link.to(s.Leader.Address)
	return link, config, nil
}

// Drop closes every connection, and lets new ones through.
func (l *Link) Drop() {
	l.Cut()
	l.Mend()
}

// Cut closes every connection, and each new one.
func (l *Link) Cut() { l.set(cut) }

// Silence drops all data, and closes nothing. Those connections stay silent for
// good, as behind a firewall that has lost their state.
func (l *Link) Silence() { l.set(silent) }

// Mend lets new connections through.
func (l *Link) Mend() { l.set(whole) }

func (l *Link) set(state linkState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.state = state
	for conn := range l.open {
		if state != whole {
			l.open[conn] = false
		}
		if state == cut {
			conn.Close()
		}
	}
}

// to aims the link, and returns its own address.
func (l *Link) to(target string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.target = target
	return l.listener.Addr().String()
}

func (l *Link) close() {
	l.listener.Close()
	l.Cut()
}

func (l *Link) serve(member net.Conn) {
	defer member.Close()
	l.mu.Lock()
	state, target := l.state, l.target
	l.open[member] = state == whole
	l.mu.Unlock()
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.open, member)
	}()
	if state == cut {
		return
	}
	leader, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer leader.Close()
	go func() {
		l.pass(member, leader, member)
		if l.passes(member) {
			member.Close()
		}
	}()
	l.pass(member, member, leader)
}

// pass copies until from ends. It goes on reading when the member's connection is silent.
func (l *Link) pass(member, from, to net.Conn) {
	buffer := make([]byte, 32<<10)
	for n, err := from.Read(buffer); err == nil; n, err = from.Read(buffer) {
		if l.passes(member) {
			_, _ = to.Write(buffer[:n]) // The other direction notices a closed connection.
		}
	}
}

func (l *Link) passes(member net.Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.open[member]
}
