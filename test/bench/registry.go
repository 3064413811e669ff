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

// perSecond calls do for each record.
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
	return with(ctx, sandbox.Options{Registry: true}, func(ctx context.Context, b bench) error {
		config, err := b.Registrant(ctx, b.east, "bench")
		if err != nil {
			return err
		}
		r, err := registrar.New(config)
		if err != nil {
			return err
		}
		rest(ctx, time.Second)
		register := func(n int, service string, ttl time.Duration) (*rpc.RegisterResponse, error) {
			return r.Replicas[n%2].Register(ctx, &rpc.RegisterRequest{Ttl: durationpb.New(ttl), Record: &rpc.Record{
				Namespace: sandbox.SampleNamespace, Name: fmt.Sprint("vm-", n), Service: service, Addresses: []string{b.east.PodIP(n + 1)},
			}})
		}
		renew := func(n int) error {
			_, err := register(n, fmt.Sprint("service-", n%50), time.Hour)
			return err
		}
		if _, err := perSecond(renew); err != nil {
			return err
		}
		const rounds = 2
		var plain, renewals float64
		for range rounds {
			var stored v1alpha1.LeasedEndpointList
			if err := b.east.Client.List(ctx, &stored); err != nil {
				return err
			}
			rate, err := perSecond(func(n int) error {
				record := &stored.Items[n]
				record.ManagedFields, record.Spec.ExpiresAt = nil, metav1.NewTime(record.Spec.ExpiresAt.Add(time.Hour))
				return b.east.Client.Update(ctx, record)
			})
			if plain += rate / rounds; err == nil {
				rate, err = perSecond(renew)
			}
			if renewals += rate / rounds; err != nil {
				return err
			}
		}
		fmt.Printf("  plain updates %.0f a second, renewals %.0f: %.2f of it\n", plain, renewals, renewals/plain)

		for _, service := range []string{"service-1", ""} {
			var times []time.Duration
			var found *rpc.FindResponse
			for range *samples {
				began := time.Now()
				if found, err = r.Replicas[0].Find(ctx, &rpc.FindRequest{Namespace: sandbox.SampleNamespace, Service: service}); err != nil {
					return err
				}
				times = append(times, time.Since(began))
			}
			fmt.Printf("  Find, %4d records   p50 %6.2f ms   p99 %6.2f ms\n", len(found.GetRecords()), percentile(times, 50), percentile(times, 99))
		}
		return b.timeExpiry(ctx, func(service string) (*rpc.RegisterResponse, error) { return register(0, service, time.Second) })
	})
}

func (b bench) timeExpiry(ctx context.Context, register func(service string) (*rpc.RegisterResponse, error)) error {
	service := sandbox.Service(sandbox.SampleNamespace, "expiring")
	service.Annotations = map[string]string{v1alpha1.AnnotationLeasedEndpoints: "true"}
	if err := b.east.Client.Create(ctx, service); err != nil {
		return err
	}
	var times []time.Duration
	for range 5 {
		granted, err := register(service.Name)
		for _, want := range []int{1, 0} {
			if err == nil {
				err = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
					found, err := harness.Slices(ctx, b.east, service.Namespace, discoveryv1.LabelServiceName, service.Name)
					return len(found) == want, err
				})
			}
		}
		if err != nil {
			return err
		}
		times = append(times, time.Since(granted.GetRecord().GetExpiresAt().AsTime()))
	}
	fmt.Printf("  from expiry until the slices show it, worst of 5: %.0f ms\n", percentile(times, 100))
	return nil
}
