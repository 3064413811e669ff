//go:build linux

package lab

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Balancer is what a cloud gives a cluster: HAProxy at a public address, on a machine of its own.
// It leads each TCP port of each Service of type LoadBalancer to the NodePorts that pass its health checks.
// A Service whose sessionAffinity is ClientIP gets source affinity.
type Balancer struct {
	Cluster *Cluster

	// init is the machine's first process. It lives as long as news is open, and takes a line for each reload.
	init *exec.Cmd
	news io.WriteCloser
	// config is what HAProxy was last given.
	config []byte

	stopFollowing context.CancelFunc
	following     sync.WaitGroup
}

// IP returns the balancer's address on the network of its cluster's nodes.
func (b *Balancer) IP() string { return fmt.Sprintf("172.30.%d.2", b.Cluster.Index) }

// Dir returns the directory that holds the balancer's configuration and log.
func (b *Balancer) Dir() string { return filepath.Join(b.Cluster.Lab.Dir, b.name()) }

func (b *Balancer) name() string { return b.Cluster.Name + "-balancer" }

// start boots the balancer, and makes it follow its cluster's Services until stop. ctx bounds only the start.
func (b *Balancer) start(ctx context.Context) error {
	if err := b.boot(ctx); err != nil {
		return fmt.Errorf("cannot start the load balancer of %s: %w", b.Cluster.Name, err)
	}
	ctx, b.stopFollowing = context.WithCancel(context.WithoutCancel(ctx))
	b.following.Go(func() {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			_ = b.reconcile(ctx) // The cluster may be off, and the next round tries again.
		}, time.Second)
	})
	return nil
}

func (b *Balancer) boot(ctx context.Context) error {
	script, err := render(b, "balancer.sh")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(b.Dir(), 0o700); err != nil {
		return err
	}
	console, err := os.Create(filepath.Join(b.Dir(), "console.log"))
	if err != nil {
		return err
	}
	defer console.Close()
	cmd := exec.Command("bash", "-uc", string(script))
	cmd.Stdout, cmd.Stderr = console, console
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWPID}
	b.news, err = cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	b.init = cmd
	if _, err := b.Cluster.Lab.fabric.run(ctx, fmt.Sprintf(
		"ip link add %s up master %s type veth peer name eth0 netns %d",
		b.name(), b.Cluster.Name, cmd.Process.Pid)); err != nil {
		return err
	}
	_, err = fmt.Fprintln(b.news)
	return err
}

// reconcile serves the Services of type LoadBalancer, and then tells each its address.
func (b *Balancer) reconcile(ctx context.Context) error {
	var services corev1.ServiceList
	balanced := client.MatchingFields{"spec.type": string(corev1.ServiceTypeLoadBalancer)}
	if err := b.Cluster.Client.List(ctx, &services, balanced); err != nil {
		return err
	}
	if err := b.configure(services.Items); err != nil {
		return err
	}
	ingress := corev1.LoadBalancerIngress{IP: b.Cluster.PublicIP(), IPMode: ptr.To(corev1.LoadBalancerIPModeProxy)}
	for _, service := range services.Items {
		if len(service.Status.LoadBalancer.Ingress) > 0 {
			continue
		}
		service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{ingress}
		if err := b.Cluster.Client.Status().Update(ctx, &service); err != nil {
			return err
		}
	}
	return nil
}

// configure reloads HAProxy if the Services call for it.
func (b *Balancer) configure(services []corev1.Service) error {
	config, err := render(struct {
		Cluster  *Cluster
		Services []corev1.Service
	}{b.Cluster, services}, "haproxy.cfg")
	if err != nil || bytes.Equal(config, b.config) {
		return err
	}
	if err := os.WriteFile(filepath.Join(b.Dir(), "haproxy.cfg"), config, 0o600); err != nil {
		return err
	}
	b.config = config
	_, err = fmt.Fprintln(b.news)
	return err
}

func (b *Balancer) stop() {
	if b.stopFollowing != nil {
		b.stopFollowing()
		b.following.Wait()
	}
	if b.init != nil {
		_ = b.init.Process.Kill() // It may have ended already.
		_ = b.init.Wait()
	}
}
