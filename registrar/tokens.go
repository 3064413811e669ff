package registrar

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/oauth2"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	rpc "atoll.dev/atoll/apis/registry/v1alpha1"
	"atoll.dev/atoll/internal/textfile"
)

const (
	// shownLife is that of the tokens which the registry is shown.
	shownLife = time.Hour
	// leastLife is the shortest that the API server grants.
	leastLife = 10 * time.Minute
	// retryIssuing is how long a token that is still good is used after a failure to get the next.
	retryIssuing = 10 * time.Second
)

func tokenSource(c Config) (oauth2.TokenSource, error) {
	file := tokenFile(c.TokenFile)
	if c.APIServer == nil {
		_, err := file.Token()
		return file, err
	}
	if _, err := file.account(); err != nil {
		return nil, err
	}
	if err := textfile.CheckSize(c.APIServer.CAFile, textfile.MaxPEM); err != nil {
		return nil, err
	}
	config := rest.AnonymousClientConfig(c.APIServer)
	config.Wrap(transport.TokenSourceWrapTransport(file))
	core, err := coreclient.NewForConfig(config)
	return &issuer{file: file, accounts: core}, err
}

type tokenFile string

// Token implements oauth2.TokenSource.
func (f tokenFile) Token() (*oauth2.Token, error) {
	token, err := textfile.Token(string(f))
	return &oauth2.Token{AccessToken: token}, err
}

// account is what a ServiceAccount's token says of itself.
type account struct {
	namespace, name string
	// life is zero for a token that does not run out.
	life time.Duration
}

func (f tokenFile) account() (account, error) {
	token, err := f.Token()
	if err != nil {
		return account{}, err
	}
	var claims jwt.RegisteredClaims
	_, _, err = jwt.NewParser().ParseUnverified(token.AccessToken, &claims)
	subject, isAccount := strings.CutPrefix(claims.Subject, "system:serviceaccount:")
	if err != nil || !isAccount {
		return account{}, fmt.Errorf("%s has no ServiceAccount's token, and no other can be renewed", f)
	}
	var a account
	a.namespace, a.name, _ = strings.Cut(subject, ":")
	if claims.ExpiresAt != nil && claims.IssuedAt != nil {
		a.life = claims.ExpiresAt.Sub(claims.IssuedAt.Time)
	}
	return a, nil
}

// replace renames a new file over the old, so that neither a crash nor another process finds half a token.
func (f tokenFile) replace(token string) error {
	next, err := os.CreateTemp(filepath.Dir(string(f)), ".token-")
	if err != nil {
		return err
	}
	defer os.Remove(next.Name())
	_, err = next.WriteString(token + "\n")
	if err := errors.Join(err, next.Sync(), next.Close()); err != nil {
		return err
	}
	return os.Rename(next.Name(), string(f))
}

// issuer gets tokens for the registry from the API server, and keeps the one in the file from running out.
type issuer struct {
	file     tokenFile
	accounts coreclient.ServiceAccountsGetter

	mu    sync.Mutex
	shown *oauth2.Token
	due   time.Time
}

// Token implements oauth2.TokenSource.
func (i *issuer) Token() (*oauth2.Token, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if time.Now().Before(i.due) && i.shown.Valid() {
		return i.shown, nil
	}
	err := i.renew()
	if err != nil && !i.shown.Valid() {
		return nil, fmt.Errorf("cannot renew the token in %s: %w", i.file, err)
	}
	if err != nil {
		i.due = time.Now().Add(retryIssuing)
	}
	return i.shown, nil
}

// renew replaces both tokens. The file's goes first, so that a failure to keep it shows long before it runs out.
func (i *issuer) renew() error {
	a, err := i.file.account()
	if err != nil {
		return err
	}
	life := shownLife
	if a.life > 0 {
		own, err := i.request(a, max(a.life, leastLife))
		if err != nil {
			return err
		}
		if err := i.file.replace(own.AccessToken); err != nil {
			return err
		}
		life = min(life, a.life)
	}
	shown, err := i.request(a, max(life, leastLife), rpc.Audience)
	if err != nil {
		return err
	}
	i.shown, i.due = shown, time.Now().Add(time.Until(shown.Expiry)/2)
	return nil
}

func (i *issuer) request(a account, life time.Duration, audiences ...string) (*oauth2.Token, error) {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	request := &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{Audiences: audiences, ExpirationSeconds: new(int64(life.Seconds()))},
	}
	granted, err := i.accounts.ServiceAccounts(a.namespace).CreateToken(ctx, a.name, request, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	// The API server may grant less than was asked for, and its clock may differ from ours.
	life = granted.Status.ExpirationTimestamp.Sub(granted.CreationTimestamp.Time)
	return &oauth2.Token{AccessToken: granted.Status.Token, Expiry: time.Now().Add(life)}, nil
}
