package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/membership"
	"atoll.dev/atoll/internal/membership/join"
	"atoll.dev/atoll/internal/problem"
)

// noticeTime is how long a member that may be running is given to learn of its removal.
const noticeTime = 3 * time.Second

// RemoveMember takes a member out of the set. It needs nothing from that member,
// nor the leader's controller.
func (a Admin) RemoveMember(ctx context.Context, clusterID string) error {
	if a.DryRun {
		if err := a.sayLossesOfRemoval(ctx, clusterID); err != nil {
			return err
		}
	}
	voidedAt, err := a.removeMember(ctx, clusterID)
	if err != nil {
		return err
	}
	return a.awaitRefusal(ctx, voidedAt)
}

// removeMember returns when the member's access ended.
func (a Admin) removeMember(ctx context.Context, clusterID string) (voidedAt time.Time, _ error) {
	access, err := a.accessOf(ctx, clusterID)
	if err != nil {
		return time.Time{}, err
	}
	existing, err := kube.Get[v1alpha1.MemberCluster](ctx, a.Client, a.key(clusterID))
	if err != nil {
		return time.Time{}, err
	}
	// Peers may be retaining a member that a rebuilt leader does not know. They too must see it go as Left.
	member := cmp.Or(existing, &v1alpha1.MemberCluster{ObjectMeta: a.meta(clusterID)})
	if existing == nil && !a.DryRun {
		if err := a.Client.Create(ctx, member); client.IgnoreAlreadyExists(err) != nil {
			return time.Time{}, err
		}
	}

	// A notice that fails must not keep the member's access alive.
	cleanedUp := !a.DryRun && a.giveNotice(ctx, member)
	voidedAt, err = a.revoke(ctx, access)
	if err != nil {
		return time.Time{}, err
	}
	if err := a.removeRecords(ctx, member); err != nil {
		return time.Time{}, err
	}

	switch {
	case existing == nil && len(access) == 0:
		a.donef("The set has no member %s, and connected members were told so. "+
			"`atollctl get members` lists those that it has.", clusterID)
	case cleanedUp:
		a.donef("%s is removed from the set. It has heard of that, and removes its imports.", clusterID)
	default:
		a.donef("%s is removed from the set. If that cluster still runs, clean it up with `atollctl leave` there.",
			clusterID)
	}
	return voidedAt, nil
}

// giveNotice tells a member of its removal while it can still read the leader: afterwards it could not
// tell that from a mistake in RBAC. It reports whether the member answered, by releasing its Lease.
func (a Admin) giveNotice(ctx context.Context, member *v1alpha1.MemberCluster) bool {
	ctx, cancel := context.WithTimeout(ctx, noticeTime)
	defer cancel()
	lease, err := kube.Get[coordinationv1.Lease](ctx, a.Client, a.key(member.Name))
	if err != nil {
		return false
	}
	// Each attempt has another value, since a member acts only on a change.
	now := time.Now().UTC().Format(time.RFC3339Nano)
	if err := a.annotate(ctx, member, v1alpha1.AnnotationRemovedAt, now); err != nil {
		return false
	}
	silent := member.Status.State == v1alpha1.MemberUnreachable || member.Status.State == v1alpha1.MemberEvicted
	if silent || membership.LeaseHolder(kube.OrNew(lease)) == "" {
		return false
	}
	err = wait.PollUntilContextCancel(ctx, pollInterval, false, func(ctx context.Context) (bool, error) {
		lease, err := kube.Get[coordinationv1.Lease](ctx, a.Client, a.key(member.Name))
		return lease != nil && membership.LeaseHolder(lease) == "", err
	})
	return err == nil
}

// removeRecords deletes a member's MemberCluster, exports and Lease.
func (a Admin) removeRecords(ctx context.Context, member *v1alpha1.MemberCluster) error {
	if err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		return a.removeAsLeft(ctx, member)
	}); err != nil {
		return err
	}
	here, owned := client.InNamespace(a.Namespace), client.MatchingLabels(export.OwnerLabels(member.Name))
	return errors.Join(
		a.removeAll(ctx, &v1alpha1.ResourceExportList{}, here, owned),
		a.removeAll(ctx, &coordinationv1.LeaseList{}, here, owned),
	)
}

// removeAsLeft marks a MemberCluster as Left, and deletes it only in that state. Peers then drop
// the member at once, whereas they retain one that merely vanishes: that may be a mistake.
func (a Admin) removeAsLeft(ctx context.Context, member *v1alpha1.MemberCluster) error {
	if a.DryRun && member.UID == "" {
		return nil // It would be made only to be deleted.
	}
	if a.DryRun {
		return a.remove(ctx, member)
	}
	if _, err := problem.Split(join.ReleaseLease(ctx, a.Client, a.key(member.Name), join.AnyHolder)); err != nil {
		return fmt.Errorf("cannot release the Lease: %w", err)
	}
	left, err := writer[v1alpha1.MemberCluster](a.Client, nil).Status(ctx, a.key(member.Name), markLeft)
	if left == nil {
		return err
	}
	return a.remove(ctx, left, client.Preconditions{ResourceVersion: &left.ResourceVersion})
}

func markLeft(m *v1alpha1.MemberCluster) {
	if m.Status.State != v1alpha1.MemberLeft {
		m.Status.State, m.Status.Since, m.Status.JoinedAt = v1alpha1.MemberLeft, new(metav1.Now()), nil
	}
}
