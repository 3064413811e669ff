package sandbox

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/admin"
	"atoll.dev/atoll/internal/ctl/manifests"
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
	Proxies     []Proxy
	ConsulSyncs []*Process

	// state is the directory of the cluster's data and credentials.
	state      string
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
	for _, p := range c.Proxies {
		own = append(own, p.Process)
	}
	return own
}

// Processes returns the cluster's processes, in the order in which they stop.
func (c *Cluster) Processes() []*Process { return append(c.Own(), c.APIServer, c.Etcd) }

// Admin returns an administrator of the cluster, who waits for results and prints nothing.
func (c *Cluster) Admin() admin.Admin {
	return admin.Admin{Client: c.Client, Namespace: c.Role.Namespace(), Out: io.Discard, Wait: startTimeout}
}

// newCluster chooses a cluster's addresses, paths and processes. It starts nothing.
func (s *Sandbox) newCluster(name string, role manifests.Role, index int) *Cluster {
	address := freeAddress()
	c := &Cluster{
		Name:       name,
		Role:       role,
		Index:      index,
		Address:    address,
		Kubeconfig: filepath.Join(s.Dir, name+".kubeconfig"),
		state:      filepath.Join(stateDir(s.Dir), name),
		Etcd: &Process{
			name:    name + "-etcd",
			dir:     s.Dir,
			command: []string{s.planes[index].etcd},
			env:     s.ServerEnv,
			client:  plainClient,
		},
		APIServer: &Process{
			name:     name + "-apiserver",
			dir:      s.Dir,
			command:  []string{s.planes[index].apiServer},
			env:      s.ServerEnv,
			readyURL: "https://" + address + "/readyz",
		},
	}
	s.AddReplica(c)
	if s.Registry && role == manifests.Member {
		s.AddRegistry(c)
		s.AddRegistry(c)
	}
	if slices.Contains(s.Paths, v1alpha1.PathProxy) && role == manifests.Member {
		s.AddProxy(c)
		s.AddProxy(c)
	}
	return c
}

// AddReplica gives a cluster one more controller. It does not start it.
func (s *Sandbox) AddReplica(c *Cluster, flags ...string) *Process {
	p := s.newReplica(c, c.Role, c.Name+"-controller", len(c.Controllers), flags)
	if c.Role == manifests.Member {
		webhook := freeAddress()
		p.command = append(p.command, "--webhook-bind-address", webhook)
		if len(c.Controllers) == 0 {
			c.webhookURL = "https://localhost:" + portOf(webhook)
		}
	}
	c.Controllers = append(c.Controllers, p)
	return p
}

// newReplica describes a process that takes part in a leader election. All but the first have a number in their name.
func (s *Sandbox) newReplica(c *Cluster, role manifests.Role, name string, existing int, flags []string) *Process {
	if existing > 0 {
		name = fmt.Sprint(name, "-", existing+1)
	}
	return s.newAtollProcess(c, role, name, append([]string{"--replica-name", name}, flags...))
}

// newAtollProcess describes a process of Atoll's, which runs under the role's own ServiceAccount.
func (s *Sandbox) newAtollProcess(c *Cluster, role manifests.Role, name string, flags []string) *Process {
	probes, metrics := freeAddress(), freeAddress()
	p := &Process{
		name:       name,
		dir:        s.Dir,
		client:     plainClient,
		readyURL:   "http://" + probes + "/readyz",
		MetricsURL: "http://" + metrics + "/metrics",
		command: append([]string{
			s.Atoll, string(role),
			"--kubeconfig", c.kubeconfigOf(role),
			"--health-probe-bind-address", probes,
			"--metrics-bind-address", metrics,
			"--metrics-secure=false",
		}, flags...),
	}
	if s.Profiles {
		address := freeAddress()
		p.command, p.ProfileURL = append(p.command, "--pprof-bind-address", address), "http://"+address+"/debug/pprof/"
	}
	return p
}

// build starts the cluster from nothing, installs Atoll, and runs its controller under the shipped RBAC.
func (s *Sandbox) build(ctx context.Context, c *Cluster) error {
	var flags map[string]string
	if s.APIServerFlags != nil {
		flags = s.APIServerFlags(c.Name)
	}
	if err := c.startControlPlane(ctx, flags); err != nil {
		return err
	}
	if err := c.writeKubeconfig(c.Kubeconfig, &clientcmdapi.AuthInfo{
		ClientCertificateData: c.Config.CertData,
		ClientKeyData:         c.Config.KeyData,
	}); err != nil {
		return err
	}
	if err := s.install(ctx, c); err != nil {
		return err
	}
	for _, p := range c.Own() {
		if err := p.Start(ctx); err != nil {
			return err
		}
	}
	return nil
}

// install creates what the cluster's processes need, and a member's samples.
func (s *Sandbox) install(ctx context.Context, c *Cluster) error {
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
	if len(c.Proxies) > 0 {
		if err := s.InstallProxy(ctx, c); err != nil {
			return err
		}
	}
	switch {
	case c.Role == manifests.Leader && len(c.ConsulSyncs) > 0:
		return s.InstallConsulSync(ctx, c)
	case c.Role == manifests.Member && !s.Empty:
		return c.createSamples(ctx)
	}
	return nil
}
