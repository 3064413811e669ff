package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// standIn is what envtest runs in place of etcd and kube-apiserver. envtest makes
// the certificates and the flags, but cannot tell a process's ID, nor restart
// it. So this hands the flags over to a Process, and lives until it is deleted.
const standIn = `#!/bin/sh
[ "$1" = --help ] && exit
printf '%s\n' "$@" ""
while [ -e "$0" ] && kill -0 $PPID; do sleep 0.1; done
`

// handover launches a Process with the arguments that standIn prints.
type handover struct {
	process *Process
	printed bytes.Buffer
}

func (h *handover) Write(data []byte) (int, error) {
	h.printed.Write(data)
	if arguments, complete := strings.CutSuffix(h.printed.String(), "\n\n"); complete {
		h.process.command = append(h.process.command[:1], strings.Split(arguments, "\n")...)
		h.process.Launch()
	}
	return len(data), nil
}

// startPlane starts etcd and kube-apiserver with no data and a new CA, and
// returns an administrator's credentials.
func (c *Cluster) startPlane(ctx context.Context, flags map[string]string) (*rest.Config, error) {
	certificates, script := filepath.Join(c.state, "certificates"), filepath.Join(c.state, "stand-in")
	if err := errors.Join(os.RemoveAll(c.state), os.MkdirAll(certificates, 0o700), os.WriteFile(script, nil, 0o700)); err != nil {
		return nil, err
	}
	// Written by a child: a file that we hold open for writing while another goroutine forks cannot be run.
	if err := exec.CommandContext(ctx, "sh", "-c", `printf %s "$0" > "$1"`, standIn, script).Run(); err != nil {
		return nil, fmt.Errorf("the sandbox needs a POSIX shell: %w", err)
	}
	defer context.AfterFunc(ctx, func() { _ = os.Remove(script) })()

	etcd := &envtest.Etcd{
		Path: script, Out: &handover{process: c.Etcd}, StartTimeout: startTimeout,
		DataDir: c.DataDir(), URL: &url.URL{Scheme: "http", Host: freeAddress()},
	}
	etcd.Configure().Set("listen-peer-urls", "http://"+freeAddress()).Set("unsafe-no-fsync", "true")
	server := &envtest.APIServer{Path: script, Out: &handover{process: c.APIServer}, StartTimeout: startTimeout, CertDir: certificates}
	server.Address, server.Port, _ = net.SplitHostPort(c.Address)
	// Without an address to advertise it exits on a host that has no default route.
	server.Configure().Set("advertise-address", server.Address).Set("endpoint-reconciler-type", "none").Set("service-cluster-ip-range", serviceCIDR)
	// Calls to a Service's webhook then fail for want of endpoints, and are not sent to its ClusterIP.
	server.Configure().Set("enable-aggregator-routing", "true")
	for flag, value := range flags {
		server.Configure().Set(flag, value)
	}

	plane := &envtest.ControlPlane{Etcd: etcd, APIServer: server}
	if err := plane.Start(); err != nil {
		return nil, fmt.Errorf("the control plane of %s did not start (%w): see %s and %s", c.Name, err, c.Etcd.Log(), c.APIServer.Log())
	}
	user, err := plane.AddUser(envtest.User{Name: "admin", Groups: []string{"system:masters"}}, &rest.Config{QPS: -1})
	if err := errors.Join(err, plane.Stop()); err != nil {
		return nil, err
	}
	config := user.Config()
	config.Host = "https://" + c.Address

	probe := rest.CopyConfig(config)
	probe.Timeout = 5 * time.Second
	c.Etcd.readyURL, c.Etcd.client = etcd.URL.String()+"/health", plainClient
	c.APIServer.readyURL = config.Host + "/readyz"
	if c.APIServer.client, err = rest.HTTPClientFor(probe); err != nil {
		return nil, err
	}
	return config, c.APIServer.Start(ctx)
}

var plainClient = &http.Client{Timeout: 5 * time.Second}

// claims has a socket for each port that is ours, so that none is closed as garbage.
var claims sync.Map

// freeAddress returns a loopback address with a free port. That lies below the
// range which the kernel gives to clients, so that none takes it while its server is down.
//
// Nor may another sandbox take it then. So every port is even, and whoever
// has bound the UDP port above it has the claim, until that process ends.
func freeAddress() string {
	for {
		port := 20000 + 2*rand.N(6000)
		claim, err := net.ListenPacket("udp", "127.0.0.1:"+strconv.Itoa(port+1))
		if err != nil {
			continue
		}
		claims.Store(port, claim)
		address := "127.0.0.1:" + strconv.Itoa(port)
		if listener, err := net.Listen("tcp", address); err == nil && listener.Close() == nil {
			return address
		}
	}
}

// find returns the path of a program: in dir, beside this executable, or on the PATH.
func find(name, dir, advice string) (string, error) {
	candidates := []string{filepath.Join(dir, name)}
	if dir == "" {
		self, _ := os.Executable() // Without it the PATH remains.
		candidates = []string{filepath.Join(filepath.Dir(self), name), name}
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return filepath.Abs(path)
		}
	}
	return "", fmt.Errorf("cannot find %s: %s", candidates[len(candidates)-1], advice)
}
