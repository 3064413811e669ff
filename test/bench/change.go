package main

import (
	"context"
	"errors"
	"fmt"
)

// measureChange times one endpoint change beside a hop and the bare relay, and counts its writes.
func measureChange(ctx context.Context) error {
	fmt.Println("\nOne endpoint change, from the write in east to the watch in west")
	return on(ctx, func(ctx context.Context, b bench) error {
		large, err := b.exportedProbe(ctx, "large", 20000)
		if err != nil {
			return err
		}
		for _, endpoints := range []int{5, sliceSize} {
			relayed := fmt.Sprint("relay-", endpoints)
			hop, noHop := b.newProbe(ctx, fmt.Sprint("hop-", endpoints), endpoints, b.east)
			relay, noRelay := b.newProbe(ctx, relayed, endpoints, b.west)
			atoll, noAtoll := b.exportedProbe(ctx, fmt.Sprint("atoll-", endpoints), endpoints)
			if err := errors.Join(noHop, noRelay, noAtoll, b.relayChanges(ctx, relayed)); err != nil {
				return err
			}
			probes := []*probe{hop, relay, atoll}
			if endpoints == sliceSize {
				probes = append(probes, large)
			}
			if err := sample(ctx, probes...); err != nil {
				return err
			}
			for i, p := range probes {
				fmt.Printf("  %-10s %5d endpoints   p50 %6.2f ms   p99 %6.2f ms   %4.1f hops\n", []string{"hop", "bare relay", "Atoll", "Atoll"}[i],
					[]int{endpoints, endpoints, endpoints, 20000}[i], percentile(p.times, 50), percentile(p.times, 99), percentile(p.times, 50)/percentile(hop.times, 50))
			}
			if endpoints == sliceSize {
				fmt.Printf("  20,000 endpoints against 100: %.2f times\n", percentile(large.times, 50)/percentile(atoll.times, 50))
			}
		}
		cost, err := b.writesPerChange(ctx, large)
		fmt.Printf("  writes a change, among 20,000 endpoints: %s\n", cost)
		return err
	})
}

func (b bench) writesPerChange(ctx context.Context, p *probe) (string, error) {
	changes := -p.serial
	writes, err := b.counting(ctx, func() error { return sample(ctx, p) })
	changes += p.serial
	per := func(cluster string) float64 { return writes[cluster] / float64(changes) }
	// One of east's is the change itself.
	return fmt.Sprintf("leader %.2f, west %.2f, east's own copy %.2f", per("leader"), per("west"), per("east")-1), err
}
