package main

import (
	"context"
	"fmt"
	"net"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/watch"

	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/harness"
)

const (
	roundTrip   = 100 * time.Millisecond
	wideService = 100 // slices
)

// measureDistance times the removal of one endpoint from each of a Service's slices, far from the leader.
func measureDistance(ctx context.Context) error {
	fmt.Printf("\nAn endpoint leaves a Service's slices, with members %s from the leader\n", roundTrip)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	route := func(_, leader string) string {
		go relayLate(listener, leader)
		return listener.Addr().String()
	}
	return inSandbox(ctx, sandbox.Options{Route: route}, func(ctx context.Context, b bench) error {
		p, err := b.exportedProbe(ctx, "wide", wideService*sliceSize)
		if err != nil {
			return err
		}
		for _, count := range []int{1, wideService} {
			if err := b.awaitNoWrites(ctx); err != nil {
				return err
			}
			took, err := b.shrinkSlices(ctx, p, count)
			if err != nil {
				return err
			}
			fmt.Printf("  %3d slices %6.2f s\n", count, took.Seconds())
		}
		return nil
	})
}

// shrinkSlices takes an endpoint out of some slices, and returns the time until west has followed.
func (b bench) shrinkSlices(ctx context.Context, p *probe, count int) (time.Duration, error) {
	started := time.Now()
	if err := each(count, func(i int) error {
		slice := harness.In[discoveryv1.EndpointSlice](b.east, "wide", fmt.Sprint("cart-", i*sliceSize))
		return slice.Edit(ctx, func(s *discoveryv1.EndpointSlice) { s.Endpoints = s.Endpoints[1:] })
	}); err != nil {
		return 0, err
	}
	err := until(ctx, p.events, func(watch.Event) bool {
		count--
		return count == 0
	})
	return time.Since(started), err
}

// relayLate passes each connection on to target, half a round trip late in each direction.
func relayLate(listener net.Listener, target string) {
	for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
		far, err := net.Dial("tcp", target)
		if err != nil {
			near.Close()
			continue
		}
		go copyLate(near, far)
		go copyLate(far, near)
	}
}

func copyLate(to, from net.Conn) {
	type chunk struct {
		data []byte
		due  time.Time
	}
	chunks := make(chan chunk, 1<<12)
	go func() {
		defer to.Close()
		for c := range chunks {
			time.Sleep(time.Until(c.due))
			_, _ = to.Write(c.data) // The other direction notices a closed connection.
		}
	}()
	defer close(chunks)
	for {
		data := make([]byte, 32<<10)
		n, err := from.Read(data)
		if err != nil {
			return
		}
		chunks <- chunk{data[:n], time.Now().Add(roundTrip / 2)}
	}
}
