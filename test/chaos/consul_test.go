//go:build slow

package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/hashicorp/consul/api"

	"atoll.dev/atoll/test/harness"
)

// inConsul stands where a member's ID does for an importer. No member's fault excuses it.
const inConsul = "consul"

// watchConsul feeds oracle 1 from blocking queries.
func (r *run) watchConsul(ctx context.Context) (err error) {
	r.consul, err = api.NewClient(harness.ConsulConfig(r.Catalog, ""))
	if err != nil {
		return err
	}
	r.passing = map[string][]string{}
	for _, service := range serviceNames {
		go harness.WatchPassing(ctx, r.consul, service+"-"+namespace, func(addresses []string) {
			r.mu.Lock()
			defer r.mu.Unlock()
			at := place{inConsul, service}
			r.passing[service] = addresses
			r.checkLeaks(inConsul, service, addresses)
			if r.window == nil || r.window.deleted[at] != "" {
				return
			}
			for _, address := range r.asKnownTo(inConsul, r.window.mustRoute(at)) {
				if !slices.Contains(addresses, address) {
					r.violatef(1, "the live endpoint %s of %s left Consul", address, service)
				}
			}
		})
	}
	return nil
}

// consulDiffers is oracle 2.
func (r *run) consulDiffers(ctx context.Context) error {
	var got, want []string
	for _, service := range serviceNames {
		if r.faulty != nil && !r.keptItsName(service) {
			continue
		}
		entries, _, err := r.consul.Catalog().Service(service+"-"+namespace, "", (&api.QueryOptions{}).WithContext(ctx))
		if err != nil {
			return err
		}
		for _, e := range entries {
			got = append(got, fmt.Sprint(e.ServiceAddress, " of ", service, " is on ", e.Node))
		}
		for _, id := range memberIDs {
			for _, address := range r.asKnownTo(inConsul, r.model.addresses(place{id, service})) {
				want = append(want, fmt.Sprint(address, " of ", service, " is on atoll.sandbox.", id))
			}
		}
		r.mu.Lock()
		got = append(got, fmt.Sprint(service, " passes at ", sorted(r.passing[service])))
		r.mu.Unlock()
		routed := r.asKnownTo(inConsul, r.model.routed(place{inConsul, service}, mainPort))
		want = append(want, fmt.Sprint(service, " passes at ", sorted(routed)))
	}
	for _, replica := range r.Leader.ConsulSyncs {
		retained, err := harness.Metric(ctx, replica, "atoll_consul_services_held")
		if err != nil {
			return err
		}
		if retained > 0 && r.faulty == nil {
			return errors.New("the Consul sync still retains a Service")
		}
	}
	return r.differ("Consul", got, want)
}

// keptItsName reports whether a Service has been in Consul throughout. A name that nobody holds goes to whoever asks.
func (r *run) keptItsName(service string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	at := place{inConsul, service}
	return r.window.deleted[at] == "" && slices.ContainsFunc(memberIDs, func(id string) bool {
		return len(r.asKnownTo(inConsul, r.window.always[place{id, service}])) > 0 && r.window.known(inConsul, id)
	})
}

// consulIndex is for oracle 4.
func (r *run) consulIndex(ctx context.Context) (uint64, error) {
	options := (&api.QueryOptions{}).WithContext(ctx)
	_, services, err := r.consul.Catalog().Services(options)
	if err != nil {
		return 0, err
	}
	_, checks, err := r.consul.Health().State(api.HealthAny, options)
	if err != nil {
		return 0, err
	}
	return max(services.LastIndex, checks.LastIndex), nil
}

func (r *run) stopSync(context.Context) error { return r.stop(r.Leader, pick(r, r.Leader.ConsulSyncs)) }

// stopConsul freezes it or, less often, kills it. It then comes back empty.
func (r *run) stopConsul(context.Context) error {
	f := fault{r.Leader, r.Catalog.Process, r.random.IntN(3) > 0}
	switch {
	case f.frozen && r.begin(f, "SIGSTOP consul"):
		f.process.Signal(syscall.SIGSTOP)
	case !f.frozen && r.begin(f, "SIGKILL consul"):
		r.intend(func() {
			for _, service := range serviceNames {
				r.window.deleted[place{inConsul, service}] = "all"
			}
		}, "Consul is empty")
		f.process.Kill()
	default:
		return errImpossible
	}
	return nil
}

func (r *run) deleteInConsul(ctx context.Context) error {
	service := pick(r, serviceNames)
	if slices.ContainsFunc(r.faults, func(f fault) bool { return f.process == r.Catalog.Process }) {
		return errImpossible
	}
	r.intend(func() { r.window.deleted[place{inConsul, service}] = "instance" },
		"deregister an instance of %s", service)
	entries, _, err := r.consul.Catalog().Service(service+"-"+namespace, "", (&api.QueryOptions{}).WithContext(ctx))
	if len(entries) == 0 {
		return err
	}
	first := &api.CatalogDeregistration{Node: entries[0].Node, ServiceID: entries[0].ServiceID}
	_, err = r.consul.Catalog().Deregister(first, nil)
	return err
}
