package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"atoll.dev/atoll/internal/ctl/manifests"
)

// Consul is a development agent. It keeps nothing across a restart.
type Consul struct {
	*Process
	// Address and DNS are each a host and a port.
	Address, DNS string
}

// NewConsul lays one out, with some more configuration. It does not start it.
func (s *Sandbox) NewConsul(name, hcl string) (*Consul, error) {
	program, err := find("consul", s.Assets, "run `make bin/consul` in Atoll's checkout, or put it on the PATH")
	if err != nil && s.Assets != "" {
		program, err = find("consul", "", "run `make bin/consul` in Atoll's checkout, and put it on the PATH")
	}
	port := func(address string) string {
		_, port, _ := net.SplitHostPort(address)
		return port
	}
	c := &Consul{Address: freeAddress(), DNS: freeAddress()}
	c.Process = &Process{name: name, dir: s.Dir, client: plainClient, readyURL: "http://" + c.Address + "/v1/catalog/nodes", command: []string{
		program, "agent", "-dev", "-bind", "127.0.0.1", "-client", "127.0.0.1", "-node", name, "-log-level", "warn",
		"-http-port", port(c.Address), "-dns-port", port(c.DNS), "-server-port", port(freeAddress()), "-serf-lan-port", port(freeAddress()),
		"-hcl", "disable_update_check = true, connect { enabled = false }, ports { serf_wan = -1, grpc = -1 }", "-hcl", hcl,
	}}
	return c, err
}

// AddConsulSync gives the leader of a sandbox with Consul one more replica of the sync, with some CONSUL_ variables. It does not start it.
func (s *Sandbox) AddConsulSync(env []string, flags ...string) *Process {
	c := s.Leader
	name := c.Name + "-consul-sync"
	if len(c.ConsulSyncs) > 0 {
		name = fmt.Sprint(name, "-", len(c.ConsulSyncs)+1)
	}
	p := s.newRole(c, manifests.ConsulSync, name, append([]string{"--replica-name", name}, flags...)...)
	p.env = append([]string{"CONSUL_HTTP_ADDR=" + s.Catalog.Address}, env...)
	c.ConsulSyncs = append(c.ConsulSyncs, p)
	return p
}

func (s *Sandbox) installConsul(ctx context.Context) error {
	if err := s.Leader.Admin().DeployConsulSync(ctx, manifests.Options{Role: manifests.ConsulSync}, nil, nil); err != nil {
		return err
	}
	return errors.Join(s.Leader.issueKubeconfig(ctx, manifests.ConsulSync),
		os.WriteFile(filepath.Join(s.Dir, "consul.addr"), []byte(s.Catalog.Address+"\n"), 0o600),
		os.WriteFile(filepath.Join(s.Dir, "consul-dns.addr"), []byte(s.Catalog.DNS+"\n"), 0o600))
}
