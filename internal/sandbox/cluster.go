package sandbox

import (
	"context"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"slices"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/internal/ctl/admin"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/kube"
)

// Cluster is one control plane, and Atoll's controller for it.
type Cluster struct {
	Name string
	Role manifests.Role
	// Index counts the members from 1. It sets their addresses apart.
	Index int
	// Address is the API server's host and port.
	Address string
	// Kubeconfig is the path of an administrator's credentials, which Config and Client have too.
	Kubeconfig string
	Config     *rest.Config
	Client     client.WithWatch

	Etcd, APIServer *Process
	// Controllers are the replicas. The first serves the webhook.
	Controllers []*Process
	Registries  []Registry
	ConsulSyncs []*Process

	state      string // a directory
	webhookURL string
}

// DataDir returns the directory of the cluster's etcd.
func (c *Cluster) DataDir() string { return filepath.Join(c.state, "etcd") }

// Own returns those of the cluster's processes that are Atoll's.
func (c *Cluster) Own() []*Process {
	own := slices.Concat(c.Controllers, c.ConsulSyncs)
	for _, r := range c.Registries {
		own = append(own, r.Process)
	}
	return own
}

// Processes returns the cluster's processes, in the order in which they stop.
func (c *Cluster) Processes() []*Process { return append(c.Own(), c.APIServer, c.Etcd) }

// Admin returns an administrator of the cluster, who waits for results and prints nothing.
func (c *Cluster) Admin() admin.Admin {
	return admin.Admin{Client: c.Client, Namespace: c.Role.Namespace(), Out: io.Discard, Wait: startTimeout}
}

// plan lays a cluster out. It starts nothing.
func (s *Sandbox) plan(name string, role manifests.Role, index int) *Cluster {
	c := &Cluster{
		Name: name, Role: role, Index: index, Address: freeAddress(),
		Kubeconfig: filepath.Join(s.Dir, name+".kubeconfig"), state: filepath.Join(s.stateDir(), name),
		Etcd:      &Process{name: name + "-etcd", dir: s.Dir, command: []string{s.etcd}},
		APIServer: &Process{name: name + "-apiserver", dir: s.Dir, command: []string{s.apiServer}},
	}
	if s.AddReplica(c); s.Registry && role == manifests.Member {
		s.AddRegistry(c)
		s.AddRegistry(c)
	}
	return c
}

// AddReplica gives a cluster one more controller. It does not start it.
func (s *Sandbox) AddReplica(c *Cluster, flags ...string) *Process {
	name, first := c.Name+"-controller", len(c.Controllers) == 0
	if !first {
		name = fmt.Sprint(name, "-", len(c.Controllers)+1)
	}
	p := s.newRole(c, c.Role, name, append([]string{"--replica-name", name}, flags...)...)
	if c.Role == manifests.Member {
		webhook := freeAddress()
		p.command = append(p.command, "--webhook-bind-address", webhook)
		if _, port, _ := net.SplitHostPort(webhook); first {
			c.webhookURL = "https://localhost:" + port
		}
	}
	c.Controllers = append(c.Controllers, p)
	return p
}

// newRole lays out a process of Atoll's, under the role's own account.
func (s *Sandbox) newRole(c *Cluster, role manifests.Role, name string, flags ...string) *Process {
	probes, metrics := freeAddress(), freeAddress()
	return &Process{
		name: name, dir: s.Dir, client: plainClient, readyURL: "http://" + probes + "/readyz", MetricsURL: "http://" + metrics + "/metrics",
		command: append([]string{
			s.Atoll, string(role), "--kubeconfig", c.kubeconfigOf(role), "--health-probe-bind-address", probes, "--metrics-bind-address", metrics, "--metrics-secure=false",
		}, flags...),
	}
}

// build starts the cluster from nothing, installs Atoll, and runs its controller under the shipped RBAC.
func (s *Sandbox) build(ctx context.Context, c *Cluster) (err error) {
	var flags map[string]string
	if s.APIServerFlags != nil {
		flags = s.APIServerFlags(c.Name)
	}
	if c.Config, err = c.startPlane(ctx, flags); err != nil {
		return err
	}
	if c.Client, err = client.NewWithWatch(c.Config, client.Options{Scheme: kube.Scheme}); err != nil {
		return err
	}
	if err := c.writeKubeconfig(c.Kubeconfig, &clientcmdapi.AuthInfo{ClientCertificateData: c.Config.CertData, ClientKeyData: c.Config.KeyData}); err != nil {
		return err
	}
	if err := c.Admin().Deploy(ctx, manifests.Options{Role: c.Role, WebhookURL: c.webhookURL}); err != nil {
		return err
	}

	if err := c.issueKubeconfig(ctx, c.Role); err != nil {
		return err
	}
	if len(c.Registries) > 0 {
		if err := s.installRegistry(ctx, c); err != nil {
			return err
		}
	}
	if len(c.ConsulSyncs) > 0 {
		if err := s.installConsul(ctx); err != nil {
			return err
		}
	}
	if c.Role == manifests.Member && !s.Empty {
		if err := c.furnish(ctx); err != nil {
			return err
		}
	}
	for _, p := range c.Own() {
		if err := p.Start(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) kubeconfigOf(role manifests.Role) string {
	return filepath.Join(c.state, string(role)+".kubeconfig")
}

// Token returns one that lasts a year, for a ServiceAccount.
func (c *Cluster) Token(ctx context.Context, namespace, account string) (string, error) {
	token := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(365 * 24 * time.Hour / time.Second))}}
	err := c.Client.SubResource("token").Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: account}}, token)
	return token.Status.Token, err
}

func (c *Cluster) issueKubeconfig(ctx context.Context, role manifests.Role) error {
	token, err := c.Token(ctx, role.Namespace(), role.Account())
	if err != nil {
		return err
	}
	return c.writeKubeconfig(c.kubeconfigOf(role), &clientcmdapi.AuthInfo{Token: token})
}

func (c *Cluster) writeKubeconfig(path string, user *clientcmdapi.AuthInfo) error {
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{c.Name: {Server: c.Config.Host, CertificateAuthorityData: c.Config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{c.Name: user},
		Contexts:       map[string]*clientcmdapi.Context{c.Name: {Cluster: c.Name, AuthInfo: c.Name}},
		CurrentContext: c.Name,
	}, path)
}
