package admin

import (
	"context"
	"errors"
	"fmt"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/problem"
)

// RemoveMember takes a member out of the set. It needs nothing from that member,
// nor the leader's controller.
func (a Admin) RemoveMember(ctx context.Context, clusterID string) error {
	hadAccess, err := a.revoke(ctx, clusterID)
	if err != nil {
		return err
	}
	existing, err := kube.Get[v1alpha1.MemberCluster](ctx, a.Client, a.key(clusterID))
	if err != nil {
		return err
	}
	// Peers may be retaining a member that a rebuilt leader does not know. They too must see it go as Left.
	member := &v1alpha1.MemberCluster{ObjectMeta: a.meta(clusterID)}
	if existing == nil && !a.DryRun {
		if err := a.Client.Create(ctx, member); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	if err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		return a.removeAsLeft(ctx, member)
	}); err != nil {
		return err
	}
	owned := []client.ListOption{client.InNamespace(a.Namespace), client.MatchingLabels(export.OwnerLabels(clusterID))}
	if err := errors.Join(
		a.removeAll(ctx, &v1alpha1.ResourceExportList{}, owned...),
		a.removeAll(ctx, &coordinationv1.LeaseList{}, owned...),
	); err != nil {
		return err
	}
	if existing == nil && !hadAccess {
		a.sayf("The set has no member %s, and connected members were told so. "+
			"`atollctl get members` lists those that it has.", clusterID)
		return nil
	}
	a.donef("%s is removed from the set. If that cluster still runs, clean it up with `atollctl leave` there.",
		clusterID)
	return nil
}

// removeAsLeft marks a MemberCluster as Left, and deletes it only in that state. Peers then drop
// the member at once, whereas they retain one that merely vanishes: that may be a mistake.
func (a Admin) removeAsLeft(ctx context.Context, member *v1alpha1.MemberCluster) error {
	if a.DryRun {
		return a.remove(ctx, member)
	}
	if _, err := problem.Split(releaseLease(ctx, a.Client, a.key(member.Name), anyHolder)); err != nil {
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
