package integration

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/sandbox"
)

// policyLoad outlasts the 30 s in which an API server learns the kind of a policy's parameters.
const policyLoad = "1m"

// beDenied matches a refusal whose message has all the words.
func beDenied(words ...string) types.GomegaMatcher {
	return And(MatchError(apierrors.IsForbidden, "IsForbidden"), MatchError(say(words...)))
}

// accountToken returns a token of an account in Atoll's own Namespace.
func accountToken(c *sandbox.Cluster, account string) string {
	GinkgoHelper()
	token, err := c.Token(ctx, c.Role.Namespace(), account)
	Expect(err).NotTo(HaveOccurred())
	return token
}

// agentToken returns the token that a kubelet would give to the agent's Pod on a Node.
func agentToken(c *sandbox.Cluster, node string) string {
	GinkgoHelper()
	serial++
	pod := &corev1.Pod{Spec: corev1.PodSpec{
		NodeName:                      node,
		ServiceAccountName:            names.Agent,
		TerminationGracePeriodSeconds: new(int64(0)),
		Containers:                    []corev1.Container{{Name: "atoll", Image: "none"}},
	}}
	own[corev1.Pod](c, fmt.Sprint("agent", serial)).create(pod)
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name},
	}}
	account := own[corev1.ServiceAccount](c, names.Agent).get()
	Expect(c.Client.SubResource("token").Create(ctx, account, request)).To(Succeed())
	return request.Status.Token
}

func configWith(c *sandbox.Cluster, token string) *rest.Config {
	config := rest.AnonymousClientConfig(c.Config)
	config.BearerToken = token
	return config
}

func clientWith(c *sandbox.Cluster, token string) client.Client {
	GinkgoHelper()
	direct, err := client.New(configWith(c, token), client.Options{Scheme: kube.Scheme})
	Expect(err).NotTo(HaveOccurred())
	return direct
}
