package registrar

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/golang-jwt/jwt/v5"
	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	rpc "atoll.dev/atoll/apis/registry/v1alpha1"
)

var signingKey = []byte("of the test")

// apiServer grants tokens by the test's clock, which a real one cannot follow. It takes the file's token for login.
type apiServer struct {
	coreclient.ServiceAccountInterface
	file tokenFile
	down bool
}

func (s *apiServer) ServiceAccounts(string) coreclient.ServiceAccountInterface { return s }

func (s *apiServer) CreateToken(
	_ context.Context, _ string, request *authenticationv1.TokenRequest, _ metav1.CreateOptions,
) (*authenticationv1.TokenRequest, error) {
	if s.down {
		return nil, errors.New("the API server is down")
	}
	login, err := s.file.Token()
	if err != nil {
		return nil, err
	}
	if err := check(login.AccessToken); err != nil {
		return nil, err
	}
	life := time.Duration(*request.Spec.ExpirationSeconds) * time.Second
	request.CreationTimestamp = metav1.Now()
	request.Status.ExpirationTimestamp = metav1.NewTime(time.Now().Add(life))
	request.Status.Token, err = sign(life, request.Spec.Audiences...)
	return request, err
}

func sign(life time.Duration, audiences ...string) (string, error) {
	return jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.RegisteredClaims{
		Subject:   "system:serviceaccount:prod:db",
		Audience:  audiences,
		IssuedAt:  jwt.NewNumericDate(time.Now()),
		ExpiresAt: jwt.NewNumericDate(time.Now().Add(life)),
	}).SignedString(signingKey)
}

func check(token string, options ...jwt.ParserOption) error {
	_, err := jwt.Parse(token, func(*jwt.Token) (any, error) { return signingKey, nil }, options...)
	return err
}

// newHost returns the issuer of a host that was given a token for an hour.
func newHost(t *testing.T) (*issuer, *apiServer) {
	t.Helper()
	g := NewWithT(t)
	token, err := sign(time.Hour)
	g.Expect(err).NotTo(HaveOccurred())
	path := filepath.Join(t.TempDir(), "token")
	g.Expect(os.WriteFile(path, []byte(token), 0o600)).To(Succeed())
	server := &apiServer{file: tokenFile(path)}
	return &issuer{file: server.file, accounts: server}, server
}

// expectGoodTokens asks for a token each minute for a while, and expects that the registry would take each.
func expectGoodTokens(t *testing.T, host *issuer, while time.Duration) {
	t.Helper()
	g := NewWithT(t)
	for range while / time.Minute {
		token, err := host.Token()
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(check(token.AccessToken, jwt.WithAudience(rpc.Audience))).To(Succeed())
		time.Sleep(time.Minute)
	}
}

func TestAHostOutlivesItsToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host, server := newHost(t)
		expectGoodTokens(t, host, 24*time.Hour)

		restarted := &issuer{file: host.file, accounts: server}
		expectGoodTokens(t, restarted, time.Hour)
	})
}

func TestAHostRidesOutAnOutageOfTheAPIServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host, server := newHost(t)
		expectGoodTokens(t, host, 29*time.Minute)
		server.down = true
		expectGoodTokens(t, host, 25*time.Minute)
		server.down = false
		expectGoodTokens(t, host, 2*time.Hour)

		server.down = true
		time.Sleep(time.Hour)
		_, err := host.Token()
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring("cannot renew the token in " + string(host.file))))
	})
}
