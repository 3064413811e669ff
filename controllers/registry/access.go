package registry

import (
	"context"
	"crypto/sha256"
	"net"
	"strings"
	"sync"
	"time"

	"connectrpc.com/connect"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	tokenreview "k8s.io/apiserver/plugin/pkg/authenticator/token/webhook"
	accessreview "k8s.io/apiserver/plugin/pkg/authorizer/webhook"
	"k8s.io/apiserver/plugin/pkg/authorizer/webhook/metrics"
	authenticationclient "k8s.io/client-go/kubernetes/typed/authentication/v1"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/lru"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/names"
)

// +kubebuilder:rbac:groups=authentication.k8s.io,resources=tokenreviews,verbs=create
// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create

const (
	// allowedTTL is how long a revoked token or right may still work.
	allowedTTL = 30 * time.Second
	// cacheSize bounds the allowed calls that are remembered, and the rate limiters.
	cacheSize = 20_000
	// reviewRate is how many calls a second one address may make that need a review, so that nobody floods the API
	// server through us.
	reviewRate = 100
	// noCache is the TTL that turns off the cache of k8s.io/apiserver's authorizer.
	noCache = 0
)

// noRetry leaves retries to the caller, who can try another replica before its record expires.
var noRetry = wait.Backoff{Steps: 1}

// accessControl delegates authentication and authorization to the API server, and limits the rate of calls.
type accessControl struct {
	tokens     authenticationclient.AuthenticationV1Interface
	authorizer *accessreview.WebhookAuthorizer
	userRate   int
	// allowed has the user name for each permission. It takes the place of k8s.io/apiserver's own caches, which do
	// not tell a miss from a hit: only a miss counts against reviewRate.
	allowed *cache.LRUExpireCache

	mu       sync.Mutex
	limiters *lru.Cache
}

// permission is what a call needs: that a token may do a verb to the LeasedEndpoints of a Namespace.
type permission struct {
	tokenHash       [sha256.Size]byte
	verb, namespace string
}

// The keys of the rate limiters. Their types keep an address apart from a user of the same name.
type (
	addressKey string
	userKey    string
)

// newAccessControl takes a config that the manager has made clients from, so it is valid. It makes just the two
// clients that it needs: a whole clientset would add 12 MB to the binary.
func newAccessControl(config *rest.Config, userRate int) (*accessControl, error) {
	delegate, err := accessreview.NewFromInterface(authorizationclient.NewForConfigOrDie(config), noCache, noCache,
		noRetry, authorizer.DecisionNoOpinion, metrics.NoopAuthorizerMetrics{}, nil)
	return &accessControl{
		tokens:     authenticationclient.NewForConfigOrDie(config),
		authorizer: delegate,
		userRate:   userRate,
		allowed:    cache.NewLRUExpireCache(cacheSize),
		limiters:   lru.New(cacheSize),
	}, err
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
	name, err := a.review(ctx, call.Peer(), token, permission{sha256.Sum256([]byte(token)), verb, namespace})
	if err != nil {
		return "", err
	}
	if !a.withinRate(userKey(name), a.userRate) {
		return "", refusef(connect.CodeResourceExhausted, "%s has made more than %d calls a second", name, a.userRate)
	}
	return name, nil
}

// review returns the name of the token's user, if it has the permission. A refusal is not remembered, so a new
// RoleBinding counts at once.
func (a *accessControl) review(ctx context.Context, from connect.Peer, token string, p permission) (string, error) {
	if name, ok := a.allowed.Get(p); ok {
		return name.(string), nil
	}
	if host, _, _ := net.SplitHostPort(from.Addr); !a.withinRate(addressKey(host), reviewRate) {
		return "", refusef(connect.CodeResourceExhausted,
			"%s has sent more than %d new or refused tokens a second", host, reviewRate)
	}
	caller, err := a.authenticate(ctx, token)
	if err != nil {
		return "", err
	}
	decision, _, err := a.authorizer.Authorize(ctx, authorizer.AttributesRecord{
		User:            caller,
		Verb:            p.verb,
		Namespace:       p.namespace,
		APIGroup:        v1alpha1.GroupVersion.Group,
		Resource:        "leasedendpoints",
		ResourceRequest: true,
	})
	if err != nil {
		return "", connect.NewError(connect.CodeUnavailable, err)
	}
	if decision != authorizer.DecisionAllow {
		return "", refusef(connect.CodePermissionDenied,
			"%s may not %s leasedendpoints in Namespace %s: bind it to the ClusterRole atoll-registrant there",
			caller.GetName(), p.verb, p.namespace)
	}
	a.allowed.Add(p, caller.GetName(), allowedTTL)
	return caller.GetName(), nil
}

// authenticate returns the user of a token.
//
// The authenticator returns an untyped error both for a bad token and for an outage, and a client gives up on the
// one but not on the other. Only its metrics hook says whether the API server reviewed the token, so each call has
// an authenticator of its own.
func (a *accessControl) authenticate(ctx context.Context, token string) (user.Info, error) {
	reviewed := false
	hooks := tokenreview.AuthenticatorMetrics{
		RecordRequestTotal:   func(_ context.Context, status string) { reviewed = strings.HasPrefix(status, "2") },
		RecordRequestLatency: func(context.Context, string, float64) {},
	}
	authenticator, err := tokenreview.NewFromInterface(a.tokens, nil, noRetry, 0, hooks)
	if err != nil {
		return nil, err
	}
	response, accepted, err := authenticator.AuthenticateToken(ctx, token)
	if !reviewed {
		return nil, connect.NewError(connect.CodeUnavailable, err)
	}
	if !accepted {
		return nil, refusef(connect.CodeUnauthenticated,
			"this cluster does not accept the token: it may have expired, or be another cluster's")
	}
	return response.User, nil
}

// withinRate counts one call against the limit of an addressKey or a userKey.
func (a *accessControl) withinRate(key lru.Key, perSecond int) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	limiter, ok := a.limiters.Get(key)
	if !ok {
		limiter = rate.NewLimiter(rate.Limit(perSecond), perSecond)
		a.limiters.Add(key, limiter)
	}
	return limiter.(*rate.Limiter).Allow()
}
