package converge

import (
	"context"

	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/internal/kube"
)

// Renew writes a heartbeat to the Lease at key, through a client without a cache. renew is given the Lease
// as it was just read, or an empty one, and runs again after a conflict. An error from it prevents the write.
//
// Rule 1 does not apply. A heartbeat has to last only until the next, which makes the Lease
// again if it has gone, and someone's finalizer must not make a live holder look dead.
func Renew(
	ctx context.Context, direct client.Client, key client.ObjectKey, renew func(*coordinationv1.Lease) error,
) error {
	w := For[coordinationv1.Lease](NewCluster(direct, direct), nil)
	_, err := w.retry(ctx, key, func(stored *coordinationv1.Lease) (*coordinationv1.Lease, error) {
		wanted := kube.OrNew(stored.DeepCopy())
		wanted.Namespace, wanted.Name = key.Namespace, key.Name
		if err := renew(wanted); err != nil {
			return nil, err
		}
		return w.write(ctx, stored, wanted)
	})
	return err
}
