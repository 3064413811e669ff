package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/watch"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/harness"
)

// measureCrowd times the changes to a published Service, at rest and while many new ones are being exported.
func measureCrowd(ctx context.Context) error {
	for _, count := range *crowds {
		fmt.Printf("\nA published Service, while %d new ones are exported\n", count)
		if err := inSandbox(ctx, sandbox.Options{}, func(ctx context.Context, b bench) error {
			return b.crowd(ctx, count)
		}); err != nil {
			return err
		}
	}
	return nil
}

func (b bench) crowd(ctx context.Context, count int) error {
	p, err := b.exportedProbe(ctx, "probe", bulkEndpoints)
	if err != nil {
		return err
	}
	unexportAtRest, err := b.prepareUnexport(ctx, "at-rest")
	if err != nil {
		return err
	}
	unexportInCrowd, err := b.prepareUnexport(ctx, "in-crowd")
	if err != nil {
		return err
	}
	if err := b.createBulk(ctx, count, bulkEndpoints); err != nil {
		return err
	}
	measure := func(ctx context.Context, when string, unexport func() (time.Duration, error)) error {
		p.times = nil
		if err := p.keepChanging(ctx, 3*time.Second); err != nil {
			return err
		}
		took, err := unexport()
		fmt.Printf("  %-12s change: p50 %6.1f ms   slowest of %d %6.1f ms   unexport: %4d ms\n",
			when, percentile(p.times, 50), len(p.times), percentile(p.times, 100), took.Milliseconds())
		return err
	}
	if err := measure(ctx, "at rest", unexportAtRest); err != nil {
		return err
	}

	imports, err := events(ctx, b.west, &mcs.ServiceImportList{}, "bulk")
	if err != nil {
		return err
	}
	started := time.Now()
	if err := each(count, func(i int) error { return exportService(ctx, b.east, "bulk", bulkName(i)) }); err != nil {
		return err
	}
	var group errgroup.Group
	group.Go(func() error { return measure(ctx, "in the crowd", unexportInCrowd) })
	group.Go(func() error { return untilReady(ctx, imports, count) })
	err = group.Wait()
	fmt.Printf("  the new ones took %.1f s\n", time.Since(started).Seconds())
	return err
}

// prepareUnexport exports a Service. The result unexports it, and returns the time until its slice has left west.
func (b bench) prepareUnexport(ctx context.Context, namespace string) (func() (time.Duration, error), error) {
	p, err := b.exportedProbe(ctx, namespace, bulkEndpoints)
	return func() (time.Duration, error) {
		started := time.Now()
		if err := harness.In[mcs.ServiceExport](b.east, namespace, "cart").Delete(ctx); err != nil {
			return 0, err
		}
		err := until(ctx, p.events, func(e watch.Event) bool {
			_, isSlice := e.Object.(*discoveryv1.EndpointSlice)
			return isSlice && e.Type == watch.Deleted
		})
		return time.Since(started), err
	}, err
}
