package registry

import (
	"context"
	"crypto/sha256"
	"net"
	"time"

	"connectrpc.com/connect"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/rest"
	"k8s.io/utils/lru"

	rpc "atoll.dev/atoll/apis/registry/v1alpha1"
	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube/review"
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
	reviews   review.Client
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
	user *review.User
	at   time.Time
}

// permission is what a call needs: that a token may do a verb to the LeasedEndpoints of a Namespace.
type permission struct {
	token           tokenHash
	verb, namespace string
}

func newAccessControl(config *rest.Config, userRate int, apiServer apiServerHealth) (*accessControl, error) {
	reviews, err := review.NewClient(config)
	return &accessControl{
		reviews:   reviews,
		apiServer: apiServer,
		userRate:  userRate,
		reviewed:  lru.New(cacheSize),
		allowed:   cache.NewLRUExpireCache(cacheSize),
		limiters:  limiters{byKey: lru.New(cacheSize)},
	}, err
}

// allow returns the caller's user name, if it may do verb to the LeasedEndpoints of a Namespace.
func (a *accessControl) allow(ctx context.Context, verb, namespace string) (string, error) {
	call, _ := connect.CallInfoForHandlerContext(ctx)
	token := review.BearerToken(call.RequestHeader())
	if token == "" {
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
	caller, err := a.authenticate(ctx, host, token, hash)
	if err != nil {
		return "", err
	}
	name := caller.Username
	if !a.limiters.of(callsBy(name), a.userRate).Allow() {
		return "", refusef(connect.CodeResourceExhausted, "%s has made more than %d calls a second", name, a.userRate)
	}
	if err := a.authorize(ctx, caller, permission{hash, verb, namespace}); err != nil {
		return "", err
	}
	return name, nil
}

// authenticate returns the user of a token. Many callers may share an
// address, so only bad tokens count against it, and it holds up only new ones.
func (a *accessControl) authenticate(ctx context.Context, host, token string, hash tokenHash) (*review.User, error) {
	cached, _ := a.reviewed.Get(hash)
	known, _ := cached.(reviewedToken)
	if time.Since(known.at) > reviewTTL {
		refusals := a.limiters.of(refusalsFrom(host), refusalRate)
		if known.user == nil && refusals.Tokens() < 1 {
			return nil, refusef(connect.CodeResourceExhausted,
				"%s has sent more than %d bad tokens a second", host, refusalRate)
		}
		asked := time.Now()
		caller, err := a.reviews.Token(ctx, token, rpc.Audience)
		if caller == nil && err == nil {
			caller, err = a.reviews.Token(ctx, token) // For the API server's own audience.
		}
		if err := a.unlessAnswered(caller != nil, err); err != nil {
			return nil, err
		}
		if caller == nil {
			refusals.Reserve()
		}
		known = reviewedToken{user: caller, at: asked}
		a.reviewed.Add(hash, known)
	}
	if known.user == nil {
		return nil, refusef(connect.CodeUnauthenticated,
			"this cluster does not accept the token: it may have expired, be another cluster's, "+
				"or be for another audience than %s", rpc.Audience)
	}
	return known.user, nil
}

// authorize does not remember a refusal, so a new RoleBinding counts at once.
func (a *accessControl) authorize(ctx context.Context, caller *review.User, p permission) error {
	if _, ok := a.allowed.Get(p); ok {
		return nil
	}
	refusals := a.limiters.of(refusalsOf(caller.Username), refusalRate)
	if refusals.Tokens() < 1 {
		return refusef(connect.CodeResourceExhausted,
			"%s has been refused more than %d times a second", caller.Username, refusalRate)
	}
	allowed, err := a.reviews.MayUse(ctx, caller, authorizationv1.ResourceAttributes{
		Verb:      p.verb,
		Namespace: p.namespace,
		Group:     v1alpha1.GroupVersion.Group,
		Resource:  "leasedendpoints",
	})
	if err := a.unlessAnswered(allowed, err); err != nil {
		return err
	}
	if !allowed {
		refusals.Reserve()
		return refusef(connect.CodePermissionDenied,
			"%s may not %s leasedendpoints in Namespace %s: bind it to the ClusterRole atoll-registrant there",
			caller.Username, p.verb, p.namespace)
	}
	a.allowed.Add(p, struct{}{}, reviewTTL)
	return nil
}

// unlessAnswered returns an error that clients retry, unless a review has ended in an answer that can be believed.
func (a *accessControl) unlessAnswered(accepted bool, err error) error {
	if err != nil {
		a.apiServer.NoteOutage()
		return connect.NewError(connect.CodeUnavailable, err)
	}
	if !accepted && a.apiServer.APIServerStarting() {
		return refusef(connect.CodeUnavailable,
			"the API server is starting, and may not know the caller yet: try again")
	}
	return nil
}
