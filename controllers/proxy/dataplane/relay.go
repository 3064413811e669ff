package dataplane

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"atoll.dev/atoll/internal/network/proxy/wire"
)

const (
	// stallPatience is how long a write may wait, once as many are waiting as the limit allows.
	stallPatience = time.Second
	// lastWords is the time between what a side has sent and the news that it has failed. A reset would overtake that.
	lastWords = 100 * time.Millisecond
	// brokenFor is how long a side that takes nothing more is given to deliver what it has sent.
	brokenFor = 10 * time.Second
)

// relay copies one connection both ways. Either side may finish writing and go on reading.
type relay struct {
	local, remote end
	stalled       *limit
	idle          idleTimer
	// traffic is nil for a stream that is handed on.
	traffic *traffic
	aborted sync.Once
}

// relay returns once both sides are closed. It resets them if ctx ends.
func (p *Proxy) relay(ctx context.Context, local, remote end, stalled *limit, t *traffic) {
	r := &relay{local: local, remote: remote, stalled: stalled, traffic: t}
	var sent, received prometheus.Counter
	if t != nil {
		sent, received = t.sent, t.received
	}
	defer r.idle.start(p.Limits.TCPIdle, func() { r.abort(reasonIdle) })()
	defer context.AfterFunc(ctx, func() { r.abort(whyEnded(ctx)) })()

	var back sync.WaitGroup
	back.Go(func() { r.copy(local, remote, received) })
	r.copy(remote, local, sent)
	back.Wait()
	local.Close()
	remote.Close()
}

func whyEnded(ctx context.Context) string {
	if refusal, ok := errors.AsType[wire.Refusal](context.Cause(ctx)); ok {
		return string(refusal)
	}
	return reasonReset
}

func (r *relay) abort(reason string) {
	r.aborted.Do(func() {
		if r.traffic != nil {
			r.traffic.fail(reason)
		}
		r.local.abort()
		r.remote.abort()
	})
}

// copy carries one direction to its end. count may be nil.
func (r *relay) copy(to, from end, count prometheus.Counter) {
	var writeErr error
	move := func(buffer []byte) error {
		n, err := from.Read(buffer[:wire.Chunk])
		if n > 0 {
			r.idle.touch()
			writeErr = r.write(to, buffer[:n])
		}
		if count != nil {
			count.Add(float64(n))
		}
		return err
	}
	var readErr error
	for readErr == nil && writeErr == nil {
		readErr = withBuffer(from.AwaitData, move)
	}

	switch {
	case errors.Is(writeErr, wire.Overloaded):
		r.abort(string(wire.Overloaded))
	case writeErr != nil:
		// The other direction ends by itself, unless its reader waits for us to take more.
		r.idle.shorten(brokenFor)
	case errors.Is(readErr, io.EOF):
		_ = to.CloseWrite() // If that side has failed, the other direction finds out.
	default:
		time.Sleep(lastWords)
		r.abort(reasonReset)
	}
}

// write waits as long as the reader likes, unless too many writes do so. Each holds a buffer and a stream's window.
func (r *relay) write(to end, data []byte) error {
	if r.stalled.add() {
		defer r.stalled.give(1)
		_, err := to.Write(data)
		return err
	}
	_ = to.SetWriteDeadline(time.Now().Add(stallPatience)) // On a side that has failed, the write fails too.
	n, err := to.Write(data)
	_ = to.SetWriteDeadline(time.Time{})
	// The writes that filled the limit may have ended meanwhile.
	if os.IsTimeout(err) && r.stalled.shed() {
		return wire.Overloaded
	}
	defer r.stalled.give(1)
	if os.IsTimeout(err) {
		_, err = to.Write(data[n:])
	}
	return err
}
