package join

import (
	"cmp"
	"crypto/x509"
	"slices"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/cert"
	"k8s.io/utils/ptr"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/problem"
)

const (
	// TokenLife is what a member asks for, and the most that the leader's admission policy lets it.
	TokenLife = 7 * 24 * time.Hour
	// leastNotice is how long before its end a token is renewed, however short its life.
	leastNotice = 15 * time.Minute
	// caNotice is how long before the end of the leader's CA a member warns.
	caNotice = 30 * 24 * time.Hour
)

// tokenClaims are those of a ServiceAccount's token.
type tokenClaims struct {
	jwt.RegisteredClaims
	Kubernetes struct {
		// Secret is the one to which the token is bound, if any.
		Secret struct {
			Name string    `json:"name"`
			UID  types.UID `json:"uid"`
		} `json:"secret"`
	} `json:"kubernetes.io"`
}

// claims are what the token says of itself. The leader verifies it, not we; one that is no JWT says nothing.
func (c Credentials) claims() (claims tokenClaims) {
	if _, _, err := jwt.NewParser().ParseUnverified(c.Token, &claims); err != nil {
		return tokenClaims{}
	}
	return claims
}

// Expiry is zero for a token that does not run out.
func (c Credentials) Expiry() time.Time {
	return ptr.Deref(c.claims().ExpiresAt, jwt.NumericDate{}).Time
}

// RenewalDue returns when half of the life that was granted is over, or false for a token that does not run out.
func (c Credentials) RenewalDue() (time.Time, bool) {
	claims := c.claims()
	if claims.ExpiresAt == nil {
		return time.Time{}, false
	}
	life := claims.ExpiresAt.Sub(cmp.Or(claims.IssuedAt, claims.ExpiresAt).Time) // It is zero if it is not known.
	return claims.ExpiresAt.Add(-max(leastNotice, life/2)), true
}

// Foreign is the Problem of a token that was made for another member, or nil.
func (c Credentials) Foreign() *problem.Problem {
	if subject := c.claims().Subject; subject != "" && subject != c.user() {
		return problem.New(v1alpha1.ReasonAccessDenied,
			"the token is that of %.200s, not of the member %s: %s", subject, c.ClusterID, c.rejoin())
	}
	return nil
}

// Expired is the Problem of a token that ran out.
func (c Credentials) Expired(at time.Time) *problem.Problem {
	return problem.New(v1alpha1.ReasonAccessDenied,
		"the token expired at %s: %s", at.UTC().Format(time.RFC3339), c.rejoin())
}

// Expiring is the Problem of a token that is due, and was not renewed.
func (c Credentials) Expiring(failure error) *problem.Problem {
	return problem.New(v1alpha1.ReasonTokenExpiring,
		"the token runs out at %s, and cannot be renewed (%v): mend that, or %s",
		c.Expiry().UTC().Format(time.RFC3339), failure, c.rejoin())
}

// CAExpiry is when the last certificate of the CA bundle ends. It is zero without one.
func (c Credentials) CAExpiry() time.Time {
	bundle, err := cert.ParseCertsPEM([]byte(c.CA))
	if err != nil {
		return time.Time{}
	}
	return slices.MaxFunc(bundle, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }).NotAfter
}

// ExpiringCA is the Problem of a CA bundle that is near its end, or nil.
func (c Credentials) ExpiringCA(now time.Time) *problem.Problem {
	end := c.CAExpiry()
	if end.IsZero() || end.Sub(now) > caNotice {
		return nil
	}
	return problem.New(v1alpha1.ReasonCAExpiring,
		"the leader's CA runs out at %s: add its successor to %s in the Secret",
		end.UTC().Format(time.RFC3339), v1alpha1.SecretKeyCA)
}
