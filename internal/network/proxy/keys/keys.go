// Package keys reads and makes the keys by which the proxies of two members know each other.
//
// A member's proxies share one key in a Secret, and two during a rotation. The public halves go out
// in its ClusterInfo, and peers pin them. It imports no client.
package keys

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/base64"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/keyutil"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/textfile"
)

// The entries of the Secret. Each is a private key in PEM.
const (
	Current = "key.pem"
	// Next is there during a rotation. Proxies use it with each peer that has learnt of it.
	Next = "next-key.pem"
)

// maxPublic is the most characters of a public key that a ClusterInfo takes.
const maxPublic = 1024

// Key is one key pair.
type Key struct {
	Private crypto.Signer
	// Public is as a ClusterInfo has it.
	Public string
}

// Generate returns a new entry for the Secret.
func Generate() ([]byte, error) { return keyutil.MakeEllipticPrivateKeyPEM() }

// Read returns the usable keys of a Secret, oldest first, and says what is wrong with the rest.
func Read(secret *corev1.Secret) ([]Key, *problem.Problem) {
	var (
		all     []Key
		invalid []*problem.Problem
	)
	for _, entry := range []string{Current, Next} {
		text, present := secret.Data[entry]
		if !present && entry == Next {
			continue
		}
		key, err := Parse(text)
		if err != nil {
			invalid = append(invalid, problem.New(v1alpha1.ReasonInvalidKey,
				"%s in the Secret %s is not a private key (%v): correct it, or delete the Secret to get a new key",
				entry, secret.Name, err))
			continue
		}
		all = append(all, key)
	}
	return all, problem.Join(invalid...)
}

// Parse reads one entry of the Secret.
func Parse(entry []byte) (Key, error) {
	text, err := textfile.Read(bytes.NewReader(entry), textfile.MaxToken)
	if err != nil {
		return Key{}, err
	}
	parsed, err := keyutil.ParsePrivateKeyPEM([]byte(text))
	if err != nil {
		return Key{}, err
	}
	private, ok := parsed.(crypto.Signer)
	if !ok {
		return Key{}, fmt.Errorf("a %T cannot sign", parsed)
	}
	der, err := x509.MarshalPKIXPublicKey(private.Public())
	if err != nil {
		return Key{}, err
	}
	public := Encode(der)
	if len(public) > maxPublic {
		return Key{}, fmt.Errorf("its public half has more than %d characters", maxPublic)
	}
	return Key{Private: private, Public: public}, nil
}

// Encode returns a public key in PKIX form as a ClusterInfo has it.
func Encode(der []byte) string { return base64.StdEncoding.EncodeToString(der) }

// Public returns the public half of each key.
func Public(all []Key) (public []string) {
	for _, key := range all {
		public = append(public, key.Public)
	}
	return public
}
