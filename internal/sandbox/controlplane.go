package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"atoll.dev/atoll/internal/kube"
)

// stubScript is what envtest runs in place of etcd and kube-apiserver. envtest makes
// the certificates and the flags, but cannot tell a process's ID, nor restart
// it. So this prints the flags for a launcher, and lives until it is deleted.
const stubScript = `#!/bin/sh
[ "$1" = --help ] && exit
printf '%s\n' "$@" ""
while [ -e "$0" ] && kill -0 $PPID; do sleep 0.1; done
`

// writeExecutable is a shell command that writes its first argument to the path in its second.
const writeExecutable = `printf %s "$0" > "$1" && chmod 700 "$1"`

// launcher launches a Process with the arguments that stubScript prints.
type launcher struct {
	process *Process
	printed bytes.Buffer
}

func (l *launcher) Write(data []byte) (int, error) {
	l.printed.Write(data)
	if arguments, complete := strings.CutSuffix(l.printed.String(), "\n\n"); complete {
		l.process.command = append(l.process.command[:1], strings.Split(arguments, "\n")...)
		l.process.Launch()
	}
	return len(data), nil
}

// startControlPlane starts etcd and kube-apiserver with no data and a new CA, and sets Config and Client.
func (c *Cluster) startControlPlane(ctx context.Context, flags map[string]string) error {
	stub := filepath.Join(c.state, "stub")
	if err := os.RemoveAll(c.state); err != nil {
		return err
	}
	if err := os.MkdirAll(c.certDir(), 0o700); err != nil {
		return err
	}
	// Written by a child: a file that we hold open for writing while another goroutine forks cannot be run.
	if err := exec.CommandContext(ctx, "sh", "-c", writeExecutable, stubScript, stub).Run(); err != nil {
		return fmt.Errorf("the sandbox needs a POSIX shell: %w", err)
	}
	defer context.AfterFunc(ctx, func() { _ = os.Remove(stub) })()

	plane := &envtest.ControlPlane{Etcd: c.configureEtcd(stub), APIServer: c.configureAPIServer(stub, flags)}
	if err := plane.Start(); err != nil {
		return fmt.Errorf("the control plane of %s did not start (%w): see %s and %s",
			c.Name, err, c.Etcd.Log(), c.APIServer.Log())
	}
	user, err := plane.AddUser(envtest.User{Name: "admin", Groups: []string{"system:masters"}}, &rest.Config{QPS: -1})
	// Stop ends only the stubs, and must do so even if there is no user.
	if err := errors.Join(err, plane.Stop()); err != nil {
		return err
	}
	c.Config = user.Config()
	c.Config.Host = "https://" + c.Address
	return c.connect(ctx)
}

func (c *Cluster) certDir() string { return filepath.Join(c.state, "certificates") }

func (c *Cluster) configureEtcd(stub string) *envtest.Etcd {
	etcd := &envtest.Etcd{
		Path:         stub,
		Out:          &launcher{process: c.Etcd},
		StartTimeout: startTimeout,
		DataDir:      c.DataDir(),
		URL:          &url.URL{Scheme: "http", Host: freeAddress()},
	}
	etcd.Configure().
		Set("listen-peer-urls", "http://"+freeAddress()).
		Set("unsafe-no-fsync", "true")
	c.Etcd.readyURL = etcd.URL.String() + "/health"
	return etcd
}

func (c *Cluster) configureAPIServer(stub string, flags map[string]string) *envtest.APIServer {
	server := &envtest.APIServer{
		Path:         stub,
		Out:          &launcher{process: c.APIServer},
		StartTimeout: startTimeout,
		CertDir:      c.certDir(),
	}
	server.Address, server.Port, _ = net.SplitHostPort(c.Address)
	server.Configure().
		// Without an address to advertise it exits on a host that has no default route.
		Set("advertise-address", server.Address).
		Set("endpoint-reconciler-type", "none").
		Set("service-cluster-ip-range", serviceCIDR).
		// Calls to a Service's webhook then fail for want of endpoints, and are not sent to its ClusterIP.
		Set("enable-aggregator-routing", "true")
	for flag, value := range flags {
		server.Configure().Set(flag, value)
	}
	return server
}

// connect makes the clients for Config, and waits until the API server is ready.
func (c *Cluster) connect(ctx context.Context) (err error) {
	c.APIServer.client, err = rest.HTTPClientFor(c.Config)
	if err != nil {
		return err
	}
	c.APIServer.client.Timeout = probeTimeout
	c.Client, err = client.NewWithWatch(c.Config, client.Options{Scheme: kube.Scheme})
	if err != nil {
		return err
	}
	return c.APIServer.Start(ctx)
}
