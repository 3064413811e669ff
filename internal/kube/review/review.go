// Package review asks an API server who a caller is, and what it may do.
//
// k8s.io/apiserver does that too, but brings CEL, gRPC and OpenTelemetry with it, into the memory of every role.
package review

import (
	"context"
	"net/http"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authenticationclient "k8s.io/client-go/kubernetes/typed/authentication/v1"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"
)

// User is who a token belongs to.
type User = authenticationv1.UserInfo

// Client asks one API server. An error means that it has given no answer, and never that it refuses the caller.
type Client struct {
	tokens authenticationclient.TokenReviewInterface
	rights authorizationclient.SubjectAccessReviewInterface
}

// NewClient makes just the two clients that it needs: a whole clientset would add 12 MB to the binary.
func NewClient(config *rest.Config) (Client, error) {
	authentication, err := authenticationclient.NewForConfig(config)
	if err != nil {
		return Client{}, err
	}
	authorization, err := authorizationclient.NewForConfig(config)
	if err != nil {
		return Client{}, err
	}
	return Client{tokens: authentication.TokenReviews(), rights: authorization.SubjectAccessReviews()}, nil
}

// BearerToken returns the token in a request's headers, or "".
func BearerToken(header http.Header) string {
	scheme, token, _ := strings.Cut(header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// Token returns nil for a token that is refused. With no audience, it must be for the API server itself.
func (c Client) Token(ctx context.Context, token string, audiences ...string) (*User, error) {
	asked := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: audiences}}
	answer, err := c.tokens.Create(ctx, asked, metav1.CreateOptions{})
	if err != nil || !answer.Status.Authenticated {
		return nil, err
	}
	// An authenticator that knows nothing of audiences accepts the token, and names none.
	isWanted := func(audience string) bool { return slices.Contains(audiences, audience) }
	if len(audiences) > 0 && !slices.ContainsFunc(answer.Status.Audiences, isWanted) {
		return nil, nil
	}
	return &answer.Status.User, nil
}

// MayUse reports whether a user may do something to a resource.
func (c Client) MayUse(ctx context.Context, user *User, resource authorizationv1.ResourceAttributes) (bool, error) {
	return c.may(ctx, user, authorizationv1.SubjectAccessReviewSpec{ResourceAttributes: &resource})
}

// MayCall reports whether a user may make a request for a URL that is no resource.
func (c Client) MayCall(ctx context.Context, user *User, request *http.Request) (bool, error) {
	url := authorizationv1.NonResourceAttributes{Verb: strings.ToLower(request.Method), Path: request.URL.Path}
	return c.may(ctx, user, authorizationv1.SubjectAccessReviewSpec{NonResourceAttributes: &url})
}

func (c Client) may(ctx context.Context, user *User, spec authorizationv1.SubjectAccessReviewSpec) (bool, error) {
	spec.User, spec.UID, spec.Groups = user.Username, user.UID, user.Groups
	spec.Extra = map[string]authorizationv1.ExtraValue{}
	for key, values := range user.Extra {
		spec.Extra[key] = authorizationv1.ExtraValue(values)
	}
	answer, err := c.rights.Create(ctx, &authorizationv1.SubjectAccessReview{Spec: spec}, metav1.CreateOptions{})
	return err == nil && answer.Status.Allowed, err
}
