package main

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"time"

	"k8s.io/client-go/kubernetes"

	"atoll.dev/atoll/internal/sandbox"
)

var (
	writeCounter = regexp.MustCompile(`(?m)^apiserver_request_total\{.*,dry_run="",` +
		`.*,resource="(\w+)".*,verb="(?:POST|PUT|PATCH|APPLY|DELETE)".*\} (\S+)$`)
	requestCounter = regexp.MustCompile(`(?m)^apiserver_request_total\{.*\} (\S+)$`)
)

// load is what API servers have spent, by their own metrics.
type load struct {
	cpuSeconds, requests float64
	// writes leave out dry runs, Leases, and the server's own records of Service IPs.
	writes float64
}

// plus adds another load, some number of times.
func (l load) plus(other load, times float64) load {
	return load{
		l.cpuSeconds + times*other.cpuSeconds, l.requests + times*other.requests, l.writes + times*other.writes,
	}
}

func loadOf(ctx context.Context, clusters ...*sandbox.Cluster) (total load, _ error) {
	for _, c := range clusters {
		clientset, err := kubernetes.NewForConfig(c.Config)
		if err != nil {
			return load{}, err
		}
		page, err := clientset.RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
		if err != nil {
			return load{}, err
		}
		total.cpuSeconds += sum(cpuSeries, page)
		total.requests += sum(requestCounter, page)
		for _, match := range writeCounter.FindAllStringSubmatch(string(page), -1) {
			resource := match[1]
			count, err := strconv.ParseFloat(match[2], 64)
			if err == nil && resource != "leases" && resource != "ipaddresses" {
				total.writes += count
			}
		}
	}
	return total, nil
}

// loadDuring returns that of all API servers while do runs.
func (b bench) loadDuring(ctx context.Context, do func() error) (load, error) {
	before, err := loadOf(ctx, b.Clusters...)
	if err != nil {
		return load{}, err
	}
	if err := do(); err != nil {
		return load{}, err
	}
	after, err := loadOf(ctx, b.Clusters...)
	return after.plus(before, -1), err
}

// writeCounts are numbers of writes, by the name of the cluster.
type writeCounts map[string]float64

func (w writeCounts) total() float64 { return w["leader"] + w["east"] + w["west"] }

// writes returns how many writes each API server has been asked for.
func (b bench) writes(ctx context.Context) (writeCounts, error) {
	total := writeCounts{}
	for _, c := range b.Clusters {
		l, err := loadOf(ctx, c)
		if err != nil {
			return nil, err
		}
		total[c.Name] = l.writes
	}
	return total, nil
}

// writesDuring returns the writes in each cluster while do runs.
func (b bench) writesDuring(ctx context.Context, do func() error) (writeCounts, error) {
	before, err := b.writes(ctx)
	if err != nil {
		return nil, err
	}
	if err := do(); err != nil {
		return nil, err
	}
	after, err := b.writes(ctx)
	for name := range after {
		after[name] -= before[name]
	}
	return after, err
}

// awaitNoWrites waits for a whole second in which no cluster is written to.
func (b bench) awaitNoWrites(ctx context.Context) error {
	for {
		writes, err := b.writesDuring(ctx, func() error {
			sleep(ctx, time.Second)
			return nil
		})
		if err != nil || writes.total() <= 0 {
			return err
		}
	}
}

// percentile returns milliseconds.
func percentile(times []time.Duration, p int) float64 {
	return float64(slices.Sorted(slices.Values(times))[(len(times)-1)*p/100]) / float64(time.Millisecond)
}

// sleep lets what one measurement set off come to an end before the next.
func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
