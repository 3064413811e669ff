package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/harness"
)

const (
	// sliceSize is what Kubernetes fills a slice to.
	sliceSize = 100
	// workers is how many requests the benchmark and the relay have under way at once.
	workers = 16
)

// probe changes one endpoint of a slice in east, and waits to see that in a cluster.
type probe struct {
	east   *sandbox.Cluster
	slice  *discoveryv1.EndpointSlice
	events <-chan watch.Event
	times  []time.Duration
	serial int
}

// newProbe makes the Service cart, of some size, in a Namespace of its own.
func (b bench) newProbe(
	ctx context.Context, namespace string, endpoints int, watched *sandbox.Cluster,
) (_ *probe, err error) {
	if err := b.makeNamespace(ctx, namespace); err != nil {
		return nil, err
	}
	p := &probe{east: b.east}
	for first := 0; first < endpoints; first += sliceSize {
		pods := b.east.Pods(first+1, min(sliceSize, endpoints-first))
		p.slice = sandbox.Slice(namespace, "cart", fmt.Sprint("cart-", first), pods)
		if err := b.east.Client.Create(ctx, p.slice); err != nil {
			return nil, err
		}
	}
	if err := b.east.Client.Create(ctx, sandbox.Service(namespace, "cart")); err != nil {
		return nil, err
	}
	p.events, err = events(ctx, watched, &discoveryv1.EndpointSliceList{}, namespace)
	return p, err
}

// exportedProbe is newProbe for a Service that Atoll has brought to west.
func (b bench) exportedProbe(ctx context.Context, namespace string, endpoints int) (*probe, error) {
	p, err := b.newProbe(ctx, namespace, endpoints, b.west)
	if err != nil {
		return nil, err
	}
	if err := exportService(ctx, b.east, namespace, "cart"); err != nil {
		return nil, err
	}
	sliceCount := (endpoints + sliceSize - 1) / sliceSize
	return p, untilAdded(ctx, p.events, sliceCount)
}

// change times one change, from before its write to its event.
func (p *probe) change(ctx context.Context) error {
	p.serial++
	address := p.east.PodIP(30000 + p.serial%30000)
	p.slice.Endpoints[0].Addresses = []string{address}
	p.slice.ManagedFields = nil
	var write errgroup.Group
	started := time.Now()
	write.Go(func() error { return p.east.Client.Update(ctx, p.slice) })
	err := until(ctx, p.events, func(e watch.Event) bool {
		slice, ok := e.Object.(*discoveryv1.EndpointSlice)
		return ok && slices.ContainsFunc(slice.Endpoints, func(endpoint discoveryv1.Endpoint) bool {
			return endpoint.Addresses[0] == address
		})
	})
	p.times = append(p.times, time.Since(started))
	return errors.Join(err, write.Wait())
}

// keepChanging times one change after another, for a while.
func (p *probe) keepChanging(ctx context.Context, duration time.Duration) error {
	end := time.Now().Add(duration)
	for time.Now().Before(end) {
		if err := p.change(ctx); err != nil {
			return err
		}
		sleep(ctx, 50*time.Millisecond)
	}
	return nil
}

// sample takes turns among the probes, so that each meets the same noise.
func sample(ctx context.Context, probes ...*probe) error {
	const warmUp = 20
	for round := range warmUp + *samples {
		for _, p := range probes {
			if round == warmUp {
				p.times = nil
			}
			if err := p.change(ctx); err != nil {
				return err
			}
			sleep(ctx, p.times[len(p.times)-1])
		}
	}
	return nil
}

func (b bench) makeNamespace(ctx context.Context, name string) (err error) {
	for _, c := range b.Clusters {
		err = errors.Join(err, harness.In[corev1.Namespace](c, "", name).Create(ctx, &corev1.Namespace{}))
	}
	return err
}

func exportService(ctx context.Context, c *sandbox.Cluster, namespace, name string) error {
	return c.Client.Create(ctx, &mcs.ServiceExport{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}})
}

// each runs do for 0 to n-1, on several workers.
func each(n int, do func(int) error) error {
	var group errgroup.Group
	group.SetLimit(workers)
	for i := range n {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}
