package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/clusterset"
	"atoll.dev/atoll/internal/converge"
	"atoll.dev/atoll/internal/manifests"
	"atoll.dev/atoll/internal/names"
)

// Init makes the Namespace the leader of a set. Settings that are nil stay as they are.
func (a Admin) Init(ctx context.Context, name, clusterID string, settings v1alpha1.Settings) error {
	if err := errors.Join(names.ValidateLabel("name of the set", name), names.ValidateClusterID(clusterID)); err != nil {
		return err
	}
	standing, err := a.standingSet(ctx, manifests.Leader, name, clusterID)
	if err != nil {
		return err
	}
	was := converge.OrNew(standing).Spec
	set := &v1alpha1.ClusterSet{
		ObjectMeta: a.meta(name),
		Spec: v1alpha1.ClusterSetSpec{ClusterID: clusterID, Settings: v1alpha1.Settings{
			LeaseDuration: cmp.Or(settings.LeaseDuration, was.LeaseDuration), EvictAfter: cmp.Or(settings.EvictAfter, was.EvictAfter),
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
	var members v1alpha1.MemberClusterList
	if err := a.Client.List(ctx, &members, client.InNamespace(a.Namespace)); err != nil {
		return err
	}
	var staying []string
	for i := range members.Items {
		if member := &members.Items[i]; member.Status.State != v1alpha1.MemberLeft {
			staying = append(staying, fmt.Sprintf("%s (%s)", member.Name, member.Status.State))
		}
	}
	if len(staying) > 0 {
		return fmt.Errorf("the set %s still has members: %s: run `atollctl leave` on each, or `atollctl remove member ID` here", set.Name, strings.Join(staying, ", "))
	}

	for i := range members.Items {
		if err := a.RemoveMember(ctx, members.Items[i].Name); err != nil {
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

func (a Admin) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: a.Namespace, Name: name}
}
