package sandbox

import (
	"context"
	"errors"

	"atoll.dev/atoll/internal/ctl/manifests"
)

const consulDNSFile = "consul-dns.addr"

// Consul is a development agent. It keeps nothing across a restart.
type Consul struct {
	*Process
	// Address and DNS are each a host and a port.
	Address, DNS string
}

// NewConsul describes an agent, with hcl added to its configuration. It does not start it.
func (s *Sandbox) NewConsul(name, hcl string) (*Consul, error) {
	program, err := findProgram("consul", s.Assets, "run `make bin/consul` in Atoll's checkout, or put it on the PATH")
	if err != nil && s.Assets != "" {
		program, err = findProgram("consul", "", "run `make bin/consul` in Atoll's checkout, and put it on the PATH")
	}
	c := &Consul{Address: freeAddress(), DNS: freeAddress()}
	c.Process = &Process{
		name:     name,
		dir:      s.Dir,
		client:   plainClient,
		readyURL: "http://" + c.Address + "/v1/catalog/nodes",
		command: []string{
			program, "agent", "-dev",
			"-bind", "127.0.0.1",
			"-client", "127.0.0.1",
			"-node", name,
			"-log-level", "warn",
			"-http-port", portOf(c.Address),
			"-dns-port", portOf(c.DNS),
			"-server-port", portOf(freeAddress()),
			"-serf-lan-port", portOf(freeAddress()),
			"-hcl", "disable_update_check = true, connect { enabled = false }, ports { serf_wan = -1, grpc = -1 }",
			"-hcl", hcl,
		},
	}
	return c, err
}

// AddConsulSync gives the leader of a sandbox with Consul one more replica of the sync,
// with the CONSUL_ variables in env. It does not start it.
func (s *Sandbox) AddConsulSync(env []string, flags ...string) *Process {
	p := s.newReplica(s.Leader, manifests.ConsulSync, s.Leader.Name+"-consul-sync", len(s.Leader.ConsulSyncs), flags)
	p.env = append([]string{"CONSUL_HTTP_ADDR=" + s.Catalog.Address}, env...)
	s.Leader.ConsulSyncs = append(s.Leader.ConsulSyncs, p)
	return p
}

// InstallConsulSync deploys the shipped manifests, and gives the sync a kubeconfig.
func (s *Sandbox) InstallConsulSync(ctx context.Context, c *Cluster) error {
	if err := c.Admin().DeployConsulSync(ctx, manifests.Options{Role: manifests.ConsulSync}, nil, nil); err != nil {
		return err
	}
	// No file depends on another.
	return errors.Join(
		c.issueKubeconfig(ctx, manifests.ConsulSync),
		writeLine(s.Dir, "consul.addr", s.Catalog.Address),
		writeLine(s.Dir, consulDNSFile, s.Catalog.DNS),
	)
}
