package admin

import (
	"context"
	"errors"
	"fmt"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/membership"
	"atoll.dev/atoll/internal/membership/clusterset"
	"atoll.dev/atoll/internal/membership/join"
	"atoll.dev/atoll/internal/problem"
)

// Leave takes this cluster out of its set. It needs neither the leader nor the
// member's own controller: what it cannot do on the leader, it says how to finish.
func (a Admin) Leave(ctx context.Context) error {
	set, err := clusterset.Member(ctx, a.Client, a.Namespace)
	if ignoreNoCRD(err) != nil {
		return err
	}
	if set == nil {
		a.sayf("This cluster is no member of a set in Namespace %s.", a.Namespace)
		return a.removeDerived(ctx)
	}
	credentials, unusable := join.LoadCredentials(ctx, a.Client, set)
	// The ClusterSet goes first: that stops the heartbeat, which would take the Lease again.
	if err := a.remove(ctx, set); err != nil {
		return err
	}
	if unusable == nil && !a.DryRun {
		unusable = a.signOff(ctx, credentials)
	}
	if err := a.removeDerived(ctx); err != nil {
		return err
	}

	a.donef("This cluster has left the set %s.", set.Name)
	if unusable == nil {
		return nil
	}
	if why := credentials.Explain(unusable); why.Reason != v1alpha1.ReasonClusterIDTaken {
		a.sayf("The leader was not told (%s). To finish, run this on the leader:\n  atollctl remove member %s -n %s",
			why.Reason, set.Spec.ClusterID, set.Spec.Leader.Namespace)
	}
	return nil
}

// signOff releases the Lease, unless another cluster holds it.
func (a Admin) signOff(ctx context.Context, credentials join.Credentials) error {
	leader, clusterUID, err := a.greet(ctx, credentials)
	if err != nil {
		return err
	}
	defer leader.Close()
	bounded, cancel := context.WithTimeout(ctx, leaderTimeout)
	defer cancel()
	if err := release(bounded, leader.Direct, leader.Key(credentials.ClusterID), clusterUID); err != nil {
		return err
	}
	if err := a.await(ctx, "the leader to mark this member Left", func(ctx context.Context) (string, error) {
		member, err := kube.Get[v1alpha1.MemberCluster](ctx, leader.Direct, leader.Key(credentials.ClusterID))
		if member == nil || member.Status.State == v1alpha1.MemberLeft {
			return "", err
		}
		return "its controller has not acted, and will once it runs", nil
	}); err != nil {
		a.sayf("The Lease is released, but atollctl %v.", err)
	}
	return nil
}

// release empties a Lease that holder has, or that anyone has if holder is "". It
// leaves one behind even where there was none, so that a heartbeat under way loses.
func release(ctx context.Context, c client.Client, key client.ObjectKey, holder string) error {
	_, err := converge.For[coordinationv1.Lease](converge.NewCluster(c, c), export.OwnerLabels(key.Name)).Converge(ctx, key,
		func(current *coordinationv1.Lease) *coordinationv1.Lease {
			lease := kube.OrNew(current)
			if holder == "" || membership.LeaseHolder(lease) == holder {
				lease.Spec.HolderIdentity = nil
			}
			return lease
		})
	return err
}

// removeDerived deletes what the controller made, as it would itself, and the credential.
func (a Admin) removeDerived(ctx context.Context) error {
	own, derived := client.InNamespace(a.Namespace), client.MatchingLabels(converge.OwnedBy(v1alpha1.ManagedByMember))
	// Imports lie in every Namespace. With a wrong -n they could be those of a membership that stands.
	member, err := clusterset.AnyMember(ctx, a.Client)
	if err = ignoreNoCRD(err); err != nil {
		return err
	}
	if member == nil || a.DryRun && member.Namespace == a.Namespace {
		err = errors.Join(a.removeAll(ctx, &discoveryv1.EndpointSliceList{}, derived), a.removeAll(ctx, &corev1.ServiceList{}, derived),
			a.removeAll(ctx, &mcs.ServiceImportList{}, derived))
	}
	return errors.Join(err,
		a.removeAll(ctx, &v1alpha1.ClusterGatewayList{}, own, derived),
		a.removeAll(ctx, &v1alpha1.ClusterInfoImportList{}, own, derived),
		a.removeAll(ctx, &coordinationv1.LeaseList{}, own, client.MatchingLabels(converge.OwnedBy(v1alpha1.ManagedByAgent))),
		a.removeAll(ctx, &corev1.SecretList{}, own, client.MatchingLabels(converge.OwnedBy(v1alpha1.ManagedByCLI))),
	)
}

// RemoveMember takes a member out of the set. It needs nothing from that member,
// nor the leader's controller.
func (a Admin) RemoveMember(ctx context.Context, clusterID string) error {
	if _, err := a.leaderSet(ctx); err != nil {
		return err
	}
	hadAccess, err := a.revoke(ctx, clusterID)
	if err != nil {
		return err
	}
	member, err := kube.Get[v1alpha1.MemberCluster](ctx, a.Client, a.key(clusterID))
	if err != nil {
		return err
	}
	// Peers may be holding a member of whom a rebuilt leader has never heard. They too must see it go as Left.
	dismissed := &v1alpha1.MemberCluster{ObjectMeta: a.meta(clusterID)}
	if member == nil && !a.DryRun {
		if err := a.Client.Create(ctx, dismissed); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	if err := retry.OnError(retry.DefaultBackoff, apierrors.IsConflict, func() error { return a.dismiss(ctx, dismissed) }); err != nil {
		return err
	}
	owned := []client.ListOption{client.InNamespace(a.Namespace), client.MatchingLabels(export.OwnerLabels(clusterID))}
	if err := errors.Join(a.removeAll(ctx, &v1alpha1.ResourceExportList{}, owned...), a.removeAll(ctx, &coordinationv1.LeaseList{}, owned...)); err != nil {
		return err
	}
	if member == nil && !hadAccess {
		a.sayf("The set has no member %s, and connected members were told so. `atollctl get members` lists those that it has.", clusterID)
		return nil
	}
	a.donef("%s is removed from the set. If that cluster still runs, clean it up with `atollctl leave` there.", clusterID)
	return nil
}

// dismiss deletes a MemberCluster only as Left. Peers then drop the member at
// once, whereas one that merely vanishes may have been deleted by mistake.
func (a Admin) dismiss(ctx context.Context, member *v1alpha1.MemberCluster) error {
	if a.DryRun {
		return a.remove(ctx, member)
	}
	key := client.ObjectKeyFromObject(member)
	if _, err := problem.Split(release(ctx, a.Client, key, "")); err != nil {
		return fmt.Errorf("cannot release the Lease: %w", err)
	}
	left, err := converge.For[v1alpha1.MemberCluster](converge.NewCluster(a.Client, a.Client), nil).Status(ctx, key, func(m *v1alpha1.MemberCluster) {
		if m.Status.State != v1alpha1.MemberLeft {
			m.Status.State, m.Status.Since, m.Status.JoinedAt = v1alpha1.MemberLeft, new(metav1.Now()), nil
		}
	})
	if left == nil {
		return err
	}
	return a.remove(ctx, left, client.Preconditions{ResourceVersion: &left.ResourceVersion})
}
