package harness

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"

	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/registrar"
)

// Registrant makes an account that may use a member's registry in the sample Namespace.
func (s *Set) Registrant(ctx context.Context, c *sandbox.Cluster, account string) (config registrar.Config, err error) {
	err = In[corev1.ServiceAccount](c, sandbox.SampleNamespace, account).Create(ctx, &corev1.ServiceAccount{})
	if err != nil {
		return config, err
	}
	subject := rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: sandbox.SampleNamespace, Name: account}
	err = In[rbacv1.RoleBinding](c, sandbox.SampleNamespace, account).Create(ctx, &rbacv1.RoleBinding{
		RoleRef:  rbacv1.RoleRef{Kind: "ClusterRole", Name: "atoll-registrant"},
		Subjects: []rbacv1.Subject{subject},
	})
	if err != nil {
		return config, err
	}
	for _, r := range c.Registries {
		config.Servers = append(config.Servers, r.URL)
	}
	config.TLS = rest.TLSClientConfig{CAFile: s.RegistryCA(c)}
	config.Token, err = c.Token(ctx, sandbox.SampleNamespace, account)
	return config, err
}
