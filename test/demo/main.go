// Command demo shows Atoll at work on a sandbox. Every figure that it prints is measured.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/harness"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

type demo struct {
	*harness.Set
	east, west *sandbox.Cluster
}

func run(ctx context.Context) (err error) {
	fmt.Println("# Starting a leader and two members, each a real etcd and kube-apiserver...")
	started := time.Now()
	set, err := harness.Start(ctx, harness.Plain, sandbox.Options{Members: []string{"east", "west"}})
	if err != nil {
		return err
	}
	defer func() {
		keepLogs := err != nil && ctx.Err() == nil
		err = errors.Join(err, set.Close(keepLogs))
		if err == nil {
			fmt.Println("\n# Cleaned up. `make sandbox` leaves the same set running.")
		}
	}()
	fmt.Printf("# Built and joined in %s.\n", time.Since(started).Round(100*time.Millisecond))

	d := demo{set, set.Cluster("east"), set.Cluster("west")}
	if err := d.ctl(ctx, set.Leader, "status"); err != nil {
		return err
	}
	if err := d.ctl(ctx, d.west, "status"); err != nil {
		return err
	}
	if err := d.exportService(ctx); err != nil {
		return err
	}
	return d.failGateway(ctx)
}

// ctl runs atollctl, and prints the command and its output.
func (d demo) ctl(ctx context.Context, c *sandbox.Cluster, args ...string) error {
	output, err := d.Ctl(ctx, c, args...)
	fmt.Printf("\n$ atollctl %s --context %s\n%s", strings.Join(args, " "), c.Name, output)
	return err
}

func (d demo) exportService(ctx context.Context) error {
	const namespace, name = sandbox.SampleNamespace, sandbox.SampleService
	if err := d.ctl(ctx, d.east, "export", "service", name, "-n", namespace); err != nil {
		return err
	}
	if err := d.awaitEndpoints(ctx, 2); err != nil {
		return err
	}
	if err := d.ctl(ctx, d.west, "get", "services", "-A"); err != nil {
		return err
	}

	fmt.Println("\n# east scales it from 2 endpoints to 50.")
	scaled := time.Now()
	slice := harness.In[discoveryv1.EndpointSlice](d.east, namespace, name)
	if err := slice.Edit(ctx, func(s *discoveryv1.EndpointSlice) { s.Endpoints = d.east.Pods(1, 50) }); err != nil {
		return err
	}
	if err := d.awaitEndpoints(ctx, 50); err != nil {
		return err
	}
	fmt.Printf("# west had them %s later.\n", time.Since(scaled).Round(time.Millisecond))
	return d.ctl(ctx, d.west, "get", "services", "-A")
}

// awaitEndpoints waits until west sends the sample Service's traffic to so many endpoints.
func (d demo) awaitEndpoints(ctx context.Context, want int) error {
	return harness.Await(ctx, func(ctx context.Context) (bool, error) {
		addresses, err := harness.Routed(ctx, d.west, sandbox.SampleNamespace, sandbox.SampleService)
		return len(addresses) == want, err
	})
}

func (d demo) failGateway(ctx context.Context) error {
	gateway, err := harness.Own[v1alpha1.ClusterGateway](d.east, v1alpha1.ActiveGatewayName).Get(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("\n# east's gateway Node %s (%s) goes NotReady.\n", gateway.Spec.NodeName, gateway.Spec.GatewayIP)
	failed := time.Now()
	if err := harness.SetReady(ctx, d.east, gateway.Spec.NodeName, corev1.ConditionFalse); err != nil {
		return err
	}
	if err := harness.Await(ctx, func(ctx context.Context) (bool, error) {
		imported, err := harness.Own[v1alpha1.ClusterInfoImport](d.west, d.east.Name).Get(ctx)
		return imported != nil && imported.Spec.Gateways[0] != gateway.Spec.Gateway, err
	}); err != nil {
		return err
	}
	fmt.Printf("# west followed %s later.\n", time.Since(failed).Round(time.Millisecond))
	if err := d.ctl(ctx, d.east, "get", "gateway"); err != nil {
		return err
	}
	return d.ctl(ctx, d.west, "get", "clusterinfoimports")
}
