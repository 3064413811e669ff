package admin

import (
	"context"
	"errors"
	"fmt"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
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
// dry run. Files that were made earlier stay valid, until the member joins with any of them.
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
	invitation := manifests.Invitation(a.Namespace, in.ClusterID)
	if _, err := a.claim(ctx, append(rights, account, invitation)...); err != nil {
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

	if err := a.apply(ctx, invitation); err != nil {
		return join.File{}, err
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		ExpirationSeconds: new(int64(in.TTL.Seconds())),
		BoundObjectRef: &authenticationv1.BoundObjectReference{
			APIVersion: "v1", Kind: "Secret", Name: invitation.Name, UID: invitation.UID,
		},
	}}
	if err := a.Client.SubResource("token").Create(ctx, account, request); err != nil {
		return join.File{}, fmt.Errorf("cannot get a token for %s: %w", describe(account), err)
	}
	// The API server may grant less than was asked for.
	expiresAt := request.Status.ExpirationTimestamp.UTC().Format(time.RFC3339)
	// Peers compare this with earlier admissions, so it is by the leader's clock and not by ours.
	admittedAt := request.CreationTimestamp.UTC().Format(time.RFC3339)
	err = errors.Join(
		a.annotate(ctx, account, v1alpha1.AnnotationTokenExpiresAt, expiresAt),
		a.annotate(ctx, member, v1alpha1.AnnotationAdmittedAt, admittedAt),
	)
	return join.File{
		ClusterSet: set.Name, ClusterID: in.ClusterID, Server: in.Server, Namespace: a.Namespace,
		CA: in.CA, Token: request.Status.Token, ExpiresAt: expiresAt,
	}, err
}
