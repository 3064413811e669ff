package main

import (
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/internal/sandbox"
)

// timeout is the longest that any wait may take.
const timeout = time.Hour

// events watches a Namespace from now on. It resumes a watch that the API server ends, as it does in a burst.
func events(
	ctx context.Context, c *sandbox.Cluster, list client.ObjectList, namespace string,
) (<-chan watch.Event, error) {
	fromWatchCache := &client.ListOptions{Namespace: namespace, Raw: &metav1.ListOptions{ResourceVersion: "0"}}
	if err := c.Client.List(ctx, list, fromWatchCache); err != nil {
		return nil, err
	}
	w, err := watchtools.NewRetryWatcherWithContext(ctx, list.GetResourceVersion(), &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, from metav1.ListOptions) (watch.Interface, error) {
			return c.Client.Watch(ctx, list, &client.ListOptions{Namespace: namespace, Raw: &from})
		},
	})
	if err != nil {
		return nil, err
	}
	backlog := make(chan watch.Event, 1<<16)
	go func() {
		defer close(backlog)
		for e := range w.ResultChan() {
			backlog <- e
		}
	}()
	return backlog, nil
}

// until reads events until done is true of one.
func until(ctx context.Context, events <-chan watch.Event, done func(watch.Event) bool) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case e, open := <-events:
			if !open {
				return errors.New("a watch ended")
			}
			if done(e) {
				return nil
			}
		}
	}
}

// untilAdded reads events until count more objects have been added.
func untilAdded(ctx context.Context, events <-chan watch.Event, count int) error {
	if count == 0 {
		return nil
	}
	return until(ctx, events, func(e watch.Event) bool {
		if e.Type == watch.Added {
			count--
		}
		return count == 0
	})
}
