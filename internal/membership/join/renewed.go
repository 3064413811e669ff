package join

import (
	"crypto/sha256"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
)

// A tool that keeps the join Secret equal to Git puts the first token back, long after that has run out.
// So a renewed token is also kept in a Secret of the controller's own, with the fingerprint of that first one.

// Fingerprint tells a token from others, and does not give it away.
func (c Credentials) Fingerprint() string { return fmt.Sprintf("%x", sha256.Sum256([]byte(c.Token))) }

// withRenewed returns c with the token that has replaced its own, if renewed has one.
func (c Credentials) withRenewed(renewed *corev1.Secret) Credentials {
	token := string(renewed.Data[v1alpha1.SecretKeyToken])
	if token != "" && renewed.Annotations[v1alpha1.AnnotationJoinFile] == c.Fingerprint() {
		c.Token = token
	}
	return c
}

// KeepRenewed puts the token that replaces that of c into renewed.
func (c Credentials) KeepRenewed(renewed *corev1.Secret, token string) {
	if isFirst := string(renewed.Data[v1alpha1.SecretKeyToken]) != c.Token; isFirst {
		metav1.SetMetaDataAnnotation(&renewed.ObjectMeta, v1alpha1.AnnotationJoinFile, c.Fingerprint())
	}
	renewed.Data = map[string][]byte{v1alpha1.SecretKeyToken: []byte(token)}
}
