// Package errorlog logs an error once, however often it recurs. Every loop that tries again, in Atoll, client-go or
// controller-runtime, can so log each failure and keep no state of its own. It imports no other part of Atoll.
package errorlog

import (
	"fmt"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
)

// overAfter is how long an error must stay away to be over. client-go's longest backoff is a minute.
const overAfter = 90 * time.Second

// incidental matches what differs between two attempts that fail alike: a socket's local address, and a URL's query.
var incidental = regexp.MustCompile(`\S+->|\?[^\s"]+`)

// Once returns a logger that logs each error when it first occurs, and says when one that recurred is over.
// The repeats are logged at level 1. Whatever is not an error passes as it is.
func Once(logger logr.Logger) logr.Logger {
	return logr.New(sink{LogSink: logger.GetSink(), recent: &recent{byKey: map[string]*recurrence{}}})
}

type sink struct {
	logr.LogSink
	recent *recent
	// names and values are the logger's own, and tell whose error it is.
	names  []string
	values []any
}

// Init does nothing, since the wrapped sink has had its own call.
func (sink) Init(logr.RuntimeInfo) {}

func (s sink) WithName(name string) logr.LogSink {
	s.LogSink = s.LogSink.WithName(name)
	s.names = append(slices.Clip(s.names), name)
	return s
}

func (s sink) WithValues(values ...any) logr.LogSink {
	s.LogSink = s.LogSink.WithValues(values...)
	s.values = slices.Concat(s.values, values)
	return s
}

func (s sink) Error(err error, message string, values ...any) {
	withError := func(more ...any) []any { return slices.Concat(values, []any{"error", fmt.Sprint(err)}, more) }
	over := func(times int) {
		if s.Enabled(0) {
			s.Info(0, "An error has stopped recurring", withError("was", message, "times", times)...)
		}
	}
	if s.recent.add(s.key(err, message, values), over) {
		s.LogSink.Error(err, message, values...)
	} else if s.Enabled(1) {
		s.Info(1, message, withError()...)
	}
}

// key is the same for two errors if the second is no news.
func (s sink) key(err error, message string, values []any) string {
	parts := []any{s.names, message, err}
	for pair := range slices.Chunk(slices.Concat(s.values, values), 2) {
		if pair[0] != "reconcileID" { // Each attempt has its own.
			parts = append(parts, pair)
		}
	}
	return incidental.ReplaceAllString(fmt.Sprintln(parts...), "")
}

// recent has the errors that are not over yet.
type recent struct {
	mu    sync.Mutex
	byKey map[string]*recurrence
}

type recurrence struct {
	times int
	timer *time.Timer
}

// add reports whether an error is new. If it then recurs, over is called when it has stopped.
func (r *recent) add(key string, over func(times int)) (isNew bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if known := r.byKey[key]; known != nil {
		known.times++
		known.timer.Reset(overAfter)
		return false
	}
	r.byKey[key] = &recurrence{times: 1, timer: time.AfterFunc(overAfter, func() {
		if times := r.remove(key); times > 1 {
			over(times)
		}
	})}
	return true
}

// remove forgets an error, and returns how often it occurred.
func (r *recent) remove(key string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	known := r.byKey[key]
	if known == nil {
		return 0 // Its timer was reset just as it fired.
	}
	delete(r.byKey, key)
	return known.times
}
