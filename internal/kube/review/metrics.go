package review

import (
	"context"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

// scrapeTimeout bounds the two reviews of one scrape.
const scrapeTimeout = 10 * time.Second

// MetricsFilter is a FilterProvider for a manager's metrics. It serves those whom RBAC lets get the URL.
func MetricsFilter(config *rest.Config, _ *http.Client) (metrics.Filter, error) {
	reviews, err := NewClient(config)
	return func(log logr.Logger, next http.Handler) (http.Handler, error) {
		return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			status, err := reviews.judge(request)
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
func (c Client) judge(request *http.Request) (status int, _ error) {
	ctx, cancel := context.WithTimeout(request.Context(), scrapeTimeout)
	defer cancel()
	token := BearerToken(request.Header)
	if token == "" {
		return http.StatusUnauthorized, nil
	}
	user, err := c.Token(ctx, token)
	if user == nil {
		return http.StatusUnauthorized, err
	}
	if allowed, err := c.MayCall(ctx, user, request); !allowed {
		return http.StatusForbidden, err
	}
	return http.StatusOK, nil
}
