package wire

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-yamux/v5"
)

// Silence is counted in our own beats, not by the clock, so a replica that was frozen blames nobody.
// Any byte counts as an answer, so neither a long way nor a full link makes one silent.
const (
	beatInterval = 250 * time.Millisecond
	// silentAfter is when a link gets no new streams.
	silentAfter = 5
	// closeAfter is when its open streams are given up too.
	closeAfter = 120
	// idleAfter is how long a retired link must have no stream before it is closed.
	idleAfter = 4
)

// A beat is one byte.
const (
	beatPlain byte = iota
	beatDraining
)

// heartbeat is the part of a Link that tells whether the other side is there.
type heartbeat struct {
	beats  *yamux.Stream
	missed atomic.Int32
	// heard ends when the link falls silent. It is replaced when it is heard again.
	heard atomic.Pointer[context.Context]

	draining, otherDraining, retired atomic.Bool
}

func (l *Link) startHeartbeats() {
	go l.watch(l.markHeard())
	go l.sendBeats()
	go l.readBeats()
}

func (l *Link) whileHeard() context.Context { return *l.heard.Load() }

func (l *Link) markHeard() (markSilent context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.Background())
	l.heard.Store(&ctx)
	return cancel
}

// Silent reports whether nothing has come for over a second, or the link has ended.
func (l *Link) Silent() bool { return l.whileHeard().Err() != nil || l.session.IsClosed() }

// Late reports whether the link may be about to fall silent.
func (l *Link) Late() bool { return l.missed.Load() > 1 }

// Draining reports whether either side wants new streams to take another link, if there is one.
func (l *Link) Draining() bool { return l.draining.Load() || l.otherDraining.Load() }

// OtherDraining reports whether the other side wants that.
func (l *Link) OtherDraining() bool { return l.otherDraining.Load() }

// Drain asks the other side to prefer other links.
func (l *Link) Drain() { l.draining.Store(true) }

// Retire is Drain, and closes the link once it has no stream.
func (l *Link) Retire() {
	l.Drain()
	l.retired.Store(true)
}

// Finish has the other side close the link, once that has received all that was sent.
func (l *Link) Finish() { _ = l.beats.CloseWrite() } // It fails only on a link that has ended.

func (l *Link) changed() {
	if l.options.Changed != nil {
		l.options.Changed(l)
	}
}

// everyBeat calls do until the link ends.
func (l *Link) everyBeat(do func()) {
	for ticks := time.Tick(beatInterval); ; {
		do()
		select {
		case <-ticks:
		case <-l.Closed():
			return
		}
	}
}

// sendBeats is apart from watch, since a write waits while the link is full.
func (l *Link) sendBeats() {
	idle := 0
	l.everyBeat(func() {
		beat := beatPlain
		if l.draining.Load() {
			beat = beatDraining
		}
		_, _ = l.beats.Write([]byte{beat}) // It fails only on a link that is ending.

		if idle++; !l.retired.Load() || l.Streams() > 0 {
			idle = 0
		}
		if idle > idleAfter {
			l.Finish()
		}
	})
}

func (l *Link) readBeats() {
	defer l.Close()
	for beat := []byte{0}; ; {
		if _, err := l.beats.Read(beat); err != nil {
			return
		}
		if beat[0] == beatDraining && !l.otherDraining.Swap(true) {
			l.changed()
		}
	}
}

func (l *Link) watch(markSilent context.CancelFunc) {
	l.everyBeat(func() {
		if l.socket.heard.Swap(false) {
			if l.missed.Swap(0) >= silentAfter {
				markSilent = l.markHeard()
				l.changed()
			}
			return
		}
		switch l.missed.Add(1) {
		case silentAfter:
			markSilent()
			l.changed()
		case closeAfter:
			l.Close()
		}
	})
	markSilent()
}
