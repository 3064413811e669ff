package network

import (
	"crypto/sha256"
	"encoding/base64"
)

// Digest returns eight characters that stand for a text. With those, an agent's Lease has room for thousands.
func Digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return base64.RawURLEncoding.EncodeToString(sum[:6])
}
