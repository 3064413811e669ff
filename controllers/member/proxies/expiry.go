package proxies

import (
	"context"
	"errors"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/network/proxy/replicas"
)

// +kubebuilder:rbac:namespace=atoll-system,groups=coordination.k8s.io,resources=leases,verbs=get;delete

// lastChance is the end of a Lease's time, before which the API server must have answered. So a replica
// is given up only if it could have renewed, and an outage of the API server costs none its traffic.
const lastChance = 2 * replicas.RenewInterval

// expiry deletes the Leases that are no longer renewed. A replica that is alive after all writes its own again.
type expiry struct {
	local converge.Cluster
	now   func() time.Time
	// seen has the latest version of each Lease. It begins empty, so a controller that was just elected blames nobody.
	seen map[string]sighting
}

type sighting struct {
	version string
	// due is when to take the next step. warned is set if that is the last.
	due    time.Time
	warned bool
}

func (e *expiry) look(ctx context.Context, all []coordinationv1.Lease, requeue *enqueue.Soonest) (failures error) {
	before := e.seen
	e.seen = make(map[string]sighting, len(all))
	for i := range all {
		lease := &all[i]
		last := before[lease.Name]
		if last.version != lease.ResourceVersion {
			last = e.anew(lease.ResourceVersion)
		}
		if !e.now().Before(last.due) {
			var err error
			last, err = e.step(ctx, client.ObjectKeyFromObject(lease), last)
			failures = errors.Join(failures, err)
		}
		e.seen[lease.Name] = last
		requeue.Within(last.due.Sub(e.now()))
	}
	return failures
}

func (e *expiry) anew(version string) sighting {
	return sighting{version: version, due: e.now().Add(replicas.LeaseDuration - lastChance)}
}

// step gives a Lease its last chance or, if it has had that, deletes it. After a failure its time begins again.
func (e *expiry) step(ctx context.Context, key client.ObjectKey, last sighting) (sighting, error) {
	ctx, cancel := context.WithTimeout(ctx, replicas.RenewInterval)
	defer cancel()
	live, err := kube.Get[coordinationv1.Lease](ctx, e.local.Live, key)
	switch {
	case err != nil || kube.Version(live) != last.version:
		return e.anew(last.version), err
	case !last.warned:
		return sighting{version: last.version, due: e.now().Add(lastChance), warned: true}, nil
	}
	log.FromContext(ctx).Info("A proxy has stopped renewing its Lease", "lease", key.Name)
	_, err = converge.For[coordinationv1.Lease](e.local, nil).Converge(ctx, key,
		func(current *coordinationv1.Lease) *coordinationv1.Lease {
			if kube.Version(current) == last.version {
				return nil
			}
			return current
		})
	return e.anew(last.version), err
}
