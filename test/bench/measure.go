package main

import (
	"context"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/client-go/kubernetes"

	"atoll.dev/atoll/internal/sandbox"
)

var writeCounter = regexp.MustCompile(
	`(?m)^apiserver_request_total\{.*,resource="(\w+)".*,verb="(?:POST|PUT|PATCH|APPLY|DELETE)".*\} (\S+)$`)

// writeCounts are numbers of writes, by the name of the cluster.
type writeCounts map[string]float64

func (w writeCounts) total() float64 { return w["leader"] + w["east"] + w["west"] }

// writes returns how many writes each API server has been asked for,
// but for Leases and for its own records of Service IPs.
func (b bench) writes(ctx context.Context) (writeCounts, error) {
	total := writeCounts{}
	for _, c := range b.Clusters {
		clientset, err := kubernetes.NewForConfig(c.Config)
		if err != nil {
			return nil, err
		}
		metrics, err := clientset.RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
		if err != nil {
			return nil, err
		}
		for _, match := range writeCounter.FindAllStringSubmatch(string(metrics), -1) {
			resource := match[1]
			count, err := strconv.ParseFloat(match[2], 64)
			if err == nil && resource != "leases" && resource != "ipaddresses" {
				total[c.Name] += count
			}
		}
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

// rss returns the resident memory of a cluster's controller, in MiB.
func rss(ctx context.Context, c *sandbox.Cluster) (int, error) {
	output, err := exec.CommandContext(ctx, "ps", "-o", "rss=", "-p", strconv.Itoa(c.Controllers[0].Pid())).Output()
	if err != nil {
		return 0, err
	}
	kib, err := strconv.Atoi(strings.TrimSpace(string(output)))
	return kib >> 10, err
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
