package registry

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path"
	"sync"
	"testing"

	"connectrpc.com/connect"
	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/client-go/rest"
)

// answer is an API server's response to a review. With no code it drops the connection.
type answer struct {
	code   int
	status string
}

var (
	accepted = answer{http.StatusCreated,
		`{"authenticated": true, "user": {"username": "vm", "uid": "1", "groups": ["hosts"], "extra": {"a": ["b"]}}}`}
	expired = answer{http.StatusCreated, `{"error": "token has expired"}`}
	unknown = answer{http.StatusCreated, `{}`}
	allowed = answer{http.StatusCreated, `{"allowed": true}`}
	denied  = answer{http.StatusCreated, `{"allowed": false}`}
	dropped = answer{}
)

// apiServer gives the answers that a real one cannot be made to give at will.
type apiServer struct {
	token, access answer

	mu       sync.Mutex
	requests int
	asked    authorizationv1.SubjectAccessReview
}

func (s *apiServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests++
	a := s.token
	if path.Base(r.URL.Path) == "subjectaccessreviews" {
		a = s.access
		_ = json.NewDecoder(r.Body).Decode(&s.asked)
	}
	if a == dropped {
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(a.code)
	_, _ = w.Write([]byte(`{"status": ` + a.status + `}`))
}

func (s *apiServer) seen() (requests int, asked authorizationv1.SubjectAccessReviewSpec) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests, s.asked.Spec
}

// start returns the review of one token for a verb, and the accessControl behind it.
func (s *apiServer) start(t *testing.T) (review func(verb string) (string, error), _ *accessControl) {
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	access, err := newAccessControl(&rest.Config{Host: server.URL, QPS: -1}, 1)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return func(verb string) (string, error) {
		from := connect.Peer{Addr: "192.0.2.1:1234"}
		return access.review(context.Background(), from, "token", permission{verb: verb, namespace: "shop"})
	}, access
}

func TestAnOutageIsNoRefusalAndNeitherIsRemembered(t *testing.T) {
	failed := answer{http.StatusInternalServerError, `"Failure"`}
	unauthorized := answer{http.StatusUnauthorized, `"Failure"`}
	forbidden := answer{http.StatusForbidden, `"Failure"`}
	for sentence, c := range map[string]struct {
		token, access answer
		want          connect.Code
		requests      int
	}{
		"the token has expired":              {expired, allowed, connect.CodeUnauthenticated, 1},
		"the token is unknown":               {unknown, allowed, connect.CodeUnauthenticated, 1},
		"the user has no right":              {accepted, denied, connect.CodePermissionDenied, 2},
		"the token's review is cut off":      {dropped, allowed, connect.CodeUnavailable, 1},
		"the token's review fails":           {failed, allowed, connect.CodeUnavailable, 1},
		"the registry's own token is bad":    {unauthorized, allowed, connect.CodeUnavailable, 1},
		"the access review is cut off":       {accepted, dropped, connect.CodeUnavailable, 2},
		"the access review fails":            {accepted, failed, connect.CodeUnavailable, 2},
		"the registry may not review access": {accepted, forbidden, connect.CodeUnavailable, 2},
	} {
		t.Run(sentence, func(t *testing.T) {
			g := NewWithT(t)
			server := &apiServer{token: c.token, access: c.access}
			review, _ := server.start(t)
			for range 2 {
				g.Expect(review("list")).Error().To(WithTransform(connect.CodeOf, Equal(c.want)))
			}
			requests, _ := server.seen()
			g.Expect(requests).To(Equal(2*c.requests), "each call is reviewed, with no retry")
		})
	}
}

func TestAnAllowedCallIsRememberedForItsVerb(t *testing.T) {
	g := NewWithT(t)
	server := &apiServer{token: accepted, access: allowed}
	review, _ := server.start(t)
	for range 2 * reviewRate {
		g.Expect(review("list")).To(Equal("vm"))
	}
	g.Expect(review("watch")).To(Equal("vm"))

	requests, asked := server.seen()
	g.Expect(requests).To(Equal(4))
	g.Expect(asked).To(Equal(authorizationv1.SubjectAccessReviewSpec{
		User:   "vm",
		UID:    "1",
		Groups: []string{"hosts"},
		Extra:  map[string]authorizationv1.ExtraValue{"a": {"b"}},
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb:      "watch",
			Namespace: "shop",
			Group:     "multicluster.atoll.dev",
			Resource:  "leasedendpoints",
		},
	}))
}

func TestAnAddressOverItsRateGetsNoReview(t *testing.T) {
	g := NewWithT(t)
	server := &apiServer{token: accepted, access: allowed}
	review, access := server.start(t)
	access.withinRate(addressKey("192.0.2.1"), 0) // A limit that never refills, so the test needs no clock.

	g.Expect(review("list")).Error().To(WithTransform(connect.CodeOf, Equal(connect.CodeResourceExhausted)))
	requests, _ := server.seen()
	g.Expect(requests).To(BeZero())
}
