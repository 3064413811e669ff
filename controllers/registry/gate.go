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
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/names"
)

// +kubebuilder:rbac:groups=authentication.k8s.io,resources=tokenreviews,verbs=create
// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create

const (
	// A pass is remembered for so long, and for so many.
	passLife = 30 * time.Second
	passes   = 20_000
	// reviewRate is how many calls a second one address may make that take a review, so that nobody floods the API server through us.
	reviewRate = 100
)

// gate asks the API server who a caller is, and what it may do.
type gate struct {
	client   client.Writer
	userRate int
	passes   *cache.LRUExpireCache

	mu       sync.Mutex
	limiters *lru.Cache
}

type (
	pass struct {
		token           [sha256.Size]byte
		verb, namespace string
	}
	address string
	user    string
)

func newGate(c client.Writer, userRate int) *gate {
	return &gate{client: c, userRate: userRate, passes: cache.NewLRUExpireCache(passes), limiters: lru.New(passes)}
}

// allow returns the caller's name, if it may do verb to the LeasedEndpoints of a Namespace.
func (g *gate) allow(ctx context.Context, verb, namespace string) (string, error) {
	call, _ := connect.CallInfoForHandlerContext(ctx)
	scheme, token, _ := strings.Cut(call.RequestHeader().Get("Authorization"), " ")
	if token = strings.TrimSpace(token); !strings.EqualFold(scheme, "Bearer") || token == "" {
		return "", refusef(connect.CodeUnauthenticated, "send a Kubernetes token, as the header Authorization: Bearer TOKEN")
	}
	if err := names.ValidateLabel("Namespace", namespace); err != nil {
		return "", connect.NewError(connect.CodeInvalidArgument, err)
	}
	key := pass{sha256.Sum256([]byte(token)), verb, namespace}
	known, ok := g.passes.Get(key)
	name, _ := known.(string)
	if !ok {
		if host, _, _ := net.SplitHostPort(call.Peer().Addr); !g.within(address(host), reviewRate) {
			return "", refusef(connect.CodeResourceExhausted, "%s has sent more than %d new or refused tokens a second", host, reviewRate)
		}
		var err error
		if name, err = g.review(ctx, token, verb, namespace); err != nil {
			return "", err
		}
		g.passes.Add(key, name, passLife)
	}
	if !g.within(user(name), g.userRate) {
		return "", refusef(connect.CodeResourceExhausted, "%s has made more than %d calls a second", name, g.userRate)
	}
	return name, nil
}

func (g *gate) within(who lru.Key, perSecond int) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	limiter, ok := g.limiters.Get(who)
	if !ok {
		limiter = rate.NewLimiter(rate.Limit(perSecond), perSecond)
		g.limiters.Add(who, limiter)
	}
	return limiter.(*rate.Limiter).Allow()
}

func (g *gate) review(ctx context.Context, token, verb, namespace string) (string, error) {
	identity := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}
	if err := g.client.Create(ctx, identity); err != nil {
		return "", connect.NewError(connect.CodeUnavailable, err)
	} else if !identity.Status.Authenticated {
		return "", refusef(connect.CodeUnauthenticated, "this cluster does not accept the token: it may have expired, or be another cluster's")
	}
	who := identity.Status.User
	access := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: who.Username, UID: who.UID, Groups: who.Groups, Extra: map[string]authorizationv1.ExtraValue{},
		ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: verb, Namespace: namespace, Group: v1alpha1.GroupVersion.Group, Resource: "leasedendpoints"},
	}}
	for key, value := range who.Extra {
		access.Spec.Extra[key] = authorizationv1.ExtraValue(value)
	}
	if err := g.client.Create(ctx, access); err != nil {
		return "", connect.NewError(connect.CodeUnavailable, err)
	} else if !access.Status.Allowed {
		return "", refusef(connect.CodePermissionDenied, "%s may not %s leasedendpoints in Namespace %s: bind it to the ClusterRole atoll-registrant there", who.Username, verb, namespace)
	}
	return who.Username, nil
}
