// Command bench measures Atoll from outside, through the API servers of a
// sandbox, beside two baselines. docs/performance.md explains each figure.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"

	"github.com/spf13/pflag"

	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/harness"
)

var (
	samples   = pflag.Int("samples", 200, "changes behind each latency")
	services  = pflag.IntSlice("services", []int{100, 1000, 10000}, "numbers of Services to export at once")
	crowds    = pflag.IntSlice("crowds", []int{200, 2000}, "numbers of new Services beside a published one")
	instances = pflag.IntSlice("instances", []int{5000, 50000}, "numbers of instances in Consul")
	profiles  = pflag.String("profiles", "", "directory that gets the profiles of the part bulk")
	parts     = pflag.StringSlice("only",
		[]string{"change", "members", "bulk", "crowd", "distance", "nodes", "pods", "registry", "consul"},
		"which parts to run")
)

func main() {
	pflag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	fmt.Printf("%s/%s, %d cores, %s\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version())
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	for _, part := range []struct {
		name    string
		measure func(context.Context) error
	}{
		{"change", measureChange},
		{"members", measureMembers},
		{"bulk", measureBulk},
		{"crowd", measureCrowd},
		{"distance", measureDistance},
		{"nodes", measureNodes},
		{"pods", measurePods},
		{"registry", measureRegistry},
		{"consul", measureConsul},
	} {
		if slices.Contains(*parts, part.name) {
			if err := part.measure(ctx); err != nil {
				return fmt.Errorf("%s: %w", part.name, err)
			}
		}
	}
	return nil
}

// bench is a fresh sandbox, in which east exports and west is watched.
type bench struct {
	*harness.Set
	east, west *sandbox.Cluster
}

// inSandbox runs measure on a sandbox of its own, so that no part inherits another's objects.
func inSandbox(ctx context.Context, o sandbox.Options, measure func(context.Context, bench) error) error {
	o.Members, o.Profiles = []string{"east", "west"}, *profiles != ""
	set, err := harness.Start(ctx, harness.Plain, o)
	if err != nil {
		return err
	}
	running, stop := context.WithCancel(ctx)
	err = measure(running, bench{set, set.Cluster("east"), set.Cluster("west")})
	stop()
	keepLogs := err != nil && ctx.Err() == nil
	return errors.Join(err, set.Close(keepLogs))
}
