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
	"atoll.dev/atoll/test/figures"
	"atoll.dev/atoll/test/harness"
)

var (
	samples   = pflag.Int("samples", 200, "changes behind each latency")
	crowds    = pflag.IntSlice("crowds", []int{200, 2000}, "numbers of new Services beside a published one")
	instances = pflag.IntSlice("instances", []int{5000, 50000}, "numbers of instances in Consul")
	profiles  = pflag.String("profiles", "", "directory that gets CPU and heap profiles")
	only      = pflag.StringSlice("only", partNames(), "which parts to run")
)

var parts = []struct {
	name    string
	measure func(context.Context) error
}{
	{"change", measureChange},
	{"bulk", measureBulk},
	{"large", measureLarge},
	{"unexported", measureUnexported},
	{"nodes", measureNodes},
	{"pods", measurePods},
	{"members", measureMembers},
	{"consul", measureConsul},
	{"network", measureNetwork},
	{"crowd", measureCrowd},
	{"distance", measureDistance},
	{"registry", measureRegistry},
}

func partNames() (names []string) {
	for _, part := range parts {
		names = append(names, part.name)
	}
	return names
}

// table has the figures that have a target, in the order in which they were measured.
var table []figures.Row

func record(row figures.Row) {
	fmt.Printf("  %s: %s\n", row.What, row.Measured)
	table = append(table, row)
}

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

// run goes on after a part has failed, since the others take long.
func run(ctx context.Context) (failures error) {
	for _, name := range *only {
		if !slices.Contains(partNames(), name) {
			return fmt.Errorf("there is no part %q: choose from %v", name, partNames())
		}
	}
	if *profiles != "" {
		if err := os.MkdirAll(*profiles, 0o750); err != nil {
			return err
		}
	}
	for _, part := range parts {
		if slices.Contains(*only, part.name) && ctx.Err() == nil {
			if err := part.measure(ctx); err != nil {
				failures = errors.Join(failures, fmt.Errorf("%s: %w", part.name, err))
			}
		}
	}
	if len(table) > 0 {
		fmt.Print("\n", figures.Table(table))
	}
	return failures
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
