package leadercache

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// reopenWithin is how long the leader may take to accept a watch again. The Cache passes for fresh meanwhile.
	reopenWithin = 3 * time.Second
	// shortestWatch is how long a watch must last for its end to be an ordinary timeout.
	shortestWatch = time.Second
	// closeLag is how long before its connection a watch may be seen to fail.
	closeLag = 100 * time.Millisecond
)

var (
	errWatchNotAccepted = errors.New("the leader did not accept a watch in time")
	errWatchTooShort    = errors.New("the leader ended a watch at once")
)

// listOnce gives an informer one list, and then one watch that lasts as long as the Cache. Left to
// itself it would list again after a failure, and what a backup brought back would pass for events.
func (c *Cache) listOnce(source toolscache.ListerWatcher) toolscache.ListerWatcher {
	plain := toolscache.ToListerWatcherWithContext(source)
	first := c.conn.Load() // A Cache that loses this before it has synced is over.
	return &toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
			list, err := plain.ListWithContext(ctx, o)
			if err != nil {
				return nil, err
			}
			return list, c.history.sawList(first, list.(metav1.ListInterface).GetResourceVersion())
		},
		WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
			w := &lastingWatch{cache: c, source: plain, events: make(chan watch.Event)}
			w.ctx, w.stop = context.WithCancel(ctx)
			return w, w.start(first, o)
		},
	}
}

// lastingWatch joins the watches on one kind into one, across their timeouts and the Cache's gaps.
type lastingWatch struct {
	cache  *Cache
	source toolscache.WatcherWithContext
	ctx    context.Context
	stop   context.CancelFunc
	// events is never closed, since the informer would take that for a reason to list again.
	events chan watch.Event

	timeoutSeconds *int64
	// position is the revision up to which every event has been passed on. It is "" during a streaming list.
	position string
}

func (w *lastingWatch) ResultChan() <-chan watch.Event { return w.events }

func (w *lastingWatch) Stop() { w.stop() }

func (w *lastingWatch) start(conn *connection, o metav1.ListOptions) error {
	w.timeoutSeconds = o.TimeoutSeconds
	if !ptr.Deref(o.SendInitialEvents, false) {
		w.position = o.ResourceVersion
	}
	// After a failure here the informer falls back from a streaming list to a plain one, or ends the Cache.
	stream, err := w.source.WatchWithContext(w.ctx, o)
	if err != nil {
		w.stop()
		return err
	}
	go w.run(conn, stream)
	return nil
}

func (w *lastingWatch) run(conn *connection, stream watch.Interface) {
	err := w.pass(conn, stream)
	if w.position == "" {
		// The streaming list has failed. The informer has used none of it, and tries a plain one.
		w.send(watch.Event{Type: watch.Error, Object: &metav1.Status{Status: metav1.StatusFailure}})
		return
	}
	for w.ctx.Err() == nil && (err == nil || endsSoon(conn)) {
		conn, err = w.cache.connected(w.ctx)
		if err != nil {
			return
		}
		err = w.reopen(conn)
	}
	if w.ctx.Err() == nil {
		w.cache.end(err)
	}
}

// reopen is pass for a new watch from the position on.
func (w *lastingWatch) reopen(conn *connection) error {
	tooLate := time.AfterFunc(reopenWithin, func() { w.cache.end(errWatchNotAccepted) })
	ctx, cancel := context.WithCancel(w.ctx)
	defer cancel()
	defer context.AfterFunc(conn.ctx, cancel)() // client-go would try again on the next connection.
	stream, err := w.source.WatchWithContext(ctx, metav1.ListOptions{
		ResourceVersion: w.position,
		TimeoutSeconds:  w.timeoutSeconds,
	})
	tooLate.Stop()
	if err != nil {
		return err
	}
	return w.pass(conn, stream)
}

// pass passes on the events of one watch. It returns nil after an ordinary timeout.
func (w *lastingWatch) pass(conn *connection, stream watch.Interface) error {
	defer stream.Stop()
	opened := time.Now()
	for event := range stream.ResultChan() {
		if event.Type == watch.Error {
			return apierrors.FromObject(event.Object)
		}
		if err := w.advance(conn, event); err != nil {
			return err
		}
		w.send(event)
	}
	if time.Since(opened) < shortestWatch {
		return errWatchTooShort
	}
	return nil
}

// advance enters an event in the Cache's history, and moves the position on.
func (w *lastingWatch) advance(conn *connection, event watch.Event) (err error) {
	history := &w.cache.history
	obj := event.Object.(client.Object)
	revision := obj.GetResourceVersion()
	switch {
	case event.Type == watch.Bookmark && obj.GetAnnotations()[metav1.InitialEventsAnnotationKey] == "true":
		err = history.sawList(conn, revision)
	case w.position == "":
		return nil // The objects of a streaming list come in no order.
	case event.Type == watch.Bookmark:
		// No checkpoint covers what lies beyond the horizon, and a restored store could have other events there.
		revision = history.withinHorizon(revision)
	case event.Type == watch.Deleted:
		err = history.sawDeletion(conn, obj)
	default:
		err = history.saw(conn, obj)
	}
	if err == nil {
		w.position = later(w.position, revision)
	}
	return err
}

func (w *lastingWatch) send(event watch.Event) {
	select {
	case w.events <- event:
	case <-w.ctx.Done():
	}
}

// endsSoon tells a watch that failed with its connection from one that the leader failed.
func endsSoon(conn *connection) bool {
	select {
	case <-conn.ctx.Done():
		return true
	case <-time.After(closeLag):
		return false
	}
}
