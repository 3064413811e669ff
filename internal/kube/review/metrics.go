package review

import (
	"context"
	"crypto/sha256"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/rest"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

const (
	// scrapeTimeout bounds the two reviews of one scrape.
	scrapeTimeout = 10 * time.Second
	// admittedFor is how long a revoked token or right may still work. Thousands of agents may be scraped.
	admittedFor  = time.Minute
	mostAdmitted = 100
)

// scrape is what a verdict is about.
type scrape struct {
	token        [sha256.Size]byte
	method, path string
}

type scrapeGuard struct {
	Client
	admitted *cache.LRUExpireCache
}

// MetricsFilter is a FilterProvider for a manager's metrics. It serves those whom RBAC lets get the URL.
func MetricsFilter(config *rest.Config, _ *http.Client) (metrics.Filter, error) {
	reviews, err := NewClient(config)
	guard := scrapeGuard{Client: reviews, admitted: cache.NewLRUExpireCache(mostAdmitted)}
	return func(log logr.Logger, next http.Handler) (http.Handler, error) {
		return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			status, err := guard.judge(request)
			if err != nil {
				log.Error(err, "Cannot review a scrape")
				status = http.StatusInternalServerError
			}
			if status != http.StatusOK {
				http.Error(w, http.StatusText(status), status)
				return
			}
			next.ServeHTTP(w, request)
		}), nil
	}, err
}

// judge returns the HTTP status that a request deserves.
func (g scrapeGuard) judge(request *http.Request) (status int, _ error) {
	token := BearerToken(request.Header)
	if token == "" {
		return http.StatusUnauthorized, nil
	}
	key := scrape{token: sha256.Sum256([]byte(token)), method: request.Method, path: request.URL.Path}
	if _, known := g.admitted.Get(key); known {
		return http.StatusOK, nil
	}

	ctx, cancel := context.WithTimeout(request.Context(), scrapeTimeout)
	defer cancel()
	user, err := g.Token(ctx, token)
	if user == nil {
		return http.StatusUnauthorized, err
	}
	if allowed, err := g.MayCall(ctx, user, request); !allowed {
		return http.StatusForbidden, err
	}
	g.admitted.Add(key, struct{}{}, admittedFor)
	return http.StatusOK, nil
}
