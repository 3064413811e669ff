package link

import (
	"context"
	"errors"
	"math"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/export/withdrawal"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/membership"
	"atoll.dev/atoll/internal/membership/clusterset"
)

// renewLease sends one heartbeat. The elected replica confirms the member's exports with it.
func (h *heartbeat) renewLease(ctx context.Context, set *v1alpha1.ClusterSet, settings v1alpha1.Settings) error {
	id := h.conn.credentials.ClusterID
	return converge.Renew(ctx, h.conn.Direct, h.conn.Key(id), func(lease *coordinationv1.Lease) error {
		if err := h.conn.credentials.CheckHolder(lease, h.clusterUID); err != nil {
			return err
		}
		// Read live, and after the Lease: a member whose API server is down is not
		// alive, and one that has just left must not take its Lease again.
		live, err := clusterset.Member(ctx, h.Local.Live, h.Namespace)
		if live == nil || live.UID != set.UID {
			return errors.Join(errLocal, err)
		}

		now := metav1.NowMicro()
		if membership.LeaseHolder(lease) == "" {
			lease.Spec.HolderIdentity = new(h.clusterUID)
			lease.Spec.AcquireTime = &now
		}
		lease.Labels = labels.Merge(lease.Labels, export.OwnerLabels(id))
		membership.ReportRemovedPeers(lease, &live.Status)
		lease.Spec.LeaseDurationSeconds = new(int32(math.Ceil(settings.Lease().Seconds())))
		if !metav1.HasAnnotation(lease.ObjectMeta, v1alpha1.AnnotationFollowed) {
			// Without it, a member that has just joined would pass for one that never tells.
			metav1.SetMetaDataAnnotation(&lease.ObjectMeta, v1alpha1.AnnotationFollowed, membership.Followed{}.String())
		}
		if why := h.whyStale(ctx, set, lease, settings); why != "" {
			// Unrenewed, the Lease makes the member Unreachable, so that peers prefer endpoints that are known to live.
			metav1.SetMetaDataAnnotation(&lease.ObjectMeta, v1alpha1.AnnotationStale, why)
			return nil
		}
		delete(lease.Annotations, v1alpha1.AnnotationStale)
		lease.Spec.RenewTime = &now
		if !h.publishes() {
			return nil
		}
		if followed := h.followed.Load(); followed != nil {
			metav1.SetMetaDataAnnotation(&lease.ObjectMeta, v1alpha1.AnnotationFollowed, *followed)
		}
		if wanted, complete := h.Ledger.Roster(ctx, h.conn.Serial); complete {
			withdrawal.Confirm(lease, wanted)
		}
		return nil
	})
}

// publishes reports whether this replica is the one that writes exports through the current connection.
func (h *heartbeat) publishes() bool {
	return h.isElected() && h.outcome.Load().leader == h.conn.Cache
}
