package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/membership"
	"atoll.dev/atoll/internal/membership/clusterset"
	"atoll.dev/atoll/internal/names"
)

// Init makes the Namespace the leader of a set. Settings that are left out stay as they are.
func (a Admin) Init(ctx context.Context, name, clusterID string, settings v1alpha1.Settings) error {
	if err := errors.Join(names.ValidateLabel("name of the set", name), names.ValidateClusterID(clusterID)); err != nil {
		return err
	}
	if lease := settings.Lease(); lease < v1alpha1.MinDuration || lease > v1alpha1.MaxLeaseDuration || settings.Eviction() < v1alpha1.MinDuration {
		return errors.New("--lease-duration must be from 1s to 1h, and --evict-after at least 1s")
	}
	standing, err := a.standingSet(ctx, manifests.Leader, name, clusterID)
	if err != nil {
		return err
	}
	was := kube.OrNew(standing).Spec
	set := &v1alpha1.ClusterSet{
		ObjectMeta: a.meta(name),
		Spec: v1alpha1.ClusterSetSpec{ClusterID: clusterID, Settings: v1alpha1.Settings{
			LeaseDuration: cmp.Or(settings.LeaseDuration, was.LeaseDuration), EvictAfter: cmp.Or(settings.EvictAfter, was.EvictAfter),
			Tunnel: settings.Tunnel.Or(was.Tunnel),
		}},
	}
	if err := a.apply(ctx, set); err != nil {
		return err
	}
	if err := a.await(ctx, "the leader's controller", func(ctx context.Context) (string, error) {
		err := a.Client.Get(ctx, a.key(name), set)
		return a.pendingCondition(set, v1alpha1.ConditionReady, manifests.Leader), err
	}); err != nil {
		return err
	}
	a.donef("Namespace %s leads the set %s. Admit a member with `atollctl create membertoken ID --output-file FILE`.", a.Namespace, name)
	return nil
}

// standingSet returns the Namespace's ClusterSet, if it has one and that is the one meant.
func (a Admin) standingSet(ctx context.Context, role manifests.Role, name, clusterID string) (*v1alpha1.ClusterSet, error) {
	if err := a.requireDeployed(ctx, role); err != nil && a.DryRun {
		return nil, nil // The manifests may be meant for the same commit as the installation's.
	} else if err != nil {
		return nil, err
	}
	set, err := clusterset.Active(ctx, a.Client, a.Namespace)
	switch {
	case set == nil || set.Name == name && set.Spec.ClusterID == clusterID && set.IsMember() == (role == manifests.Member):
		return set, err
	case set.IsMember():
		return nil, fmt.Errorf("this cluster is already the member %q of the set %q, not %q of %q: check that you mean this cluster and this set, and if so run `atollctl leave` first",
			set.Spec.ClusterID, set.Name, clusterID, name)
	}
	return nil, fmt.Errorf("the Namespace %s already leads the set %q as %q: use another Namespace, or run `atollctl destroy` first", a.Namespace, set.Name, set.Spec.ClusterID)
}

// Destroy ends the set. It refuses while any member has not left.
func (a Admin) Destroy(ctx context.Context) error {
	set, err := clusterset.Leader(ctx, a.Client, a.Namespace)
	if set == nil {
		if err == nil {
			a.sayf("No set is led from Namespace %s.", a.Namespace)
		}
		return err
	}
	roll, err := a.roll(ctx)
	if err != nil {
		return err
	}
	ids := slices.Sorted(maps.Keys(roll))
	var staying []string
	for _, id := range ids {
		if roll[id] != v1alpha1.MemberLeft {
			staying = append(staying, fmt.Sprintf("%s (%s)", id, roll[id]))
		}
	}
	if len(staying) > 0 {
		return fmt.Errorf("the set %s still has members: %s: run `atollctl leave` on each, or `atollctl remove member ID` here", set.Name, strings.Join(staying, ", "))
	}

	for _, id := range ids {
		if err := a.RemoveMember(ctx, id); err != nil {
			return err
		}
	}
	if err := errors.Join(
		a.removeAll(ctx, &v1alpha1.ResourceExportList{}, client.InNamespace(a.Namespace)),
		a.removeAll(ctx, &v1alpha1.ResourceImportList{}, client.InNamespace(a.Namespace), client.MatchingLabels(converge.OwnedBy(v1alpha1.ManagedByLeader))),
	); err != nil {
		return err
	}
	if err := a.remove(ctx, set); err != nil {
		return err
	}
	a.donef("The set %s is destroyed.", set.Name)
	return nil
}

// roll returns everyone of whom the leader has any trace. A Lease outranks a
// MemberCluster, which may be missing, or behind while the controller is down.
func (a Admin) roll(ctx context.Context) (map[string]v1alpha1.MemberState, error) {
	var accounts corev1.ServiceAccountList
	var members v1alpha1.MemberClusterList
	var leases coordinationv1.LeaseList
	own, labelled := client.InNamespace(a.Namespace), client.HasLabels{v1alpha1.LabelClusterID}
	err := errors.Join(a.Client.List(ctx, &accounts, own, labelled), a.Client.List(ctx, &members, own), a.Client.List(ctx, &leases, own, labelled))

	roll := map[string]v1alpha1.MemberState{}
	for i := range accounts.Items {
		roll[accounts.Items[i].Labels[v1alpha1.LabelClusterID]] = v1alpha1.MemberLeft
	}
	for i := range members.Items {
		roll[members.Items[i].Name] = members.Items[i].Status.State
	}
	for i := range leases.Items {
		switch id := leases.Items[i].Name; {
		case membership.LeaseHolder(&leases.Items[i]) == "":
			roll[id] = v1alpha1.MemberLeft
		case roll[id] == "" || roll[id] == v1alpha1.MemberLeft:
			roll[id] = "holds a Lease"
		}
	}
	return roll, err
}

func (a Admin) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: a.Namespace, Name: name}
}
