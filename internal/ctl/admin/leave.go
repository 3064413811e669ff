package admin

import (
	"context"
	"errors"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/membership/clusterset"
	"atoll.dev/atoll/internal/membership/join"
	"atoll.dev/atoll/internal/names"
)

// Leave takes this cluster out of its set, and ends its tokens. It needs neither the leader nor the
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
	if a.DryRun {
		if err := a.sayLossesOfLeaving(ctx, set); err != nil {
			return err
		}
	}
	if err := a.beforeLeaving(ctx, set); err != nil {
		return err
	}
	credentials, leaderErr := a.credentialsOf(ctx, set)
	// The ClusterSet goes first: that stops the heartbeat, which would take the Lease again.
	if err := a.remove(ctx, set); err != nil {
		return err
	}
	var voidedAt time.Time
	if leaderErr == nil && !a.DryRun {
		voidedAt, leaderErr = a.tellLeader(ctx, credentials)
	}
	if err := a.removeDerived(ctx); err != nil {
		return err
	}

	a.donef("This cluster has left the set %s.", set.Name)
	if leaderErr == nil {
		return a.awaitRefusal(ctx, voidedAt)
	}
	// If another cluster has the ID, the advice would remove that one.
	if why := credentials.Explain(leaderErr); why.Reason != v1alpha1.ReasonClusterIDTaken {
		a.sayf("The leader was not told (%s). To finish, run this on the leader:\n  atollctl remove member %s -n %s",
			why.Reason, set.Spec.ClusterID, set.Spec.Leader.Namespace)
	}
	return nil
}

// tellLeader releases the member's Lease and ends its tokens, unless another cluster holds that Lease.
// It returns when the tokens ended, or zero if they stay valid.
func (a Admin) tellLeader(ctx context.Context, credentials join.Credentials) (voidedAt time.Time, _ error) {
	leader, err := a.connect(ctx, credentials)
	if err != nil {
		return time.Time{}, err
	}
	defer leader.Close()
	if err := a.releaseOwnLease(ctx, leader); err != nil {
		return time.Time{}, err
	}

	if credentials.Projected {
		a.sayf("The leader still trusts this cluster. To end that, take %s out of the values of its chart.",
			credentials.ClusterID)
		return time.Time{}, nil
	}

	ctx, cancel := context.WithTimeout(ctx, leaderTimeout)
	defer cancel()
	if err := credentials.EndTokens(ctx, leader.Direct); err != nil {
		a.sayf("This member's token stays valid (%v). To end it, run this on the leader:\n"+
			"  atollctl delete membertoken %s -n %s", err, credentials.ClusterID, credentials.Namespace)
		return time.Time{}, nil
	}
	return time.Now(), nil
}

// releaseOwnLease also waits for the leader to notice.
func (a Admin) releaseOwnLease(ctx context.Context, leader *leaderConnection) error {
	key := leader.Key(leader.credentials.ClusterID)
	bounded, cancel := context.WithTimeout(ctx, leaderTimeout)
	defer cancel()
	if err := join.ReleaseLease(bounded, leader.Direct, key, leader.clusterUID); err != nil {
		return err
	}
	if err := a.await(ctx, "the leader to mark this member Left", func(ctx context.Context) (string, error) {
		member, err := kube.Get[v1alpha1.MemberCluster](ctx, leader.Direct, key)
		if member == nil || member.Status.State == v1alpha1.MemberLeft {
			return "", err
		}
		return "its controller has not acted, and will once it runs", nil
	}); err != nil {
		a.sayf("The Lease is released, but atollctl %v.", err)
	}
	return nil
}

// removeDerived deletes what the controller made, as it would itself, and the credential.
func (a Admin) removeDerived(ctx context.Context) error {
	member, err := clusterset.AnyMember(ctx, a.Client)
	if ignoreNoCRD(err) != nil {
		return err
	}
	// Imports are in every Namespace. With a wrong -n they could belong to a membership that still exists.
	var importsErr error
	if member == nil || (a.DryRun && member.Namespace == a.Namespace) {
		importsErr = errors.Join(
			a.removeGlobal(ctx),
			a.removeProperties(ctx),
			a.removeAll(ctx, &discoveryv1.EndpointSliceList{}, managedBy(v1alpha1.ManagedByMember)),
			a.removeAll(ctx, &corev1.ServiceList{}, managedBy(v1alpha1.ManagedByMember)),
			a.removeAll(ctx, &mcs.ServiceImportList{}, managedBy(v1alpha1.ManagedByMember)),
		)
	}
	here := client.InNamespace(a.Namespace)
	return errors.Join(
		importsErr,
		a.removeAll(ctx, &v1alpha1.ClusterGatewayList{}, here, managedBy(v1alpha1.ManagedByMember)),
		a.removeAll(ctx, &v1alpha1.ClusterInfoImportList{}, here, managedBy(v1alpha1.ManagedByMember)),
		a.removeAll(ctx, &coordinationv1.LeaseList{}, here, managedBy(v1alpha1.ManagedByAgent)),
		a.removeAll(ctx, &corev1.SecretList{}, here, managedBy(v1alpha1.ManagedByCLI)),
		a.removeAll(ctx, &corev1.SecretList{}, here, client.MatchingFields{"metadata.name": names.RenewedToken}),
		a.removeProxyState(ctx),
	)
}

// removeProxyState deletes the proxies' key and Leases, which are in no manifest.
func (a Admin) removeProxyState(ctx context.Context) error {
	here := client.InNamespace(a.Namespace)
	return errors.Join(
		a.removeAll(ctx, &corev1.SecretList{}, here, client.MatchingFields{"metadata.name": names.ProxySecret}),
		a.removeAll(ctx, &coordinationv1.LeaseList{}, here, managedBy(v1alpha1.ManagedByProxy)),
	)
}
