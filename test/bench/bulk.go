package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/watch"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/figures"
)

const (
	bulkEndpoints = 5
	bulkCount     = 1000
	// bulkTurn is how many Services Atoll exports before the relay has its turn.
	bulkTurn   = 200
	largeCount = 10000
	// bulkProfile is how much of each turn, or of each thousand, is profiled.
	bulkProfile = 3 * time.Second
)

// quickServiceIPs has the API servers give out Service IPs from a bitmap, as they did before Kubernetes 1.33. The
// newer way counts all IPAddresses for each, which soon takes most of the machine.
var quickServiceIPs = sandbox.Options{APIServerFlags: func(string) map[string]string {
	return map[string]string{
		"emulated-version": "1.32",
		"feature-gates":    "MultiCIDRServiceAllocator=false",
	}
}}

// measureBulk exports many Services with Atoll in one sandbox, and with the bare relay in another.
func measureBulk(ctx context.Context) error {
	fmt.Printf("\n%d Services of %d endpoints, exported %d at a time\n", bulkCount, bulkEndpoints, bulkTurn)
	return inSandbox(ctx, sandbox.Options{}, func(ctx context.Context, relay bench) error {
		for _, p := range relay.controllers() {
			p.Stop()
		}
		if err := relay.relayExports(ctx, "bulk"); err != nil {
			return err
		}
		return inSandbox(ctx, sandbox.Options{}, func(ctx context.Context, b bench) error {
			return b.compareBulk(ctx, relay)
		})
	})
}

// effort is what some exports have taken.
type effort struct {
	seconds float64
	servers load
}

func (e effort) String() string {
	return fmt.Sprintf("%.1f s, and at the API servers %.0f s of CPU and %.0f requests",
		e.seconds, e.servers.cpuSeconds, e.servers.requests)
}

func (b bench) compareBulk(ctx context.Context, relay bench) error {
	if err := errors.Join(
		b.createBulk(ctx, bulkCount, bulkEndpoints), relay.createBulk(ctx, bulkCount, bulkEndpoints),
	); err != nil {
		return err
	}
	var ours, theirs effort
	for first := 0; first < bulkCount; first += bulkTurn {
		relayProfiled := relay.profileServers(ctx, fmt.Sprint("bulk-relay-", first), bulkProfile)
		relayErr := relay.takeTurn(ctx, first, &theirs)
		relayProfiled()

		profiled := b.profileServers(ctx, fmt.Sprint("bulk-atoll-", first), bulkProfile)
		err := b.takeTurn(ctx, first, &ours)
		profiled()
		if err := errors.Join(relayErr, err); err != nil {
			return err
		}
	}
	record(figures.AtMost("Export and import 1,000 Services", ours.seconds/theirs.seconds, 1.2, "%.2f times the relay").
		Beside("%v, against %v", ours, theirs))
	// One write of each is the bench's own: the ServiceExport.
	record(figures.AtMost("Writes for each", ours.servers.writes/bulkCount-1, 9, "%.1f").
		Beside("the relay makes %.1f", theirs.servers.writes/bulkCount-1))
	return b.recordMemory(ctx, "1,000", 60, 45)
}

// takeTurn exports the next Services, and adds what that takes to a total.
func (b bench) takeTurn(ctx context.Context, first int, total *effort) error {
	servers, err := b.loadDuring(ctx, func() error {
		took, err := b.exportMany(ctx, first, bulkTurn)
		total.seconds += took.Seconds()
		return err
	})
	total.servers = total.servers.plus(servers, 1)
	return err
}

// measureLarge compares the first thousand Services with all of them, and then restarts the controllers under those.
func measureLarge(ctx context.Context) error {
	fmt.Printf("\n%d Services of %d endpoints\n", largeCount, bulkEndpoints)
	return inSandbox(ctx, quickServiceIPs, func(ctx context.Context, b bench) error {
		if err := b.createBulk(ctx, largeCount, bulkEndpoints); err != nil {
			return err
		}
		// cpuMillis has the controllers' for one Service, in each thousand.
		var cpuMillis []float64
		for first := 0; first < largeCount; first += bulkCount {
			var took time.Duration
			own, err := b.costDuring(ctx, func() (err error) {
				defer b.profileCPU(ctx, fmt.Sprint("large-", first), bulkProfile)()
				took, err = b.exportMany(ctx, first, bulkCount)
				return err
			})
			if err != nil {
				return err
			}
			cpuMillis = append(cpuMillis, own.over(bulkCount).cpuSeconds*1000)
			fmt.Printf("  up to %5d   %5.1f s   %4.1f s of the controllers' CPU\n",
				first+bulkCount, took.Seconds(), own.cpuSeconds)
		}
		first, last := cpuMillis[0], cpuMillis[len(cpuMillis)-1]
		record(figures.AtMost("Atoll's own CPU for each Service, in the tenth thousand against the first",
			last/first, 1.1, "%.2f times").Beside("%.1f ms against %.1f", last, first))
		// Each figure is recorded even if another cannot be measured.
		return errors.Join(b.recordMemory(ctx, "10,000", 180, 100),
			b.measureRestart(ctx), b.measureTakeover(ctx), b.measureStatus(ctx))
	})
}

func (b bench) recordMemory(ctx context.Context, count string, memberMiB, leaderMiB float64) error {
	for _, role := range []struct {
		name    string
		cluster *sandbox.Cluster
		limit   float64
	}{{"importer", b.west, memberMiB}, {"exporter", b.east, memberMiB}, {"leader", b.Leader, leaderMiB}} {
		used, err := memoryOf(ctx, role.cluster.Controllers[0])
		if err != nil {
			return err
		}
		what := fmt.Sprintf("Resident at %s Services: the %s", count, role.name)
		record(figures.AtMost(what, used.resident, role.limit, "%.0f MiB").Beside("%.0f of it the heap", used.heap))
	}
	return b.saveProfiles(ctx, "heap-"+count, "heap?gc=1")
}

func bulkName(i int) string { return fmt.Sprint("service-", i) }

// createBulkService makes a Service in east, with one slice of the Pods from firstPod on.
func (b bench) createBulkService(ctx context.Context, name string, firstPod, endpoints int) error {
	if err := b.east.Client.Create(ctx, sandbox.Service("bulk", name)); err != nil {
		return err
	}
	return b.east.Client.Create(ctx, sandbox.Slice("bulk", name, name, b.east.Pods(firstPod, endpoints)))
}

// createBulk makes some Services in east, ready to be exported.
func (b bench) createBulk(ctx context.Context, count, endpoints int) error {
	if err := b.makeNamespace(ctx, "bulk"); err != nil {
		return err
	}
	err := each(count, func(i int) error {
		return b.createBulkService(ctx, bulkName(i), 1+i*endpoints%50000, endpoints)
	})
	sleep(ctx, 5*time.Second) // An API server delays the creates of a CRD that is younger than this.
	return err
}

// exportMany returns the time from the first ServiceExport until both members' last ServiceImport is Ready.
func (b bench) exportMany(ctx context.Context, first, count int) (time.Duration, error) {
	group, ctx := errgroup.WithContext(ctx) // Its end stops the watches.
	for _, c := range []*sandbox.Cluster{b.east, b.west} {
		imports, err := events(ctx, c, &mcs.ServiceImportList{}, "bulk")
		if err != nil {
			return 0, err
		}
		group.Go(func() error { return untilReady(ctx, imports, count) })
	}
	started := time.Now()
	group.Go(func() error {
		return each(count, func(i int) error { return exportService(ctx, b.east, "bulk", bulkName(first+i)) })
	})
	err := group.Wait()
	return time.Since(started), err
}

// untilReady waits until count ServiceImports have been seen Ready.
func untilReady(ctx context.Context, imports <-chan watch.Event, count int) error {
	ready := map[string]bool{}
	return until(ctx, imports, func(e watch.Event) bool {
		imported, ok := e.Object.(*mcs.ServiceImport)
		if ok && meta.IsStatusConditionTrue(imported.Status.Conditions, string(mcs.ServiceImportConditionReady)) {
			ready[imported.Name] = true
		}
		return len(ready) == count
	})
}
