package main

import (
	"context"
	"errors"
	"regexp"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/harness"
)

// cost is what some controllers have spent, by their own metrics.
type cost struct {
	cpuSeconds, requests float64
	// reconciles are those of the controllers that work on Services.
	reconciles float64
}

var (
	cpuSeries       = regexp.MustCompile(`(?m)^process_cpu_seconds_total (\S+)$`)
	residentSeries  = regexp.MustCompile(`(?m)^process_resident_memory_bytes (\S+)$`)
	heapSeries      = regexp.MustCompile(`(?m)^go_memstats_heap_inuse_bytes (\S+)$`)
	requestSeries   = regexp.MustCompile(`(?m)^rest_client_requests_total\{.*\} (\S+)$`)
	reconcileSeries = regexp.MustCompile(
		`(?m)^controller_runtime_reconcile_total\{controller="(?:exporter|importer|services|\w+-slices)".*\} (\S+)$`)
)

func sum(series *regexp.Regexp, page []byte) (total float64) {
	for _, match := range series.FindAllSubmatch(page, -1) {
		value, _ := strconv.ParseFloat(string(match[1]), 64) // Prometheus prints only numbers there.
		total += value
	}
	return total
}

// spent returns what some processes have spent since they started.
func spent(ctx context.Context, processes ...*sandbox.Process) (c cost, _ error) {
	for _, p := range processes {
		page, err := harness.Scrape(ctx, p)
		if err != nil {
			return cost{}, err
		}
		c.cpuSeconds += sum(cpuSeries, page)
		c.requests += sum(requestSeries, page)
		c.reconciles += sum(reconcileSeries, page)
	}
	return c, nil
}

// memory is in MiB.
type memory struct{ resident, heap float64 }

func memoryOf(ctx context.Context, p *sandbox.Process) (memory, error) {
	page, err := harness.Scrape(ctx, p)
	return memory{resident: sum(residentSeries, page) / (1 << 20), heap: sum(heapSeries, page) / (1 << 20)}, err
}

func (c cost) minus(other cost) cost {
	return cost{c.cpuSeconds - other.cpuSeconds, c.requests - other.requests, c.reconciles - other.reconciles}
}

func (c cost) over(count float64) cost {
	return cost{c.cpuSeconds / count, c.requests / count, c.reconciles / count}
}

// controllers returns the first of each cluster.
func (b bench) controllers() (all []*sandbox.Process) {
	for _, c := range b.Clusters {
		all = append(all, c.Controllers[0])
	}
	return all
}

// costDuring returns what all controllers spend while do runs.
func (b bench) costDuring(ctx context.Context, do func() error) (cost, error) {
	before, err := spent(ctx, b.controllers()...)
	if err := errors.Join(err, do()); err != nil {
		return cost{}, err
	}
	after, err := spent(ctx, b.controllers()...)
	return after.minus(before), err
}

// costOfEach returns what one call of event costs. The baseline, which it takes off, is as long a time of idling.
// name is that of its profiles.
func (b bench) costOfEach(ctx context.Context, name string, event func(n int) error) (cost, error) {
	const events, pause = 80, 100 * time.Millisecond
	if err := awaitQuiet(ctx, b.controllers()...); err != nil {
		return cost{}, err
	}
	defer b.profileCPU(ctx, name, events*pause)()
	began := time.Now()
	busy, err := b.costDuring(ctx, func() error {
		for n := range events {
			if err := event(n); err != nil {
				return err
			}
			sleep(ctx, pause)
		}
		return nil
	})
	if err != nil {
		return cost{}, err
	}
	took := time.Since(began)
	idle, err := b.costDuring(ctx, func() error {
		sleep(ctx, took)
		return nil
	})
	return busy.minus(idle).over(events), err
}

// awaitQuiet waits for a while in which some processes use less than a tenth of a core each. A resync of thousands
// of Services writes nothing, but takes every core. The while is long, since a scrape of that many is costly too.
func awaitQuiet(ctx context.Context, processes ...*sandbox.Process) error {
	const while = 3 * time.Second
	limit := 0.1 * while.Seconds() * float64(len(processes))
	last := cost{cpuSeconds: -limit}
	return wait.PollUntilContextTimeout(ctx, while, 5*time.Minute, true, func(ctx context.Context) (bool, error) {
		now, err := spent(ctx, processes...)
		used := now.minus(last).cpuSeconds
		last = now
		return used < limit, err
	})
}
