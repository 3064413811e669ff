package registry

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"sync"
	"testing"

	"connectrpc.com/connect"
	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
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
		`{"authenticated": true, "audiences": ["atoll-registry"],
		"user": {"username": "vm", "uid": "1", "groups": ["hosts"], "extra": {"a": ["b"]}}}`}
	expired = answer{http.StatusCreated, `{"error": "token has expired"}`}
	unknown = answer{http.StatusCreated, `{}`}
	allowed = answer{http.StatusCreated, `{"allowed": true}`}
	denied  = answer{http.StatusCreated, `{"allowed": false}`}
	dropped = answer{}
)

// apiServer gives the answers that a real one cannot be made to give at will.
type apiServer struct {
	token, access answer
	starting      bool
	outages       int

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

func (s *apiServer) NoteOutage()             { s.outages++ }
func (s *apiServer) APIServerStarting() bool { return s.starting }

// start returns the review of one token for a verb, and the accessControl behind it.
func (s *apiServer) start(t *testing.T) (review func(verb string) (string, error), _ *accessControl) {
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	config := &rest.Config{Host: server.URL, QPS: -1}
	config.ContentType = "application/json"
	access, err := newAccessControl(config, 1000, s)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return func(verb string) (string, error) {
		return access.review(context.Background(), "192.0.2.1", "token", verb, "shop")
	}, access
}

func TestAnOutageIsNoRefusal(t *testing.T) {
	failed := answer{http.StatusInternalServerError, `"Failure"`}
	unauthorized := answer{http.StatusUnauthorized, `"Failure"`}
	forbidden := answer{http.StatusForbidden, `"Failure"`}
	for sentence, c := range map[string]struct {
		token, access answer
		want          connect.Code
		// requests are those of two calls. Only the review of a token is remembered.
		requests int
	}{
		"the token has expired":              {expired, allowed, connect.CodeUnauthenticated, 2},
		"the token is unknown":               {unknown, allowed, connect.CodeUnauthenticated, 2},
		"the user has no right":              {accepted, denied, connect.CodePermissionDenied, 3},
		"the token's review is cut off":      {dropped, allowed, connect.CodeUnavailable, 2},
		"the token's review fails":           {failed, allowed, connect.CodeUnavailable, 2},
		"the registry's own token is bad":    {unauthorized, allowed, connect.CodeUnavailable, 2},
		"the access review is cut off":       {accepted, dropped, connect.CodeUnavailable, 3},
		"the access review fails":            {accepted, failed, connect.CodeUnavailable, 3},
		"the registry may not review access": {accepted, forbidden, connect.CodeUnavailable, 3},
	} {
		t.Run(sentence, func(t *testing.T) {
			g := NewWithT(t)
			server := &apiServer{token: c.token, access: c.access}
			review, _ := server.start(t)
			for range 2 {
				g.Expect(review("list")).Error().To(WithTransform(connect.CodeOf, Equal(c.want)))
			}
			requests, _ := server.seen()
			g.Expect(requests).To(Equal(c.requests))
			notedAnOutage := server.outages > 0
			g.Expect(notedAnOutage).To(Equal(c.want == connect.CodeUnavailable))
		})
	}
}

func TestAnAllowedCallIsRememberedForItsVerb(t *testing.T) {
	g := NewWithT(t)
	server := &apiServer{token: accepted, access: allowed}
	review, _ := server.start(t)
	for range 2 * refusalRate {
		g.Expect(review("list")).To(Equal("vm"))
	}
	g.Expect(review("watch")).To(Equal("vm"))

	requests, asked := server.seen()
	g.Expect(requests).To(Equal(3))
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

func TestAnAPIServerThatIsStartingRefusesNobodyForGood(t *testing.T) {
	for _, server := range []*apiServer{{token: unknown}, {token: accepted, access: denied}} {
		server.starting = true
		review, _ := server.start(t)
		NewWithT(t).Expect(review("list")).Error().To(WithTransform(connect.CodeOf, Equal(connect.CodeUnavailable)))
	}
}

func TestCallersBehindOneAddressHaveTheirOwnLimits(t *testing.T) {
	g := NewWithT(t)
	server := &apiServer{token: accepted, access: allowed}
	_, access := server.start(t)
	review := func(token string) (string, error) {
		return access.review(context.Background(), "192.0.2.1", token, "list", "shop")
	}
	refusals := access.limiters.of(refusalsFrom("192.0.2.1"), 1)
	refusals.SetLimit(0) // It never refills, so the test needs no clock.
	for n := range 2 * refusalRate {
		g.Expect(review(fmt.Sprint("good-", n))).To(Equal("vm"))
	}

	refusals.Reserve()
	before, _ := server.seen()
	g.Expect(review("new")).Error().To(WithTransform(connect.CodeOf, Equal(connect.CodeResourceExhausted)))
	after, _ := server.seen()
	g.Expect(after).To(Equal(before))

	known := reviewedToken{user: &authenticationv1.UserInfo{}} // Its review is long past.
	access.reviewed.Add(tokenHash(sha256.Sum256([]byte("known"))), known)
	g.Expect(review("known")).To(Equal("vm"))
}
