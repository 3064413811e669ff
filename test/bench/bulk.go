package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/watch"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/internal/sandbox"
)

const (
	bulkEndpoints = 5
	// relayedUpTo bounds the time that the baseline adds to a run.
	relayedUpTo = 1000
)

// measureBulk exports many Services at once, then restarts the controllers under them.
func measureBulk(ctx context.Context) error {
	for _, count := range *services {
		fmt.Printf("\n%d Services of %d endpoints, exported at once\n", count, bulkEndpoints)
		var relay time.Duration
		if count == relayedUpTo {
			if err := on(ctx, func(ctx context.Context, b bench) (err error) {
				for _, c := range b.Clusters {
					c.Controllers[0].Stop()
				}
				if err := b.relayExports(ctx, "bulk"); err != nil {
					return err
				}
				relay, err = b.exportMany(ctx, count)
				fmt.Printf("  bare relay %7.1f s\n", relay.Seconds())
				return err
			}); err != nil {
				return err
			}
		}
		if err := on(ctx, func(ctx context.Context, b bench) error { return b.bulk(ctx, count, relay) }); err != nil {
			return err
		}
	}
	return nil
}

func (b bench) bulk(ctx context.Context, count int, relay time.Duration) error {
	var took time.Duration
	writes, err := b.counting(ctx, func() (err error) {
		took, err = b.exportMany(ctx, count)
		return err
	})
	if err != nil {
		return err
	}
	// Three of the writes are ours: the Service, its slice and its ServiceExport.
	fmt.Printf("  Atoll      %7.1f s   %.1f ms and %.1f writes a Service", took.Seconds(), took.Seconds()*1000/float64(count),
		(writes["leader"]+writes["east"]+writes["west"])/float64(count)-3)
	if relay > 0 {
		fmt.Printf("   %.2f times the relay", took.Seconds()/relay.Seconds())
	}
	west, noWest := rss(ctx, b.west)
	east, noEast := rss(ctx, b.east)
	leader, noLeader := rss(ctx, b.Leader)
	fmt.Printf("\n  RSS: west %d MiB, east (which exports too) %d MiB, leader %d MiB\n", west, east, leader)
	return errors.Join(noWest, noEast, noLeader, b.restart(ctx), b.status(ctx))
}

// exportMany returns the time from the first ServiceExport until both members' last ServiceImport is Ready.
func (b bench) exportMany(ctx context.Context, count int) (time.Duration, error) {
	name := func(i int) string { return fmt.Sprint("service-", i) }
	if err := errors.Join(b.makeNamespace(ctx, "bulk"), each(count, func(i int) error {
		return errors.Join(b.east.Client.Create(ctx, sandbox.Service("bulk", name(i))),
			b.east.Client.Create(ctx, sandbox.Slice("bulk", name(i), name(i), b.east.Pods(1+i*bulkEndpoints, bulkEndpoints))))
	})); err != nil {
		return 0, err
	}
	rest(ctx, 5*time.Second) // An API server delays the creates of a CRD that is younger than this.

	group, ctx := errgroup.WithContext(ctx)
	for _, c := range []*sandbox.Cluster{b.east, b.west} {
		imports, err := events(ctx, c, &mcs.ServiceImportList{}, "bulk")
		if err != nil {
			return 0, err
		}
		ready := map[string]bool{}
		group.Go(func() error {
			return until(ctx, imports, func(e watch.Event) bool {
				if i, ok := e.Object.(*mcs.ServiceImport); ok && meta.IsStatusConditionTrue(i.Status.Conditions, string(mcs.ServiceImportConditionReady)) {
					ready[i.Name] = true
				}
				return len(ready) == count
			})
		})
	}
	started := time.Now()
	group.Go(func() error {
		return each(count, func(i int) error { return exportService(ctx, b.east, "bulk", name(i)) })
	})
	err := group.Wait()
	return time.Since(started), err
}

// restart kills every controller, and keeps changing one endpoint while they resync.
func (b bench) restart(ctx context.Context) error {
	const resync = 10 * time.Second
	p, err := b.exportedProbe(ctx, "probe", bulkEndpoints)
	if err != nil {
		return err
	}
	for busy := true; busy; {
		writes, err := b.counting(ctx, func() error { rest(ctx, time.Second); return nil })
		if err != nil {
			return err
		}
		busy = writes["leader"]+writes["east"]+writes["west"] > 0
	}
	writes, err := b.counting(ctx, func() error {
		for _, c := range b.Clusters {
			c.Controllers[0].Kill()
			c.Controllers[0].Launch()
		}
		err := p.change(ctx)
		for end := time.Now().Add(resync); time.Now().Before(end) && err == nil; rest(ctx, 50*time.Millisecond) {
			err = p.change(ctx)
		}
		return err
	})
	if err != nil {
		return err
	}
	// Each change is one write of ours, and three of Atoll's.
	fmt.Printf("  restart of all controllers: %.0f other writes; endpoints flow after %.1f s; the slowest change in the next %s took %.0f ms\n",
		writes["leader"]+writes["east"]+writes["west"]-4*float64(len(p.times)), p.times[0].Seconds(), resync, slices.Max(p.times[1:]).Seconds()*1000)
	return nil
}
