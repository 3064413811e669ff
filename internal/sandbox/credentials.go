package sandbox

import (
	"context"
	"path/filepath"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"atoll.dev/atoll/internal/ctl/manifests"
)

const secondsPerYear int64 = 365 * 24 * 60 * 60

// Token returns a token of a ServiceAccount that lasts a year.
func (c *Cluster) Token(ctx context.Context, namespace, account string) (string, error) {
	request := &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(secondsPerYear)},
	}
	err := c.Client.SubResource("token").Create(ctx,
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: account}}, request)
	return request.Status.Token, err
}

func (c *Cluster) kubeconfigOf(role manifests.Role) string {
	return filepath.Join(c.state, string(role)+".kubeconfig")
}

// issueKubeconfig writes the kubeconfig with which a role's processes run under its ServiceAccount.
func (c *Cluster) issueKubeconfig(ctx context.Context, role manifests.Role) error {
	token, err := c.Token(ctx, role.Namespace(), role.Account())
	if err != nil {
		return err
	}
	return c.writeKubeconfig(c.kubeconfigOf(role), &clientcmdapi.AuthInfo{Token: token})
}

func (c *Cluster) writeKubeconfig(path string, user *clientcmdapi.AuthInfo) error {
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{
			c.Name: {Server: c.Config.Host, CertificateAuthorityData: c.Config.CAData},
		},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{c.Name: user},
		Contexts:       map[string]*clientcmdapi.Context{c.Name: {Cluster: c.Name, AuthInfo: c.Name}},
		CurrentContext: c.Name,
	}, path)
}
