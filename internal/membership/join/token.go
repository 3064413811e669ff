package join

import (
	"context"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/internal/names"
)

func (c Credentials) account() *corev1.ServiceAccount {
	return &corev1.ServiceAccount{
		ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: names.MemberAccount(c.ClusterID)},
	}
}

// NewToken asks the leader for another token of the member's. It does not end with the join files.
func (c Credentials) NewToken(ctx context.Context, leader client.Client) (authenticationv1.TokenRequestStatus, error) {
	request := &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(TokenLife.Seconds()))},
	}
	err := leader.SubResource("token").Create(ctx, c.account(), request)
	return request.Status, err
}

// IsInvitation reports whether EndInvitation can end the token.
func (c Credentials) IsInvitation() bool {
	return c.claims().Kubernetes.Secret.Name == names.MemberInvitation(c.ClusterID)
}

// EndInvitation deletes the Secret to which the token is bound. A later one of that name is for newer join files.
func (c Credentials) EndInvitation(ctx context.Context, leader client.Client) error {
	bound := c.claims().Kubernetes.Secret
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: bound.Name}}
	err := leader.Delete(ctx, secret, client.Preconditions{UID: &bound.UID})
	if apierrors.IsConflict(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}

// EndTokens deletes the member's account, and so every token of it.
func (c Credentials) EndTokens(ctx context.Context, leader client.Client) error {
	return client.IgnoreNotFound(leader.Delete(ctx, c.account()))
}
