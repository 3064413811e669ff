package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/durationpb"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	rpc "atoll.dev/atoll/apis/registry/v1alpha1"
	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/registrar"
	"atoll.dev/atoll/test/harness"
)

const recordCount, callers = 5000, 16

// perSecond calls do for each record, and returns how many calls it made a second.
func perSecond(do func(n int) error) (float64, error) {
	var group errgroup.Group
	group.SetLimit(callers)
	began := time.Now()
	for n := range recordCount {
		group.Go(func() error { return do(n) })
	}
	err := group.Wait()
	return recordCount / time.Since(began).Seconds(), err
}

// measureRegistry compares renewals with plain updates of the same objects, and times Find and expiry.
func measureRegistry(ctx context.Context) error {
	fmt.Printf("\nThe leased registry, with %d records of 50 Services and %d callers\n", recordCount, callers)
	return inSandbox(ctx, sandbox.Options{Registry: true}, func(ctx context.Context, b bench) error {
		config, err := b.Registrant(ctx, b.east, "bench")
		if err != nil {
			return err
		}
		caller, err := registrar.New(config)
		if err != nil {
			return err
		}
		sleep(ctx, time.Second)
		r := registryBench{bench: b, replicas: caller.Replicas}
		if err := r.measureRenewals(ctx); err != nil {
			return err
		}
		for _, service := range []string{"service-1", ""} {
			if err := r.measureFind(ctx, service); err != nil {
				return err
			}
		}
		return r.measureExpiry(ctx)
	})
}

// registryBench is a bench with a client for each replica of east's registry.
type registryBench struct {
	bench
	replicas []rpc.RegistryClient
}

// register registers or renews the nth record. Records take turns between the two replicas.
func (r registryBench) register(
	ctx context.Context, n int, service string, ttl time.Duration,
) (*rpc.RegisterResponse, error) {
	return r.replicas[n%2].Register(ctx, &rpc.RegisterRequest{
		Ttl: durationpb.New(ttl),
		Record: &rpc.Record{
			Namespace: sandbox.SampleNamespace,
			Name:      fmt.Sprint("vm-", n),
			Service:   service,
			Addresses: []string{r.east.PodIP(n + 1)},
		},
	})
}

func (r registryBench) measureRenewals(ctx context.Context) error {
	renew := func(n int) error {
		_, err := r.register(ctx, n, fmt.Sprint("service-", n%50), time.Hour)
		return err
	}
	if _, err := perSecond(renew); err != nil { // The first time creates the records.
		return err
	}
	const rounds = 2
	var plain, renewals float64
	for range rounds {
		rate, err := r.plainUpdatesPerSecond(ctx)
		if err != nil {
			return err
		}
		plain += rate / rounds
		rate, err = perSecond(renew)
		if err != nil {
			return err
		}
		renewals += rate / rounds
	}
	fmt.Printf("  plain updates %.0f a second, renewals %.0f: %.2f of it\n", plain, renewals, renewals/plain)
	return nil
}

// plainUpdatesPerSecond is the baseline: it extends each record through the API server, without the registry.
func (r registryBench) plainUpdatesPerSecond(ctx context.Context) (float64, error) {
	var stored v1alpha1.LeasedEndpointList
	if err := r.east.Client.List(ctx, &stored); err != nil {
		return 0, err
	}
	return perSecond(func(n int) error {
		record := &stored.Items[n]
		record.ManagedFields = nil
		record.Spec.ExpiresAt = metav1.NewTime(record.Spec.ExpiresAt.Add(time.Hour))
		return r.east.Client.Update(ctx, record)
	})
}

// measureFind times Find for the records of one Service, or of all for "".
func (r registryBench) measureFind(ctx context.Context, service string) error {
	var times []time.Duration
	var records int
	for range *samples {
		began := time.Now()
		found, err := r.replicas[0].Find(ctx, &rpc.FindRequest{Namespace: sandbox.SampleNamespace, Service: service})
		if err != nil {
			return err
		}
		times = append(times, time.Since(began))
		records = len(found.GetRecords())
	}
	fmt.Printf("  Find, %4d records   p50 %6.2f ms   p99 %6.2f ms\n",
		records, percentile(times, 50), percentile(times, 99))
	return nil
}

func (r registryBench) measureExpiry(ctx context.Context) error {
	service := sandbox.Service(sandbox.SampleNamespace, "expiring")
	service.Annotations = map[string]string{v1alpha1.AnnotationLeasedEndpoints: "true"}
	if err := r.east.Client.Create(ctx, service); err != nil {
		return err
	}
	var times []time.Duration
	for range 5 {
		granted, err := r.register(ctx, 0, service.Name, time.Second)
		if err != nil {
			return err
		}
		if err := r.awaitSlices(ctx, service.Name, 1); err != nil {
			return err
		}
		if err := r.awaitSlices(ctx, service.Name, 0); err != nil {
			return err
		}
		times = append(times, time.Since(granted.GetRecord().GetExpiresAt().AsTime()))
	}
	fmt.Printf("  from expiry until the slices show it, worst of 5: %.0f ms\n", percentile(times, 100))
	return nil
}

// awaitSlices waits until a Service in east has so many EndpointSlices.
func (r registryBench) awaitSlices(ctx context.Context, service string, want int) error {
	arrived := func(ctx context.Context) (bool, error) {
		found, err := harness.Slices(ctx, r.east, sandbox.SampleNamespace, discoveryv1.LabelServiceName, service)
		return len(found) == want, err
	}
	return wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, time.Minute, true, arrived)
}
