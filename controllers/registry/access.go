package registry

import (
	"context"
	"crypto/sha256"
	"net"
	"slices"
	"strings"
	"time"

	"connectrpc.com/connect"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	authenticationclient "k8s.io/client-go/kubernetes/typed/authentication/v1"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/lru"

	rpc "atoll.dev/atoll/apis/registry/v1alpha1"
	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/names"
)

// +kubebuilder:rbac:groups=authentication.k8s.io,resources=tokenreviews,verbs=create
// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create

const (
	// reviewTTL is how long a revoked token or right may still work.
	reviewTTL = 30 * time.Second
	// reviewTimeout bounds a review. It goes on when its caller gives up, so that the next attempt finds the answer.
	reviewTimeout = 10 * time.Second
	// cacheSize bounds the tokens and the rights that are remembered, and the rate limiters.
	cacheSize = 50_000
	// refusalRate is how many reviews a second may end in a refusal, for one
	// address or one user, so that nobody floods the API server through us.
	refusalRate = 100
)

// apiServerHealth is the part of records.Store that reviews need.
type apiServerHealth interface {
	NoteOutage()
	APIServerStarting() bool
}

// accessControl delegates authentication and authorization to the API server, and limits the rate of calls.
type accessControl struct {
	tokens    authenticationclient.TokenReviewInterface
	rights    authorizationclient.SubjectAccessReviewInterface
	apiServer apiServerHealth
	userRate  int

	// reviewed has a reviewedToken for each tokenHash.
	reviewed *lru.Cache
	// allowed has each permission that was found to hold.
	allowed  *cache.LRUExpireCache
	limiters limiters
}

type tokenHash [sha256.Size]byte

// reviewedToken has no user if the token was refused.
type reviewedToken struct {
	user *authenticationv1.UserInfo
	at   time.Time
}

// permission is what a call needs: that a token may do a verb to the LeasedEndpoints of a Namespace.
type permission struct {
	token           tokenHash
	verb, namespace string
}

// newAccessControl makes just the two clients that it needs: a whole clientset would add 12 MB to the binary.
func newAccessControl(config *rest.Config, userRate int, apiServer apiServerHealth) (*accessControl, error) {
	authentication, err := authenticationclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	authorization, err := authorizationclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &accessControl{
		tokens:    authentication.TokenReviews(),
		rights:    authorization.SubjectAccessReviews(),
		apiServer: apiServer,
		userRate:  userRate,
		reviewed:  lru.New(cacheSize),
		allowed:   cache.NewLRUExpireCache(cacheSize),
		limiters:  limiters{byKey: lru.New(cacheSize)},
	}, nil
}

// allow returns the caller's user name, if it may do verb to the LeasedEndpoints of a Namespace.
func (a *accessControl) allow(ctx context.Context, verb, namespace string) (string, error) {
	call, _ := connect.CallInfoForHandlerContext(ctx)
	scheme, token, _ := strings.Cut(call.RequestHeader().Get("Authorization"), " ")
	token = strings.TrimSpace(token)
	if !strings.EqualFold(scheme, "Bearer") || token == "" {
		return "", refusef(connect.CodeUnauthenticated,
			"send a Kubernetes token, as the header Authorization: Bearer TOKEN")
	}
	if err := names.ValidateLabel("Namespace", namespace); err != nil {
		return "", connect.NewError(connect.CodeInvalidArgument, err)
	}
	host, _, _ := net.SplitHostPort(call.Peer().Addr)
	return a.review(ctx, host, token, verb, namespace)
}

func (a *accessControl) review(ctx context.Context, host, token, verb, namespace string) (string, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reviewTimeout)
	defer cancel()
	hash := tokenHash(sha256.Sum256([]byte(token)))
	user, err := a.authenticate(ctx, host, token, hash)
	if err != nil {
		return "", err
	}
	if !a.limiters.of(callsBy(user.Username), a.userRate).Allow() {
		return "", refusef(connect.CodeResourceExhausted,
			"%s has made more than %d calls a second", user.Username, a.userRate)
	}
	return user.Username, a.authorize(ctx, user, permission{hash, verb, namespace})
}

// authenticate returns the user of a token. Many callers may share an
// address, so only bad tokens count against it, and it holds up only new ones.
func (a *accessControl) authenticate(
	ctx context.Context, host, token string, hash tokenHash,
) (*authenticationv1.UserInfo, error) {
	cached, _ := a.reviewed.Get(hash)
	known, _ := cached.(reviewedToken)
	if time.Since(known.at) > reviewTTL {
		refusals := a.limiters.of(refusalsFrom(host), refusalRate)
		if known.user == nil && refusals.Tokens() < 1 {
			return nil, refusef(connect.CodeResourceExhausted,
				"%s has sent more than %d bad tokens a second", host, refusalRate)
		}
		asked := time.Now()
		user, err := a.reviewToken(ctx, token)
		if err := a.unlessAnswered(user != nil, err); err != nil {
			return nil, err
		}
		if user == nil {
			refusals.Reserve()
		}
		known = reviewedToken{user: user, at: asked}
		a.reviewed.Add(hash, known)
	}
	if known.user == nil {
		return nil, refusef(connect.CodeUnauthenticated,
			"this cluster does not accept the token: it may have expired, be another cluster's, "+
				"or be for another audience than %s", rpc.Audience)
	}
	return known.user, nil
}

// reviewToken returns nil for a token that is neither for the registry nor for the API server.
func (a *accessControl) reviewToken(ctx context.Context, token string) (*authenticationv1.UserInfo, error) {
	for _, audiences := range [][]string{{rpc.Audience}, nil} {
		review, err := a.tokens.Create(ctx, &authenticationv1.TokenReview{
			Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: audiences},
		}, metav1.CreateOptions{})
		if err != nil {
			return nil, err
		}
		if review.Status.Authenticated && (audiences == nil || slices.Contains(review.Status.Audiences, rpc.Audience)) {
			return &review.Status.User, nil
		}
	}
	return nil, nil
}

// authorize does not remember a refusal, so a new RoleBinding counts at once.
func (a *accessControl) authorize(ctx context.Context, user *authenticationv1.UserInfo, p permission) error {
	if _, ok := a.allowed.Get(p); ok {
		return nil
	}
	refusals := a.limiters.of(refusalsOf(user.Username), refusalRate)
	if refusals.Tokens() < 1 {
		return refusef(connect.CodeResourceExhausted,
			"%s has been refused more than %d times a second", user.Username, refusalRate)
	}
	review, err := a.rights.Create(ctx, accessReview(user, p), metav1.CreateOptions{})
	if err := a.unlessAnswered(err == nil && review.Status.Allowed, err); err != nil {
		return err
	}
	if !review.Status.Allowed {
		refusals.Reserve()
		return refusef(connect.CodePermissionDenied,
			"%s may not %s leasedendpoints in Namespace %s: bind it to the ClusterRole atoll-registrant there",
			user.Username, p.verb, p.namespace)
	}
	a.allowed.Add(p, struct{}{}, reviewTTL)
	return nil
}

func accessReview(user *authenticationv1.UserInfo, p permission) *authorizationv1.SubjectAccessReview {
	extra := map[string]authorizationv1.ExtraValue{}
	for key, values := range user.Extra {
		extra[key] = authorizationv1.ExtraValue(values)
	}
	return &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:   user.Username,
		UID:    user.UID,
		Groups: user.Groups,
		Extra:  extra,
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb:      p.verb,
			Namespace: p.namespace,
			Group:     v1alpha1.GroupVersion.Group,
			Resource:  "leasedendpoints",
		},
	}}
}

// unlessAnswered returns an error that clients retry, unless a review has ended in an answer that can be believed.
func (a *accessControl) unlessAnswered(accepted bool, err error) error {
	if err != nil {
		a.apiServer.NoteOutage()
		return connect.NewError(connect.CodeUnavailable, err)
	}
	if !accepted && a.apiServer.APIServerStarting() {
		return refusef(connect.CodeUnavailable, "the API server is starting, and may not know the caller yet: try again")
	}
	return nil
}
