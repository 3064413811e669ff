package main

import (
	"context"
	"fmt"
	"time"

	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/figures"
)

// largeService is how many endpoints the largest Service has.
const largeService = 20000

// measureChange times one endpoint change beside a hop and the bare relay, and counts its writes.
func measureChange(ctx context.Context) error {
	fmt.Println("\nOne endpoint change, from the write in east to the watch in west")
	return inSandbox(ctx, sandbox.Options{}, func(ctx context.Context, b bench) error {
		large, err := b.exportedProbe(ctx, "large", largeService)
		if err != nil {
			return err
		}
		if err := b.compareChange(ctx, 5, nil); err != nil {
			return err
		}
		if err := b.compareChange(ctx, sliceSize, large); err != nil {
			return err
		}
		cost, err := b.writesPerChange(ctx, large)
		fmt.Printf("  writes a change, among 20,000 endpoints: %s\n", cost)
		return err
	})
}

// compareChange samples Atoll and both baselines on a Service of some size, and beside them large, unless it is nil.
func (b bench) compareChange(ctx context.Context, endpoints int, large *probe) error {
	hop, err := b.newProbe(ctx, fmt.Sprint("hop-", endpoints), endpoints, b.east)
	if err != nil {
		return err
	}
	relayed := fmt.Sprint("relay-", endpoints)
	relay, err := b.newProbe(ctx, relayed, endpoints, b.west)
	if err != nil {
		return err
	}
	atoll, err := b.exportedProbe(ctx, fmt.Sprint("atoll-", endpoints), endpoints)
	if err != nil {
		return err
	}
	if err := b.relayChanges(ctx, relayed); err != nil {
		return err
	}
	probes := []*probe{hop, relay, atoll}
	if large != nil {
		probes = append(probes, large)
	}
	defer b.profileCPU(ctx, fmt.Sprint("change-", endpoints), 5*time.Second)()
	if err := sample(ctx, probes...); err != nil {
		return err
	}

	printRow := func(name string, endpoints int, p *probe) {
		median := percentile(p.times, 50)
		fmt.Printf("  %-10s %5d endpoints   p50 %6.2f ms   p99 %6.2f ms   %4.1f hops\n",
			name, endpoints, median, percentile(p.times, 99), median/percentile(hop.times, 50))
	}
	printRow("hop", endpoints, hop)
	printRow("bare relay", endpoints, relay)
	printRow("Atoll", endpoints, atoll)
	median := func(p *probe) float64 { return percentile(p.times, 50) }
	if large == nil {
		record(figures.AtMost("One endpoint change, p50", median(atoll)/median(hop), 3.8, "%.1f hops").
			Beside("%.1f ms; the bare relay takes %.1f hops", median(atoll), median(relay)/median(hop)))
		return nil
	}
	printRow("Atoll", largeService, large)
	record(figures.AtMost("That change in a Service of 20,000 endpoints, against 100",
		median(large)/median(atoll), 1.15, "%.2f times").Beside("%.1f ms against %.1f", median(large), median(atoll)))
	return nil
}

// writesPerChange samples p, and describes how many writes each change costs in each cluster.
func (b bench) writesPerChange(ctx context.Context, p *probe) (string, error) {
	before := p.serial
	writes, err := b.writesDuring(ctx, func() error { return sample(ctx, p) })
	per := func(cluster string) float64 { return writes[cluster] / float64(p.serial-before) }
	// One of east's is the change itself.
	return fmt.Sprintf("leader %.2f, west %.2f, east's own copy %.2f", per("leader"), per("west"), per("east")-1), err
}
