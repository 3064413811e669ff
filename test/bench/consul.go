package main

import (
	"context"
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
	"atoll.dev/atoll/test/figures"
	"atoll.dev/atoll/test/harness"
)

const (
	consulEndpoints = 100
	// filledInstances is the one size at which fills are compared.
	filledInstances = 5000
)

// meter is a proxy to Consul that counts requests, and times the writes among them.
type meter struct {
	*httptest.Server
	requests    atomic.Int64
	first, last atomic.Pointer[time.Time]
}

func newMeter(consul *sandbox.Consul) *meter {
	m := &meter{}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: consul.Address})
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) {
		w.WriteHeader(http.StatusBadGateway)
	}
	m.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.requests.Add(1)
		m.first.CompareAndSwap(nil, new(time.Now()))
		proxy.ServeHTTP(w, r)
		if r.Method == http.MethodPut {
			m.last.Store(new(time.Now()))
		}
	}))
	return m
}

// took is from the first request until the last write was answered.
func (m *meter) took() time.Duration { return m.last.Load().Sub(*m.first.Load()) }

// measureConsul times one change in a full catalog. It then fills an empty Consul with
// the sync, and another with one register call for each of the same instances.
func measureConsul(ctx context.Context) error {
	for _, count := range *instances {
		fmt.Printf("\nConsul, with %d instances of %d Services\n", count, count/consulEndpoints)
		if err := inSandbox(ctx, sandbox.Options{Consul: true}, func(ctx context.Context, b bench) error {
			return b.syncConsul(ctx, count)
		}); err != nil {
			return err
		}
	}
	return nil
}

func (b bench) syncConsul(ctx context.Context, count int) error {
	p, err := b.exportToConsul(ctx, count)
	if err != nil {
		return err
	}
	consul, err := api.NewClient(harness.ConsulConfig(b.Catalog, ""))
	if err != nil {
		return err
	}
	profiled := b.profileCPU(ctx, fmt.Sprint("consul-", count), 8*time.Second)
	lag, err := timeLag(ctx, consul, p)
	profiled()
	if err != nil {
		return err
	}
	record(figures.AtMost(fmt.Sprintf("One change reaches Consul, with %d instances, p99", count),
		percentile(lag, 99), 100, "%.0f ms").
		Beside("p50 %.0f; west has it in %.0f, p50 %.0f",
			percentile(lag, 50), percentile(p.times, 99), percentile(p.times, 50)))
	if count != filledInstances {
		return nil
	}
	calls, err := registrations(consul)
	if err != nil {
		return err
	}
	b.Leader.ConsulSyncs[0].Stop()
	return b.compareFills(ctx, calls)
}

// exportToConsul exports the Services, one of them a probe's, and waits until the sync has registered them all.
func (b bench) exportToConsul(ctx context.Context, count int) (*probe, error) {
	p, err := b.exportedProbe(ctx, "probe", consulEndpoints)
	if err != nil {
		return nil, err
	}
	if err := b.makeNamespace(ctx, "bulk"); err != nil {
		return nil, err
	}
	if err := each(count/consulEndpoints-1, func(i int) error {
		if err := b.createBulkService(ctx, bulkName(i), 1000+i*consulEndpoints, consulEndpoints); err != nil {
			return err
		}
		return exportService(ctx, b.east, "bulk", bulkName(i))
	}); err != nil {
		return nil, err
	}
	return p, awaitFilled(ctx, b.Leader.ConsulSyncs[0], count)
}

// awaitFilled waits until a replica of the sync has registered every instance.
func awaitFilled(ctx context.Context, sync *sandbox.Process, count int) error {
	filled := func(ctx context.Context) (bool, error) {
		registered, _ := harness.Metric(ctx, sync, "atoll_consul_instances_registered") // It may not serve yet.
		return int(registered) == count, nil
	}
	return wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, 10*time.Minute, false, filled)
}

func (b bench) compareFills(ctx context.Context, calls []registration) error {
	ours, plain := newMeter(b.Catalog), newMeter(b.Catalog)
	defer ours.Close()
	defer plain.Close()
	if err := b.fillWithSync(ctx, ours); err != nil {
		return err
	}
	if err := b.fillWithCalls(ctx, plain, calls); err != nil {
		return err
	}
	speedup := plain.took().Seconds() / ours.took().Seconds()
	fewerRequests := float64(plain.requests.Load()) / float64(ours.requests.Load())
	fmt.Printf("  one call each %5.2f s   %4d requests\n", plain.took().Seconds(), plain.requests.Load())
	fmt.Printf("  Atoll         %5.2f s   %4d requests   %.1f times as fast, with 1/%.0f of the requests\n",
		ours.took().Seconds(), ours.requests.Load(), speedup, fewerRequests)
	return nil
}

func (b bench) fillWithSync(ctx context.Context, through *meter) error {
	sync := b.AddConsulSync([]string{"CONSUL_HTTP_ADDR=" + through.URL})
	defer sync.Stop()
	if err := b.emptyConsul(ctx); err != nil {
		return err
	}
	if err := sync.Start(ctx); err != nil {
		return err
	}
	return awaitFilled(ctx, sync, filledInstances)
}

func (b bench) fillWithCalls(ctx context.Context, through *meter, calls []registration) error {
	consul, err := api.NewClient(&api.Config{Address: through.URL})
	if err != nil {
		return err
	}
	if err := b.emptyConsul(ctx); err != nil {
		return err
	}
	for _, call := range calls {
		if _, err := consul.Raw().Write("/v1/catalog/register", call, nil, nil); err != nil {
			return err
		}
	}
	return nil
}

// emptyConsul restarts the development agent, which keeps nothing.
func (b bench) emptyConsul(ctx context.Context) error {
	b.Catalog.Kill()
	if err := b.Catalog.Start(ctx); err != nil {
		return err
	}
	sleep(ctx, 3*time.Second)
	return nil
}

// timeLag times changes of the probe, each from its write until a blocking query of Consul returns.
func timeLag(ctx context.Context, consul *api.Client, p *probe) (times []time.Duration, _ error) {
	for range *samples / 2 {
		sleep(ctx, 50*time.Millisecond)
		_, index, err := harness.Passing(ctx, consul, "cart-probe", 0)
		if err != nil {
			return nil, err
		}
		began := time.Now()
		if err := p.change(ctx); err != nil {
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
			CatalogRegistration: api.CatalogRegistration{
				Node:     node.Node.Node,
				Address:  node.Node.Address,
				NodeMeta: node.Node.Meta,
				Service:  service,
			},
			Check: map[string]string{
				"CheckID":   "atoll:" + id,
				"Name":      "Atoll",
				"ServiceID": id,
				"Status":    api.HealthPassing,
				"Output":    "The endpoint is ready.",
			},
		})
	}
	return calls, nil
}
