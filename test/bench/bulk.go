package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/watch"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/internal/sandbox"
)

const (
	bulkEndpoints = 5
	// relayedCount is the one size that has a baseline, which bounds the time that it adds to a run.
	relayedCount = 1000
)

// measureBulk exports many Services at once, then restarts the controllers under them.
func measureBulk(ctx context.Context) error {
	for _, count := range *services {
		fmt.Printf("\n%d Services of %d endpoints, exported at once\n", count, bulkEndpoints)
		var relay time.Duration
		if count == relayedCount {
			var err error
			relay, err = timeBareRelay(ctx, count)
			if err != nil {
				return err
			}
		}
		if err := inSandbox(ctx, sandbox.Options{}, func(ctx context.Context, b bench) error {
			return b.bulk(ctx, count, relay)
		}); err != nil {
			return err
		}
	}
	return nil
}

// timeBareRelay is the baseline: it exports the Services with the bare relay in place of Atoll's controllers.
func timeBareRelay(ctx context.Context, count int) (took time.Duration, err error) {
	err = inSandbox(ctx, sandbox.Options{}, func(ctx context.Context, b bench) (err error) {
		for _, c := range b.Clusters {
			c.Controllers[0].Stop()
		}
		if err := b.relayExports(ctx, "bulk"); err != nil {
			return err
		}
		took, err = b.exportMany(ctx, count)
		fmt.Printf("  bare relay %7.1f s\n", took.Seconds())
		return err
	})
	return took, err
}

func (b bench) bulk(ctx context.Context, count int, relay time.Duration) error {
	var (
		took time.Duration
		own  cost
	)
	writes, err := b.writesDuring(ctx, func() (err error) {
		own, err = b.costDuring(ctx, func() (err error) {
			took, err = b.exportMany(ctx, count)
			return err
		})
		return err
	})
	own = own.over(float64(count))
	if err != nil {
		return err
	}
	// Three of the writes are ours: the Service, its slice and its ServiceExport.
	fmt.Printf("  Atoll      %7.1f s   a Service: %.1f ms, %.1f writes, %.1f requests, %.1f ms of its own CPU",
		took.Seconds(), took.Seconds()*1000/float64(count), writes.total()/float64(count)-3,
		own.requests, own.cpuSeconds*1000)
	if relay > 0 {
		fmt.Printf("   %.2f times the relay", took.Seconds()/relay.Seconds())
	}
	west, westErr := rss(ctx, b.west)
	east, eastErr := rss(ctx, b.east)
	leader, leaderErr := rss(ctx, b.Leader)
	fmt.Printf("\n  RSS: west %d MiB, east (which exports too) %d MiB, leader %d MiB\n", west, east, leader)
	// Each figure is printed even if another cannot be measured.
	return errors.Join(westErr, eastErr, leaderErr, b.saveProfiles(ctx, fmt.Sprint("heap-", count), "heap?gc=1"),
		b.measureRestart(ctx, count), b.measureTakeover(ctx), b.measureStatus(ctx))
}

func bulkName(i int) string { return fmt.Sprint("service-", i) }

// createBulkService makes a Service in east, with one slice of the Pods from firstPod on.
func (b bench) createBulkService(ctx context.Context, name string, firstPod, endpoints int) error {
	if err := b.east.Client.Create(ctx, sandbox.Service("bulk", name)); err != nil {
		return err
	}
	return b.east.Client.Create(ctx, sandbox.Slice("bulk", name, name, b.east.Pods(firstPod, endpoints)))
}

// createBulk makes some Services in east, ready to be exported.
func (b bench) createBulk(ctx context.Context, count int) error {
	if err := b.makeNamespace(ctx, "bulk"); err != nil {
		return err
	}
	err := each(count, func(i int) error {
		return b.createBulkService(ctx, bulkName(i), 1+i*bulkEndpoints, bulkEndpoints)
	})
	sleep(ctx, 5*time.Second) // An API server delays the creates of a CRD that is younger than this.
	return err
}

// exportMany returns the time from the first ServiceExport until both members' last ServiceImport is Ready.
func (b bench) exportMany(ctx context.Context, count int) (time.Duration, error) {
	if err := b.createBulk(ctx, count); err != nil {
		return 0, err
	}

	group, ctx := errgroup.WithContext(ctx)
	for _, c := range []*sandbox.Cluster{b.east, b.west} {
		imports, err := events(ctx, c, &mcs.ServiceImportList{}, "bulk")
		if err != nil {
			return 0, err
		}
		group.Go(func() error { return untilReady(ctx, imports, count) })
	}
	started := time.Now()
	group.Go(func() error {
		return each(count, func(i int) error { return exportService(ctx, b.east, "bulk", bulkName(i)) })
	})
	err := group.Wait()
	return time.Since(started), err
}

// untilReady waits until count ServiceImports have been seen Ready.
func untilReady(ctx context.Context, imports <-chan watch.Event, count int) error {
	ready := map[string]bool{}
	return until(ctx, imports, func(e watch.Event) bool {
		imported, ok := e.Object.(*mcs.ServiceImport)
		if ok && meta.IsStatusConditionTrue(imported.Status.Conditions, string(mcs.ServiceImportConditionReady)) {
			ready[imported.Name] = true
		}
		return len(ready) == count
	})
}

// measureRestart kills every controller, and keeps changing one endpoint while they resync.
func (b bench) measureRestart(ctx context.Context, count int) error {
	const resync = 10 * time.Second
	p, err := b.exportedProbe(ctx, "probe", bulkEndpoints)
	if err != nil {
		return err
	}
	if err := b.awaitNoWrites(ctx); err != nil {
		return err
	}
	writes, err := b.writesDuring(ctx, func() error {
		for _, c := range b.Clusters {
			c.Controllers[0].Kill()
			c.Controllers[0].Launch()
		}
		var profiling errgroup.Group
		profiling.Go(func() error {
			sleep(ctx, time.Second) // They serve nothing before.
			return b.saveProfiles(ctx, fmt.Sprint("restart-", count), "profile?seconds=10")
		})
		return errors.Join(p.change(ctx), p.keepChanging(ctx, resync), profiling.Wait())
	})
	if err != nil {
		return err
	}
	// Each change is one write of ours, and three of Atoll's.
	otherWrites := writes.total() - 4*float64(len(p.times))
	fmt.Printf("  restart of all controllers: %.0f other writes; endpoints flow after %.1f s; "+
		"the slowest change in the next %s took %.0f ms\n",
		otherWrites, p.times[0].Seconds(), resync, slices.Max(p.times[1:]).Seconds()*1000)
	return nil
}

// measureTakeover gives each cluster a standby, stops the elected controllers cleanly, and times one change.
// It leaves the standbys as the first controllers.
func (b bench) measureTakeover(ctx context.Context) error {
	p, err := b.exportedProbe(ctx, "takeover", bulkEndpoints)
	if err != nil {
		return err
	}
	all := b.controllers()
	for _, c := range b.Clusters {
		standby := b.AddReplica(c)
		if err := standby.Start(ctx); err != nil {
			return err
		}
		all = append(all, standby)
	}
	if err := awaitQuiet(ctx, all...); err != nil {
		return err
	}
	var stops sync.WaitGroup
	began := time.Now()
	for _, c := range b.Clusters {
		stops.Go(c.Controllers[0].Stop)
		slices.Reverse(c.Controllers)
	}
	stops.Wait()
	err = p.change(ctx)
	fmt.Printf("  clean stop of all elected controllers: endpoints flow after %.1f s\n", time.Since(began).Seconds())
	return err
}
