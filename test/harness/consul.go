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
	return &api.Config{
		Address:    c.Address,
		Scheme:     "http",
		Token:      token,
		HttpClient: &http.Client{Transport: &http.Transport{}},
	}
}

// Passing returns the addresses of a service's passing instances, and Consul's index.
// It blocks until that index is past after.
func Passing(
	ctx context.Context, consul *api.Client, service string, after uint64,
) (addresses []string, index uint64, _ error) {
	options := (&api.QueryOptions{WaitIndex: after}).WithContext(ctx)
	entries, meta, err := consul.Health().Service(service, "", true, options)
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
		var after uint64
		for {
			addresses, index, err := Passing(ctx, consul, service, after)
			if err != nil {
				return
			}
			after = max(index, 1)
			seen(addresses)
		}
	}, 100*time.Millisecond)
}
