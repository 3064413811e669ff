package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"atoll.dev/atoll/internal/sandbox"
)

const statusMembers = 50

// status adds members, and times `atollctl status` among the Services that stand.
func (b bench) status(ctx context.Context) error {
	for n := 2; n < statusMembers; n++ {
		if err := b.admit(ctx, fmt.Sprint("member-", n)); err != nil {
			return err
		}
	}
	if err := b.idle(ctx); err != nil {
		return err
	}
	var results []string
	for _, c := range []*sandbox.Cluster{b.Leader, b.east, b.west} {
		var times []time.Duration
		var printed string
		for range 5 {
			began, err := time.Now(), error(nil)
			if printed, err = b.Ctl(ctx, c, "status"); err != nil {
				return err
			}
			times = append(times, time.Since(began))
		}
		results = append(results, fmt.Sprintf("%s %.2f s and %d lines", c.Name, percentile(times, 50)/1000, strings.Count(printed, "\n")))
	}
	fmt.Printf("  atollctl status with %d members: %s\n", statusMembers, strings.Join(results, ", "))
	return nil
}
