package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"atoll.dev/atoll/test/figures"
)

// measureRestart kills every controller, and keeps changing one endpoint while they resync.
func (b bench) measureRestart(ctx context.Context) error {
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
		var profiling sync.WaitGroup
		defer profiling.Wait()
		profiling.Go(func() {
			sleep(ctx, time.Second) // They serve nothing before.
			b.profileCPU(ctx, "restart", resync)()
		})
		return errors.Join(p.change(ctx), p.keepChanging(ctx, resync), awaitQuiet(ctx, b.controllers()...))
	})
	if err != nil {
		return err
	}
	// Each change is one write of ours, and three of Atoll's. East may copy two quick changes in one write.
	changes := float64(len(p.times))
	otherWrites := writes["leader"] - changes + writes["west"] - changes + max(writes["east"]-2*changes, 0)
	fmt.Printf("  writes for %.0f changes: %v\n", changes, writes)
	row := figures.AtMost("After a restart of all controllers at 10,000 Services, a change flows in",
		p.times[0].Seconds(), 5, "%.1f s")
	record(row.Beside("the slowest in the next %s takes %.0f ms", resync, percentile(p.times[1:], 100)))
	record(figures.AtMost("Other writes during that restart", otherWrites, 0, "%.0f"))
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
	elected := b.controllers()
	for _, c := range b.Clusters {
		slices.Reverse(c.Controllers)
	}
	defer b.profileCPU(ctx, "takeover", 7*time.Second)()

	var stops sync.WaitGroup
	began := time.Now()
	for _, replica := range elected {
		stops.Go(replica.Stop)
	}
	stops.Wait()
	err = p.change(ctx)
	record(figures.AtMost("After a clean stop of all elected controllers at 10,000 Services, a change flows in",
		time.Since(began).Seconds(), 2, "%.1f s"))
	return err
}
