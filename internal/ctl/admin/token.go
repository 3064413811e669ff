package admin

import (
	"context"
	"errors"
	"fmt"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/membership/join"
	"atoll.dev/atoll/internal/names"
)

// minTokenLife is the shortest that the API server accepts.
const minTokenLife = 10 * time.Minute

// Invitation is what goes into a join file besides the token.
type Invitation struct {
	ClusterID string
	// Server and CA are the leader's API server, as members know it.
	Server, CA string
	TTL        time.Duration
}

// CreateToken admits a member and returns its join file, which is empty in a
// dry run. Tokens that were made earlier stay valid.
func (a Admin) CreateToken(ctx context.Context, in Invitation) (join.File, error) {
	if in.TTL < minTokenLife {
		return join.File{}, fmt.Errorf("a token lives at least %s: raise --ttl", minTokenLife)
	}
	if err := errors.Join(names.ValidateClusterID(in.ClusterID), join.ValidateLeader(in.Server, in.CA)); err != nil {
		return join.File{}, err
	}
	set, err := a.leaderSet(ctx)
	if err != nil {
		return join.File{}, err
	}
	account, rights := manifests.Access(a.Namespace, in.ClusterID)
	if _, err := a.claim(ctx, append(rights, account)...); err != nil {
		return join.File{}, err
	}
	member := &v1alpha1.MemberCluster{ObjectMeta: a.meta(in.ClusterID)}
	if err := a.apply(ctx, append([]client.Object{member, account}, rights...)...); err != nil {
		return join.File{}, err
	}
	if a.DryRun {
		a.sayf("A dry run makes no token and writes no join file.")
		return join.File{}, nil
	}

	request := &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(in.TTL.Seconds()))},
	}
	if err := a.Client.SubResource("token").Create(ctx, account, request); err != nil {
		return join.File{}, fmt.Errorf("cannot get a token for %s: %w", describe(account), err)
	}
	// The API server may grant less than was asked for.
	expiresAt := request.Status.ExpirationTimestamp.UTC().Format(time.RFC3339)
	before := client.MergeFrom(account.DeepCopy())
	metav1.SetMetaDataAnnotation(&account.ObjectMeta, v1alpha1.AnnotationTokenExpiresAt, expiresAt)
	return join.File{
		ClusterSet: set.Name, ClusterID: in.ClusterID, Server: in.Server, Namespace: a.Namespace,
		CA: in.CA, Token: request.Status.Token, ExpiresAt: expiresAt,
	}, a.Client.Patch(ctx, account, before)
}

// DeleteToken revokes every token of a member, which itself stays in the set.
func (a Admin) DeleteToken(ctx context.Context, clusterID string) error {
	found, err := a.revoke(ctx, clusterID)
	if err != nil {
		return err
	}
	if !found {
		a.sayf("%s has no token. `atollctl get membertoken` lists those that do.", clusterID)
		return nil
	}
	a.donef("Every token of %s is void. To reconnect it, "+
		"run `atollctl create membertoken %[1]s --output-file FILE`, and `atollctl join` there.", clusterID)
	return nil
}

// revoke ends a member's access to the set that this Namespace leads, and reports whether it had any.
// The rights go first: that takes effect at once, whereas the API server accepts a token
// for some seconds after its account has gone.
func (a Admin) revoke(ctx context.Context, clusterID string) (found bool, err error) {
	if _, err := a.leaderSet(ctx); err != nil {
		return false, err
	}
	if err := names.ValidateClusterID(clusterID); err != nil {
		return false, err
	}
	account, rights := manifests.Access(a.Namespace, clusterID)
	existing, err := a.claim(ctx, append(rights, account)...)
	if err != nil {
		return false, err
	}
	for _, obj := range existing {
		if err := a.remove(ctx, obj); err != nil {
			return true, err
		}
	}
	return len(existing) > 0, nil
}
