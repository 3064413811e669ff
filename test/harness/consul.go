package harness

import (
	"context"
	"net/http"
	"time"

	"github.com/hashicorp/consul/api"
	"k8s.io/apimachinery/pkg/util/wait"

	"atoll.dev/atoll/internal/sandbox"
)

// ConsulConfig is for a Consul of the sandbox, whatever the environment says.
func ConsulConfig(c *sandbox.Consul, token string) *api.Config {
	return &api.Config{Address: c.Address, Scheme: "http", Token: token, HttpClient: &http.Client{Transport: &http.Transport{}}}
}

// Passing returns the addresses of a service's passing instances, once Consul's index is past some value, and that index.
func Passing(ctx context.Context, consul *api.Client, service string, after uint64) (addresses []string, index uint64, _ error) {
	entries, meta, err := consul.Health().Service(service, "", true, (&api.QueryOptions{WaitIndex: after}).WithContext(ctx))
	if err != nil {
		return nil, 0, err
	}
	for _, entry := range entries {
		addresses = append(addresses, entry.Service.Address)
	}
	return addresses, meta.LastIndex, nil
}

// WatchPassing calls seen with what Passing returns, as fast as blocking queries tell it, until ctx ends.
func WatchPassing(ctx context.Context, consul *api.Client, service string, seen func([]string)) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		for addresses, index, err := Passing(ctx, consul, service, 0); err == nil; addresses, index, err = Passing(ctx, consul, service, max(index, 1)) {
			seen(addresses)
		}
	}, 100*time.Millisecond)
}
