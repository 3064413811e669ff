package admin

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/membership/join"
)

// keepTradedToken lets a join be repeated with a file whose token has ended. If this cluster has
// traded that token already, it puts what it got into secret, and reports true.
func (a Admin) keepTradedToken(ctx context.Context, ofFile join.Credentials, secret *corev1.Secret) (bool, error) {
	stored, err := kube.Get[corev1.Secret](ctx, a.Client, a.key(secret.Name))
	if stored == nil || stored.Annotations[v1alpha1.AnnotationJoinFile] != ofFile.Fingerprint() {
		return false, err
	}
	setTradedToken(secret, ofFile, stored.Data[v1alpha1.SecretKeyToken])
	return true, nil
}

// tradeToken puts a token of the member's own into secret, in place of the file's.
func (l *leaderConnection) tradeToken(ctx context.Context, secret *corev1.Secret) error {
	ctx, cancel := context.WithTimeout(ctx, leaderTimeout)
	defer cancel()
	return retry.OnError(accessBackoff, apierrors.IsForbidden, func() error {
		own, err := l.credentials.NewToken(ctx, l.Direct)
		if err != nil {
			return fmt.Errorf("cannot trade the file's token for this member's own: %w", err)
		}
		setTradedToken(secret, l.credentials, []byte(own.Token))
		return nil
	})
}

func setTradedToken(secret *corev1.Secret, ofFile join.Credentials, token []byte) {
	secret.Data[v1alpha1.SecretKeyToken] = token
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, v1alpha1.AnnotationJoinFile, ofFile.Fingerprint())
}

// endFileToken ends the token of a join file, or says why that stays valid.
func (a Admin) endFileToken(ctx context.Context, leader *leaderConnection, ofFile join.Credentials) error {
	if !ofFile.IsInvitation() {
		a.sayf("The file's token stays valid, since this version of atollctl did not make it. Delete the file.")
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, leaderTimeout)
	defer cancel()
	switch err := ofFile.EndInvitation(ctx, leader.Direct); {
	case apierrors.IsForbidden(err):
		a.sayf("The file's token stays valid, since the leader does not let a member end it. " +
			"Upgrade the leader, and run this again.")
	case err != nil:
		return fmt.Errorf("cannot end the file's token (%w): run this again", err)
	}
	return nil
}
