package admin

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/names"
)

// tokenCacheTime is how long a token may outlive its account. An API server remembers
// for 10 s that a token was good, and takes a moment to hear that the account has gone.
const tokenCacheTime = 11 * time.Second

// DeleteToken revokes every token of a member, which itself stays in the set.
func (a Admin) DeleteToken(ctx context.Context, clusterID string) error {
	access, err := a.accessOf(ctx, clusterID)
	if err != nil {
		return err
	}
	voidedAt, err := a.revoke(ctx, access)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(access, isAccount) {
		a.sayf("%s has no token. `atollctl get membertoken` lists those that do.", clusterID)
		return a.awaitRefusal(ctx, voidedAt)
	}
	if err := a.awaitRefusal(ctx, voidedAt); err != nil {
		return err
	}
	a.donef("Every token of %s is void. To reconnect it, "+
		"run `atollctl create membertoken %[1]s --output-file FILE`, and `atollctl join` there.", clusterID)
	return nil
}

// accessOf returns what exists of a member's access to the set that this Namespace leads.
// The rights come first, since deleting those takes effect at once.
func (a Admin) accessOf(ctx context.Context, clusterID string) ([]client.Object, error) {
	if _, err := a.leaderSet(ctx); err != nil {
		return nil, err
	}
	if err := names.ValidateClusterID(clusterID); err != nil {
		return nil, err
	}
	account, rights := manifests.Access(a.Namespace, clusterID)
	rights = append(manifests.UserAccess(a.Namespace, clusterID), rights...)
	return a.claim(ctx, append(rights, manifests.Invitation(a.Namespace, clusterID), account)...)
}

// revoke deletes a member's access, and returns when that ended. An account that is
// gone already counts as ending now, since a command that was interrupted may have just deleted it.
func (a Admin) revoke(ctx context.Context, access []client.Object) (voidedAt time.Time, _ error) {
	for _, obj := range access {
		if err := a.remove(ctx, obj); err != nil {
			return time.Time{}, err
		}
	}
	return time.Now(), nil
}

func isAccount(obj client.Object) bool {
	_, ok := obj.(*corev1.ServiceAccount)
	return ok
}

// awaitRefusal waits until the tokens of an account that went at voidedAt are refused. Rights go by an account's
// name, so until then a new account would lend its own to the old tokens, and they could get new tokens.
// It counts the time, since each of a cluster's API servers has its own memory, and we can ask only one.
func (a Admin) awaitRefusal(ctx context.Context, voidedAt time.Time) error {
	if voidedAt.IsZero() {
		return nil
	}
	if a.Wait == 0 {
		a.donef("Do not admit this member again within %s: its old tokens would work again.", tokenCacheTime)
	}
	return a.await(ctx, "the leader's API server to forget the old tokens", func(context.Context) (string, error) {
		if time.Since(voidedAt) < tokenCacheTime {
			return "that takes " + tokenCacheTime.String() + ", so do not admit this member again yet", nil
		}
		return "", nil
	})
}

// upgradeMemberRoles gives each admitted member the rights over its own tokens that this release grants.
func (a Admin) upgradeMemberRoles(ctx context.Context) error {
	var roles rbacv1.RoleList
	err := a.Client.List(ctx, &roles, client.InNamespace(a.Namespace), managedBy(v1alpha1.ManagedByCLI))
	if err != nil {
		return err
	}
	for _, role := range roles.Items {
		wanted := manifests.TokenRole(a.Namespace, role.Labels[v1alpha1.LabelClusterID])
		if role.Name != wanted.Name {
			continue
		}
		if err := a.apply(ctx, wanted); err != nil {
			return err
		}
	}
	return nil
}
