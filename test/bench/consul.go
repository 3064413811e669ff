package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/hashicorp/consul/api"
	"k8s.io/apimachinery/pkg/util/wait"

	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/harness"
)

const consulServices, consulEndpoints = 50, 100

// meter is a proxy to Consul that counts requests, and times the writes among them.
type meter struct {
	*httptest.Server
	requests    atomic.Int64
	first, last atomic.Pointer[time.Time]
}

func newMeter(consul *sandbox.Consul) *meter {
	m, proxy := &meter{}, httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: consul.Address})
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	m.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.requests.Add(1)
		m.first.CompareAndSwap(nil, new(time.Now()))
		if proxy.ServeHTTP(w, r); r.Method == http.MethodPut {
			m.last.Store(new(time.Now()))
		}
	}))
	return m
}

// took is from the first request until the last write was answered.
func (m *meter) took() time.Duration { return m.last.Load().Sub(*m.first.Load()) }

// measureConsul fills an empty Consul with the sync, and then another with one register call for each of the same instances.
func measureConsul(ctx context.Context) error {
	const total = consulServices * consulEndpoints
	fmt.Printf("\nFilling Consul with %d instances of %d Services\n", total, consulServices)
	return with(ctx, sandbox.Options{Consul: true}, func(ctx context.Context, b bench) error {
		p, err := b.exportedProbe(ctx, "probe", consulEndpoints)
		if err := errors.Join(err, b.makeNamespace(ctx, "bulk"), each(consulServices-1, func(i int) error {
			name := fmt.Sprint("service-", i)
			return errors.Join(b.east.Client.Create(ctx, sandbox.Service("bulk", name)),
				b.east.Client.Create(ctx, sandbox.Slice("bulk", name, name, b.east.Pods(1000+i*consulEndpoints, consulEndpoints))), exportService(ctx, b.east, "bulk", name))
		})); err != nil {
			return err
		}
		filled := func(sync *sandbox.Process) error {
			return wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, 2*time.Minute, false, func(ctx context.Context) (bool, error) {
				registered, _ := harness.Metric(ctx, sync, "atoll_consul_instances_registered") // It may not serve yet.
				return registered == total, nil
			})
		}
		refresh := func() error {
			b.Catalog.Kill()
			err := b.Catalog.Start(ctx)
			rest(ctx, 3*time.Second)
			return err
		}
		if err := filled(b.Leader.ConsulSyncs[0]); err != nil {
			return err
		}
		consul, err := api.NewClient(harness.ConsulConfig(b.Catalog, ""))
		if err != nil {
			return err
		}
		lag, err := timeLag(ctx, consul, p)
		if err != nil {
			return err
		}
		calls, err := registrations(consul)
		if err != nil {
			return err
		}
		b.Leader.ConsulSyncs[0].Stop()

		ours, plain := newMeter(b.Catalog), newMeter(b.Catalog)
		defer ours.Close()
		defer plain.Close()
		sync := b.AddConsulSync([]string{"CONSUL_HTTP_ADDR=" + ours.URL})
		if err := errors.Join(refresh(), sync.Start(ctx), filled(sync)); err != nil {
			return err
		}
		sync.Stop()

		one, err := api.NewClient(&api.Config{Address: plain.URL})
		for err = errors.Join(err, refresh()); err == nil && len(calls) > 0; calls = calls[1:] {
			_, err = one.Raw().Write("/v1/catalog/register", calls[0], nil, nil)
		}
		if err != nil {
			return err
		}
		fmt.Printf("  one call each %5.2f s   %4d requests\n", plain.took().Seconds(), plain.requests.Load())
		fmt.Printf("  Atoll         %5.2f s   %4d requests   %.1f times as fast, with 1/%.0f of the requests\n", ours.took().Seconds(), ours.requests.Load(),
			plain.took().Seconds()/ours.took().Seconds(), float64(plain.requests.Load())/float64(ours.requests.Load()))
		fmt.Printf("  one change among them, from the write in east to a watcher of Consul: p50 %.0f ms   p99 %.0f ms\n", percentile(lag, 50), percentile(lag, 99))
		return nil
	})
}

func timeLag(ctx context.Context, consul *api.Client, p *probe) (times []time.Duration, _ error) {
	for range *samples / 2 {
		rest(ctx, 50*time.Millisecond)
		_, index, err := harness.Passing(ctx, consul, "cart-probe", 0)
		began := time.Now()
		if err := errors.Join(err, p.change(ctx)); err != nil {
			return nil, err
		}
		if _, _, err := harness.Passing(ctx, consul, "cart-probe", index); err != nil {
			return nil, err
		}
		times = append(times, time.Since(began))
	}
	return times, nil
}

// registration replaces the client's check, which has fields that Consul 1.7 refuses in a register call.
type registration struct {
	api.CatalogRegistration
	Check map[string]string
}

// registrations returns a call for each instance that the sync has registered.
func registrations(consul *api.Client) (calls []registration, _ error) {
	node, _, err := consul.Catalog().Node("atoll.sandbox.east", nil)
	if err != nil {
		return nil, err
	}
	for id, service := range node.Services {
		calls = append(calls, registration{
			api.CatalogRegistration{Node: node.Node.Node, Address: node.Node.Address, NodeMeta: node.Node.Meta, Service: service},
			map[string]string{"CheckID": "atoll:" + id, "Name": "Atoll", "ServiceID": id, "Status": api.HealthPassing, "Output": "The endpoint is ready."},
		})
	}
	return calls, nil
}
