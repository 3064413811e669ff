package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"atoll.dev/atoll/internal/sandbox"
)

const statusMembers = 50

// measureStatus adds members, and times `atollctl status` among the Services that exist.
func (b bench) measureStatus(ctx context.Context) error {
	for n := 2; n < statusMembers; n++ {
		if err := b.admit(ctx, fmt.Sprint("member-", n)); err != nil {
			return err
		}
	}
	if err := awaitQuiet(ctx, b.controllers()...); err != nil {
		return err
	}
	var results []string
	for _, c := range []*sandbox.Cluster{b.Leader, b.east, b.west} {
		result, err := b.timeStatus(ctx, c)
		if err != nil {
			return err
		}
		results = append(results, result)
	}
	fmt.Printf("  atollctl status with %d members: %s\n", statusMembers, strings.Join(results, ", "))
	return nil
}

// timeStatus describes the median time of `atollctl status` in a cluster, and the length of its output.
func (b bench) timeStatus(ctx context.Context, c *sandbox.Cluster) (string, error) {
	var times []time.Duration
	var lines int
	for range 5 {
		began := time.Now()
		printed, err := b.Ctl(ctx, c, "status")
		if err != nil {
			return "", err
		}
		times = append(times, time.Since(began))
		lines = strings.Count(printed, "\n")
	}
	return fmt.Sprintf("%s %.2f s and %d lines", c.Name, percentile(times, 50)/1000, lines), nil
}
