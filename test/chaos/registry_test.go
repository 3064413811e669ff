//go:build slow

package chaos

import (
	"context"
	"fmt"
	"strings"

	"google.golang.org/protobuf/types/known/durationpb"

	rpc "atoll.dev/atoll/apis/registry/v1alpha1"
	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/registrar"
)

// hostName is that of a record in each member, whose host lives through the whole run.
const hostName = "host"

// keepHost is oracle 6: whatever fails, the record of a host that keeps trying is never made anew.
func (r *run) keepHost(ctx context.Context, c *sandbox.Cluster) error {
	config, err := r.Registrant(ctx, c, hostName)
	if err != nil {
		return err
	}
	host, err := registrar.New(config)
	if err != nil {
		return err
	}
	record := &rpc.Record{
		Namespace: sandbox.SampleNamespace, Name: hostName, Service: hostName, Addresses: []string{"192.0.2.1"},
	}
	var first *rpc.RegisterResponse
	request := &rpc.RegisterRequest{Record: record, Ttl: durationpb.New(2 * lease)}
	if err := within(ctx, func(ctx context.Context) error { // Its RoleBinding may not count yet.
		first, err = host.Replicas[0].Register(ctx, request)
		return err
	}); err != nil {
		return err
	}
	go func() {
		err := host.Keep(ctx, record, 2*lease, func(stored *rpc.Record, err error) {
			if err == nil && stored.GetUid() != first.GetRecord().GetUid() {
				r.violate(fmt.Errorf("oracle 6: the record of a live host in %s was withdrawn", c.Name))
			}
		})
		if ctx.Err() == nil {
			r.violate(fmt.Errorf("the host in %s gave up: %w", c.Name, err))
		}
	}()
	return nil
}

// isHostsUpkeep reports whether a write is a renewal, or a review of the host's token.
func isHostsUpkeep(write string) bool {
	return strings.HasSuffix(write, " update leasedendpoints "+hostName) ||
		strings.Contains(write, " create tokenreviews") || strings.Contains(write, " create subjectaccessreviews")
}

// killRegistry kills every replica in a member, for the rest of the round. That excuses nothing.
func (r *run) killRegistry(context.Context) error {
	c := r.Cluster(pick(r, memberIDs))
	r.notef("SIGKILL every replica of the registry in %s", c.Name)
	for _, replica := range c.Registries {
		replica.Kill()
	}
	return nil
}

func (r *run) startRegistries(ctx context.Context) error {
	for _, id := range memberIDs {
		for _, replica := range r.Cluster(id).Registries {
			if err := replica.Start(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}
