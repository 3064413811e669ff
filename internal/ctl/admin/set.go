package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/membership"
	"atoll.dev/atoll/internal/membership/clusterset"
	"atoll.dev/atoll/internal/names"
)

// Init makes the Namespace the leader of a set. Settings that are left out stay as they are,
// and so do the name and the ID of a set that exists.
func (a Admin) Init(ctx context.Context, name, clusterID string, settings v1alpha1.Settings) error {
	if name == "" || clusterID == "" {
		set, err := clusterset.Leader(ctx, a.Client, a.Namespace)
		if ignoreNoCRD(err) != nil {
			return err
		}
		if set == nil {
			return cmp.Or(a.CheckRole(ctx, manifests.Leader),
				errors.New("a new set needs --clusterset and --cluster-id"))
		}
		name, clusterID = cmp.Or(name, set.Name), cmp.Or(clusterID, set.Spec.ClusterID)
	}
	if err := errors.Join(
		names.ValidateLabel("name of the set", name), names.ValidateClusterID(clusterID),
	); err != nil {
		return err
	}
	if settings.Lease() < v1alpha1.MinDuration ||
		settings.Lease() > v1alpha1.MaxLeaseDuration ||
		settings.Eviction() < v1alpha1.MinDuration {
		return errors.New("--lease-duration must be from 1s to 1h, and --evict-after at least 1s")
	}
	existing, err := a.existingSet(ctx, manifests.Leader, name, clusterID)
	if err != nil {
		return err
	}
	current := kube.OrNew(existing).Spec
	set := &v1alpha1.ClusterSet{
		ObjectMeta: a.meta(name),
		Spec: v1alpha1.ClusterSetSpec{ClusterID: clusterID, Settings: v1alpha1.Settings{
			LeaseDuration: cmp.Or(settings.LeaseDuration, current.LeaseDuration),
			EvictAfter:    cmp.Or(settings.EvictAfter, current.EvictAfter),
			Tunnel:        settings.Tunnel.Or(current.Tunnel),
		}},
	}
	if err := a.apply(ctx, set); err != nil {
		return err
	}
	if err := a.awaitLeading(ctx, name); err != nil {
		return err
	}
	a.donef("Namespace %s leads the set %s. Admit a member with `atollctl create membertoken ID --output-file FILE`.",
		a.Namespace, name)
	return nil
}

func (a Admin) awaitLeading(ctx context.Context, name string) error {
	return a.await(ctx, "the leader's controller", func(ctx context.Context) (string, error) {
		var set v1alpha1.ClusterSet
		err := a.Client.Get(ctx, a.key(name), &set)
		return a.pendingCondition(&set, v1alpha1.ConditionReady, manifests.Leader), err
	})
}

// existingSet returns the Namespace's ClusterSet, or nil. It fails if that has another role, name or cluster ID.
func (a Admin) existingSet(
	ctx context.Context, role manifests.Role, name, clusterID string,
) (*v1alpha1.ClusterSet, error) {
	if err := a.requireDeployed(ctx, role); err != nil {
		if a.DryRun {
			return nil, nil // The manifests may be meant for the same commit as the installation's.
		}
		return nil, err
	}
	set, err := clusterset.Active(ctx, a.Client, a.Namespace)
	if set == nil {
		return nil, err
	}
	if set.Name == name && set.Spec.ClusterID == clusterID && set.IsMember() == (role == manifests.Member) {
		return set, nil
	}
	if set.IsMember() {
		return nil, fmt.Errorf("this cluster is already the member %q of the set %q, not %q of %q: "+
			"check that you mean this cluster and this set, and if so run `atollctl leave` first",
			set.Spec.ClusterID, set.Name, clusterID, name)
	}
	return nil, fmt.Errorf("the Namespace %s already leads the set %q as %q: "+
		"use another Namespace, or run `atollctl destroy` first", a.Namespace, set.Name, set.Spec.ClusterID)
}

// Destroy ends the set. It refuses while any member has not left.
func (a Admin) Destroy(ctx context.Context) error {
	set, err := clusterset.Leader(ctx, a.Client, a.Namespace)
	if err != nil {
		return err
	}
	if set == nil {
		a.sayf("No set is led from Namespace %s.", a.Namespace)
		return nil
	}
	states, err := a.memberStates(ctx)
	if err != nil {
		return err
	}
	ids := slices.Sorted(maps.Keys(states))
	var staying []string
	for _, id := range ids {
		if states[id] != v1alpha1.MemberLeft {
			staying = append(staying, fmt.Sprintf("%s (%s)", id, states[id]))
		}
	}
	if len(staying) > 0 {
		return fmt.Errorf("the set %s still has members: %s: "+
			"run `atollctl leave` on each, or `atollctl remove member ID` here", set.Name, strings.Join(staying, ", "))
	}

	var lastVoidedAt time.Time
	for _, id := range ids {
		voidedAt, err := a.removeMember(ctx, id)
		if err != nil {
			return err
		}
		lastVoidedAt = cmp.Or(voidedAt, lastVoidedAt)
	}
	if err := errors.Join(
		a.removeAll(ctx, &v1alpha1.ResourceExportList{}, client.InNamespace(a.Namespace)),
		a.removeAll(ctx, &v1alpha1.ResourceImportList{}, client.InNamespace(a.Namespace),
			managedBy(v1alpha1.ManagedByLeader)),
	); err != nil {
		return err
	}
	if err := a.remove(ctx, set); err != nil {
		return err
	}
	a.donef("The set %s is destroyed.", set.Name)
	return a.awaitRefusal(ctx, lastVoidedAt)
}

// memberStates has every cluster for which the leader has an account, a MemberCluster or a Lease.
// The Lease counts most: a MemberCluster may be missing, or out of date while the controller is down.
func (a Admin) memberStates(ctx context.Context) (map[string]v1alpha1.MemberState, error) {
	var (
		accounts corev1.ServiceAccountList
		members  v1alpha1.MemberClusterList
		leases   coordinationv1.LeaseList
		here     = client.InNamespace(a.Namespace)
		labelled = client.HasLabels{v1alpha1.LabelClusterID}
	)
	err := errors.Join(
		a.Client.List(ctx, &accounts, here, labelled),
		a.Client.List(ctx, &members, here),
		a.Client.List(ctx, &leases, here, labelled),
	)

	states := map[string]v1alpha1.MemberState{}
	for _, account := range accounts.Items {
		states[account.Labels[v1alpha1.LabelClusterID]] = v1alpha1.MemberLeft
	}
	for _, member := range members.Items {
		states[member.Name] = member.Status.State
	}
	for _, lease := range leases.Items {
		if membership.LeaseHolder(&lease) == "" {
			states[lease.Name] = v1alpha1.MemberLeft
		} else if state := states[lease.Name]; state == "" || state == v1alpha1.MemberLeft {
			states[lease.Name] = "holds a Lease"
		}
	}
	return states, err
}
