package main

import (
	"context"
	"fmt"

	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/figures"
)

const (
	unexportedServices = 5000
	podsOfUnexported   = 10
)

// measureUnexported fills east with Services that nobody exports. Their Pods are only in
// slices: a controller watches no Pod, except in a Namespace that has a Pod selector.
func measureUnexported(ctx context.Context) error {
	fmt.Printf("\n%d Services of %d Pods, which nobody exports\n", unexportedServices, podsOfUnexported)
	return inSandbox(ctx, quickServiceIPs, func(ctx context.Context, b bench) error {
		before, err := settledMemory(ctx, b.east)
		if err != nil {
			return err
		}
		if err := b.createBulk(ctx, unexportedServices, podsOfUnexported); err != nil {
			return err
		}
		after, err := settledMemory(ctx, b.east)
		if err != nil {
			return err
		}
		record(figures.AtMost("5,000 Services with 50,000 Pods that nobody exports",
			after.resident-before.resident, 20, "%.0f MiB more").
			Beside("%.0f, from %.0f", after.resident, before.resident))
		return b.saveProfiles(ctx, "heap-unexported", "heap?gc=1")
	})
}

func settledMemory(ctx context.Context, c *sandbox.Cluster) (memory, error) {
	if err := awaitQuiet(ctx, c.Controllers[0]); err != nil {
		return memory{}, err
	}
	return memoryOf(ctx, c.Controllers[0])
}
