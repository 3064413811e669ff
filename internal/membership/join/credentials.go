package join

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/leadercache"
	"atoll.dev/atoll/internal/membership"
	"atoll.dev/atoll/internal/membership/clusterset"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/problem"
)

// Credentials are all that a cluster presents to the leader. They are comparable.
type Credentials struct {
	ClusterSet, ClusterID string
	Server, Namespace     string
	Token, CA             string
	TLSServerName         string
	// ProxyURL is the way to Server. The default is what the environment says.
	ProxyURL string

	// Projected is set if the token is one of the member's own cluster. Its
	// holder then acts as the member's account, so all else on the leader is the same.
	Projected bool
	// TokenFile has that token, in a Pod. It is read again as the kubelet replaces it.
	TokenFile string
}

// CredentialsFor returns the credentials in a member's ClusterSet and its Secret.
func CredentialsFor(set *v1alpha1.ClusterSet, secret *corev1.Secret) Credentials {
	// What is pasted into a Secret often ends in a newline, which no header or URL may hold.
	line := func(key string) string { return strings.TrimSpace(string(secret.Data[key])) }
	leader := set.Spec.Leader
	c := Credentials{
		ClusterSet:    set.Name,
		ClusterID:     set.Spec.ClusterID,
		Server:        leader.Server,
		Namespace:     leader.Namespace,
		CA:            cmp.Or(string(secret.Data[v1alpha1.SecretKeyCA]), leader.CA),
		TLSServerName: strings.TrimSpace(leader.TLSServerName),
		ProxyURL:      line(v1alpha1.SecretKeyProxyURL),
		Projected:     leader.ProjectedToken,
	}
	if !c.Projected {
		c.Token = line(v1alpha1.SecretKeyToken)
	}
	return c
}

// LoadCredentials reads the credentials of a member's ClusterSet. A projected token is left to the caller.
func LoadCredentials(ctx context.Context, local client.Reader, set *v1alpha1.ClusterSet) (Credentials, error) {
	key := client.ObjectKey{Namespace: set.Namespace, Name: set.Spec.Leader.SecretName}
	if key.Name == "" {
		return CredentialsFor(set, &corev1.Secret{}), nil
	}
	secret, err := kube.Get[corev1.Secret](ctx, local, key)
	if err != nil {
		return Credentials{}, err
	}
	c := CredentialsFor(set, kube.OrNew(secret))
	switch {
	case c.Projected && secret != nil:
		return c, nil
	case c.Projected:
		return c, problem.New(v1alpha1.ReasonInvalidSecret,
			"the Secret %s is missing: make it, or take secretName out of the ClusterSet", key)
	case c.Token == "":
		return c, problem.New(v1alpha1.ReasonInvalidSecret,
			"the Secret %s is missing or has no key %q: %s", key, v1alpha1.SecretKeyToken, c.rejoin())
	}
	key.Name = names.RenewedToken
	renewed, err := kube.Get[corev1.Secret](ctx, local, key)
	return c.withRenewed(kube.OrNew(renewed)), err
}

// ClusterUID identifies a cluster for as long as it exists.
func ClusterUID(ctx context.Context, local client.Reader) (string, error) {
	var namespace corev1.Namespace
	err := local.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &namespace)
	return string(namespace.UID), err
}

// Dial prepares a leader cache.
func (c Credentials) Dial(ctx context.Context) (*leadercache.Cache, error) {
	if _, err := cert.ParseCertsPEM([]byte(c.CA)); c.CA != "" && err != nil {
		return nil, problem.New(v1alpha1.ReasonInvalidSecret,
			"the leader's CA is not a PEM certificate: %s", c.rejoin())
	}
	config := &rest.Config{
		Host:            c.Server,
		BearerToken:     c.Token,
		BearerTokenFile: c.TokenFile,
		UserAgent:       "atoll/" + c.ClusterID,
		TLSClientConfig: rest.TLSClientConfig{CAData: []byte(c.CA), ServerName: c.TLSServerName},
	}
	if c.Projected {
		config.Impersonate.UserName = c.user()
	}
	if c.ProxyURL != "" {
		proxy, err := ParseProxyURL(c.ProxyURL)
		if err != nil {
			return nil, problem.New(v1alpha1.ReasonInvalidSecret, "%v: correct the key %s of the Secret",
				err, v1alpha1.SecretKeyProxyURL)
		}
		config.Proxy = http.ProxyURL(proxy)
	}
	return leadercache.Dial(ctx, config, c.Namespace)
}

// user is the name under which the leader knows the member.
func (c Credentials) user() string {
	return "system:serviceaccount:" + c.Namespace + ":" + names.MemberAccount(c.ClusterID)
}

// Check is CheckSet and CheckHolder. It returns our Lease, if there is one.
func (c Credentials) Check(
	ctx context.Context, leader *leadercache.Cache, clusterUID string,
) (*coordinationv1.Lease, error) {
	if _, err := c.CheckSet(ctx, leader); err != nil {
		return nil, err
	}
	lease, err := kube.Get[coordinationv1.Lease](ctx, leader.Direct, leader.Key(c.ClusterID))
	if err != nil {
		return nil, c.Explain(err)
	}
	return lease, c.CheckHolder(kube.OrNew(lease), clusterUID)
}

// CheckSet makes sure that the leader leads our set, and returns its ClusterSet.
func (c Credentials) CheckSet(ctx context.Context, leader *leadercache.Cache) (*v1alpha1.ClusterSet, error) {
	set, err := clusterset.Leader(ctx, leader.Direct, c.Namespace)
	switch {
	case err != nil && !apierrors.IsNotFound(err):
		return nil, c.Explain(err)
	case set == nil:
		return nil, problem.New(v1alpha1.ReasonWrongClusterSet,
			"%s leads no set in Namespace %s: run `atollctl init` there, or use a join file from the right leader",
			c.Server, c.Namespace)
	case set.Name != c.ClusterSet:
		return nil, problem.New(v1alpha1.ReasonWrongClusterSet,
			"%s leads the set %q, not %q: use a join file from the leader of the set that you mean",
			c.Server, set.Name, c.ClusterSet)
	}
	return set, nil
}

// CheckHolder makes sure that no other cluster holds the Lease of our ID.
func (c Credentials) CheckHolder(lease *coordinationv1.Lease, clusterUID string) error {
	if holder := membership.LeaseHolder(lease); holder != "" && holder != clusterUID {
		return problem.New(v1alpha1.ReasonClusterIDTaken,
			"the cluster ID %q belongs to another cluster, whose kube-system Namespace has the UID %s: "+
				"join under another ID or, if that cluster is gone for good, "+
				"run `atollctl remove member %s` on the leader",
			c.ClusterID, holder, c.ClusterID)
	}
	return nil
}

// Explain turns a failed request to the leader into its cause and the next step.
func (c Credentials) Explain(err error) *problem.Problem {
	if p, _ := problem.Split(err); p != nil {
		return p
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		advice := c.rejoin() +
			", with --server and --certificate-authority if members know the leader by another address"
		if c.Projected {
			advice = c.rejoin()
		}
		return problem.New(v1alpha1.ReasonUntrustedLeader,
			"the certificate of %s does not match the CA or the address that this member was given (%v): %s",
			c.Server, untrusted.Err, advice)
	}
	switch expiry := c.Expiry(); {
	case c.Projected && apierrors.IsUnauthorized(err):
		return problem.New(v1alpha1.ReasonAccessDenied,
			"the leader does not accept the projected token: see that its API server trusts this cluster's issuer "+
				"for the audience %s, and can fetch that issuer's keys", v1alpha1.LeaderAudience)
	case c.Projected && apierrors.IsForbidden(err):
		return problem.New(v1alpha1.ReasonAccessDenied,
			"the leader denies access (%v): in the values of its chart, list %s under members, "+
				"and this user under memberUsers", err, c.ClusterID)
	case apierrors.IsUnauthorized(err) && !expiry.IsZero() && time.Now().After(expiry):
		return c.Expired(expiry)
	case apierrors.IsUnauthorized(err):
		return problem.New(v1alpha1.ReasonAccessDenied,
			"the leader does not accept the token, which was revoked, used up by a join, damaged "+
				"or issued by another leader: %s", c.rejoin())
	case apierrors.IsForbidden(err):
		return problem.New(v1alpha1.ReasonAccessDenied, "the leader denies access (%v): %s", err, c.rejoin())
	}
	return problem.New(v1alpha1.ReasonLeaderUnreachable,
		"cannot reach the leader at %s (%s): check that it is up and that this address is open from here; "+
			"if members know it by another address, make the join file with --server",
		c.way(), cause(err))
}

// way names the leader's address, and the proxy before it without its password.
func (c Credentials) way() string {
	if proxy, err := ParseProxyURL(c.ProxyURL); err == nil {
		return c.Server + " through the proxy " + proxy.Host
	}
	return c.Server
}

// rejoin is the advice that ends most messages.
func (c Credentials) rejoin() string {
	if c.Projected {
		return "correct spec.leader of the ClusterSet"
	}
	return fmt.Sprintf("make a new join file with `atollctl create membertoken %s --output-file FILE` on the leader, "+
		"and run `atollctl join` with it", c.ClusterID)
}

// cause is the innermost error. The outer ones name local ports and URLs, which
// would make a new message, and so a status write, out of every attempt.
func cause(err error) string {
	if errors.Is(err, context.DeadlineExceeded) {
		return "no answer in time"
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err.Error()
}
