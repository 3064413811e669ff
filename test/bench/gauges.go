package main

import (
	"context"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/harness"
)

var writeCounter = regexp.MustCompile(`(?m)^apiserver_request_total\{.*,resource="(\w+)".*,verb="(?:POST|PUT|PATCH|APPLY|DELETE)".*\} (\S+)$`)

// writes returns how many writes each API server has been asked for, but for Leases and for its own records of Service IPs.
func (b bench) writes(ctx context.Context) (total map[string]float64, err error) {
	total = map[string]float64{}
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
			if count, err := strconv.ParseFloat(match[2], 64); err == nil && match[1] != "leases" && match[1] != "ipaddresses" {
				total[c.Name] += count
			}
		}
	}
	return total, nil
}

// counting returns the writes in each cluster while do runs.
func (b bench) counting(ctx context.Context, do func() error) (map[string]float64, error) {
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

var backlog = regexp.MustCompile(`(?m)^workqueue_depth\{.*\} [1-9]`)

// idle waits until no controller has work queued. A resync of thousands of Services writes nothing, but takes every core.
func (b bench) idle(ctx context.Context) error {
	for _, c := range b.Clusters {
		if err := wait.PollUntilContextCancel(ctx, time.Second, false, func(ctx context.Context) (bool, error) {
			metrics, err := harness.Scrape(ctx, c.Controllers[0])
			return !backlog.Match(metrics), err
		}); err != nil {
			return err
		}
	}
	return nil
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

// rest lets what one measurement set off come to an end before the next.
func rest(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
