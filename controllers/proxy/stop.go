package proxy

import (
	"context"
	"slices"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"atoll.dev/atoll/internal/network/proxy/replicas"
)

// kubeProxyLag is how long every Node is given to see that a replica has left the slices.
const kubeProxyLag = 5 * time.Second

// Stop ends the replica with no failed connection, as far as timeout allows. The manager must still be running.
//
// It goes on accepting until it has left every slice, and its siblings reach each
// peer that it does. Then it finishes the connections that are open.
func (r *Replica) Stop(ctx context.Context, timeout time.Duration) error {
	defer r.plane.Close()
	r.draining.Store(true)
	if !r.serving.Load() {
		return nil
	}
	log.FromContext(ctx).Info("Draining", "timeout", timeout.String())
	draining, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	r.plane.Drain()
	// If none takes its place in half the time, it goes anyway: its connections need the rest.
	_ = wait.PollUntilContextTimeout(draining, lookInterval, timeout/2, false, r.isReplaced)
	err := r.deleteLease(draining)
	if len(r.plane.Ports().Listening) > 0 {
		select {
		case <-time.After(kubeProxyLag):
		case <-draining.Done():
		}
	}
	r.plane.Finish(draining)
	return err
}

// isReplaced reports whether no traffic depends on this replica any more.
func (r *Replica) isReplaced(ctx context.Context) (bool, error) {
	if slices.ContainsFunc(r.imported.Get(anyService), r.isIn) {
		return false, nil
	}
	all, err := r.replicas(ctx)
	return err == nil && replicas.Covered(all, r.Name), nil
}

func (r *Replica) isIn(slice *discoveryv1.EndpointSlice) bool {
	for i := range slice.Endpoints {
		for _, ip := range r.IPs {
			if len(slice.Ports) > 0 && slice.Endpoints[i].Addresses[0] == ip.String() {
				return true
			}
		}
	}
	return false
}
