// Package clusterset finds the one ClusterSet of a Namespace.
// It reads through a client, and imports no other part of Atoll but the API types and problem.
package clusterset

import (
	"cmp"
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/problem"
)

// List returns the ClusterSets of a Namespace that are not being deleted, oldest
// first. They may be a cache's own, and must not be changed.
func List(ctx context.Context, reader client.Reader, namespace string) ([]v1alpha1.ClusterSet, error) {
	var list v1alpha1.ClusterSetList
	if err := reader.List(ctx, &list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	sets := slices.DeleteFunc(list.Items, func(set v1alpha1.ClusterSet) bool { return set.DeletionTimestamp != nil })
	slices.SortFunc(sets, func(a, b v1alpha1.ClusterSet) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return sets, nil
}

// Active returns the ClusterSet that counts, or nil. It must not be changed.
func Active(ctx context.Context, reader client.Reader, namespace string) (*v1alpha1.ClusterSet, error) {
	sets, err := List(ctx, reader, namespace)
	if len(sets) == 0 {
		return nil, err
	}
	return &sets[0], nil
}

// Member is Active, but nil unless the ClusterSet is a member's.
func Member(ctx context.Context, reader client.Reader, namespace string) (*v1alpha1.ClusterSet, error) {
	set, err := Active(ctx, reader, namespace)
	if set == nil || !set.IsMember() {
		return nil, err
	}
	return set, nil
}

// Leader is Active, but nil unless the ClusterSet is a leader's.
func Leader(ctx context.Context, reader client.Reader, namespace string) (*v1alpha1.ClusterSet, error) {
	set, err := Active(ctx, reader, namespace)
	if set == nil || set.IsMember() {
		return nil, err
	}
	return set, nil
}

// Duplicate is what is wrong with every other ClusterSet beside active.
func Duplicate(active *v1alpha1.ClusterSet) *problem.Problem {
	return problem.New(v1alpha1.ReasonDuplicate,
		"Namespace %s already has the ClusterSet %s, so this one is ignored: delete it", active.Namespace, active.Name)
}

// AnyMember returns the cluster's ClusterSet as a member, in whichever Namespace, or nil.
func AnyMember(ctx context.Context, reader client.Reader) (*v1alpha1.ClusterSet, error) {
	sets, err := List(ctx, reader, "")
	if i := slices.IndexFunc(sets, func(set v1alpha1.ClusterSet) bool { return set.IsMember() }); i >= 0 {
		return &sets[i], nil
	}
	return nil, err
}
