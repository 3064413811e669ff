package admin

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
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
	// TLSServerName and ProxyURL are as in a kubeconfig.
	TLSServerName, ProxyURL string
	TTL                     time.Duration
	// FromKubeconfig is set if no user has vouched for Server. It is then tried as a member would use it.
	FromKubeconfig bool
}

func (in Invitation) file(namespace string) join.File {
	return join.File{
		ClusterID: in.ClusterID, Server: in.Server, Namespace: namespace,
		CA: in.CA, TLSServerName: in.TLSServerName, ProxyURL: in.ProxyURL,
	}
}

// CreateToken admits a member and returns its join file, which is empty in a
// dry run. Files that were made earlier stay valid, until the member joins with any of them.
func (a Admin) CreateToken(ctx context.Context, in Invitation) (join.File, error) {
	if in.TTL < minTokenLife {
		return join.File{}, fmt.Errorf("a token lives at least %s: raise --ttl", minTokenLife)
	}
	if err := names.ValidateClusterID(in.ClusterID); err != nil {
		return join.File{}, err
	}
	if err := in.file(a.Namespace).Credentials().ValidateLeader(); err != nil {
		return join.File{}, fmt.Errorf("%w: see --server and --certificate-authority, and the flags beside them", err)
	}
	set, err := a.leaderSet(ctx)
	if err != nil {
		return join.File{}, err
	}
	if err := a.tryAsMember(ctx, in, ""); err != nil {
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
	if err := a.tryAsMember(ctx, in, request.Status.Token); err != nil {
		return join.File{}, err
	}
	// The API server may grant less than was asked for.
	expiresAt := request.Status.ExpirationTimestamp.UTC().Format(time.RFC3339)
	// Peers compare this with earlier admissions, so it is by the leader's clock and not by ours.
	admittedAt := request.CreationTimestamp.UTC().Format(time.RFC3339)
	err = errors.Join(
		a.annotate(ctx, account, v1alpha1.AnnotationTokenExpiresAt, expiresAt),
		a.annotate(ctx, member, v1alpha1.AnnotationAdmittedAt, admittedAt),
	)
	file := in.file(a.Namespace)
	file.ClusterSet, file.Token, file.ExpiresAt = set.Name, request.Status.Token, expiresAt
	return file, err
}

// tryAsMember refuses a server that works only with more of the kubeconfig than a join file has: no check
// of the certificate, or a login that a ServiceAccount's token is not. Without a token it tries only TLS.
func (a Admin) tryAsMember(ctx context.Context, in Invitation, token string) error {
	if !in.FromKubeconfig {
		return nil
	}
	credentials := in.file(a.Namespace).Credentials()
	credentials.Token, credentials.ProxyURL = token, cmp.Or(a.Proxies[in.Server], in.ProxyURL)
	leader, err := credentials.Dial(ctx)
	if err != nil {
		return err
	}
	defer leader.Close()
	ctx, cancel := context.WithTimeout(ctx, leaderTimeout)
	defer cancel()
	err = leader.Direct.Get(ctx, leader.Key(in.ClusterID), &v1alpha1.MemberCluster{})
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("a member would not trust the certificate of %s (%w): "+
			"give --server with a name or address that it has, or --certificate-authority with its CA",
			in.Server, untrusted.Err)
	}
	if token != "" && apierrors.IsUnauthorized(err) {
		return fmt.Errorf("%s does not take a ServiceAccount's token, as with a login proxy: "+
			"give --server and --certificate-authority of the API server itself", in.Server)
	}
	return nil
}
