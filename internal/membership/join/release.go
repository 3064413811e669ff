package join

import (
	"context"

	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/membership"
)

// AnyHolder makes ReleaseLease release a Lease whoever holds it.
const AnyHolder = ""

// ReleaseLease empties a member's Lease if holder has it. It leaves an empty Lease
// even where there was none, so that a heartbeat in flight cannot create one.
func ReleaseLease(ctx context.Context, leader client.Client, key client.ObjectKey, holder string) error {
	leases := converge.For[coordinationv1.Lease](converge.NewCluster(leader, leader), export.OwnerLabels(key.Name))
	_, err := leases.Converge(ctx, key, func(current *coordinationv1.Lease) *coordinationv1.Lease {
		lease := kube.OrNew(current)
		if holder == AnyHolder || membership.LeaseHolder(lease) == holder {
			lease.Spec.HolderIdentity = nil
		}
		return lease
	})
	return err
}
