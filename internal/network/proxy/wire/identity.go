package wire

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"errors"
	"slices"

	"atoll.dev/atoll/internal/network/proxy/keys"
)

// protocol is the name of this protocol in ALPN.
const protocol = "atoll/1"

// ErrUnknownKey is why a handshake fails if the other side's key is not pinned for the member that it claims to be.
var ErrUnknownKey = errors.New("its key is not the one that the member has published")

// Identity is who a replica is. It does not change: a new key makes a new Identity.
type Identity struct {
	ClusterID, Replica string
	// PublicKeys are oldest first. There is at least one.
	PublicKeys []string
	// certificates are by public key. They only carry the key and the cluster ID: nobody checks who signed them.
	certificates map[string]*tls.Certificate
}

// NewIdentity returns that of a replica with some keys, oldest first.
func NewIdentity(clusterID, replica string, own []keys.Key) (*Identity, error) {
	if len(own) == 0 {
		return nil, errors.New("there is no key")
	}
	id := &Identity{clusterID, replica, keys.Public(own), map[string]*tls.Certificate{}}
	template := &x509.Certificate{Subject: pkix.Name{CommonName: clusterID}}
	for _, key := range own {
		der, err := x509.CreateCertificate(rand.Reader, template, template, key.Private.Public(), key.Private)
		if err != nil {
			return nil, err
		}
		id.certificates[key.Public] = &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key.Private}
	}
	return id, nil
}

// Newest returns the last of some keys, or "".
func Newest(publicKeys []string) string {
	if len(publicKeys) == 0 {
		return ""
	}
	return publicKeys[len(publicKeys)-1]
}

// Pins returns the public keys that a member has published, oldest first. It is empty for a stranger.
type Pins func(clusterID string) []string

// serverName is how a client asks for one key. So during a rotation each is shown the newest that it knows.
func serverName(publicKey string) string {
	sum := sha256.Sum256([]byte(publicKey))
	return hex.EncodeToString(sum[:8]) + ".proxy.atoll.invalid"
}

// keyFor returns the key that a client has asked for, or else the oldest.
func (id *Identity) keyFor(name string) string {
	asked := slices.IndexFunc(id.PublicKeys, func(key string) bool { return serverName(key) == name })
	return id.PublicKeys[max(asked, 0)]
}

func (id *Identity) serverConfig(pins Pins) *tls.Config {
	config := pinningConfig(pins)
	config.ClientAuth = tls.RequireAnyClientCert
	config.GetCertificate = func(client *tls.ClientHelloInfo) (*tls.Certificate, error) {
		return id.certificates[id.keyFor(client.ServerName)], nil
	}
	return config
}

func (id *Identity) clientConfig(ownKey string, to Remote) *tls.Config {
	config := pinningConfig(func(clusterID string) []string {
		if clusterID != to.ClusterID {
			return nil
		}
		return to.PublicKeys
	})
	config.ServerName = serverName(Newest(to.PublicKeys))
	config.Certificates = []tls.Certificate{*id.certificates[ownKey]}
	return config
}

func pinningConfig(pins Pins) *tls.Config {
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		NextProtos:             []string{protocol},
		SessionTicketsDisabled: true,
		// Links are long-lived, so small first records would only cost time.
		DynamicRecordSizingDisabled: true,
		// There is no CA. VerifyConnection takes its place.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if clusterID, key := claimIn(state); !slices.Contains(pins(clusterID), key) {
				return ErrUnknownKey
			}
			return nil
		},
	}
}

// claimIn returns who the other side says it is, and the key that TLS has it prove.
func claimIn(state tls.ConnectionState) (clusterID, publicKey string) {
	certificate := state.PeerCertificates[0] // Both sides require one.
	return certificate.Subject.CommonName, keys.Encode(certificate.RawSubjectPublicKeyInfo)
}
