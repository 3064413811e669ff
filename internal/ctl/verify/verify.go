// Package verify starts Pods in some members, and finds out whether they reach each other.
package verify

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	utilnet "k8s.io/utils/net"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/internal/ctl/verify/probe"
)

// Options describe a run.
type Options struct {
	// Clients are by the name of their context.
	Clients map[string]client.Client
	// Namespace is Atoll's. PodNamespace is where the Pods run; the default is a new one.
	Namespace, PodNamespace string
	// Image is Atoll's. The default is that of each member's controller.
	Image string
	// Out gets the progress.
	Out io.Writer
}

// Check is one thing that a Pod tried. It is part of the JSON of `atollctl verify`.
type Check struct {
	From     string `json:"from"`
	FromNode string `json:"fromNode"`
	// FromGateway is set if that Node is the gateway.
	FromGateway bool   `json:"fromGateway"`
	To          string `json:"to"`
	// Kind is Pod, ClusterSetIP, DNS or Bulk.
	Kind   string `json:"kind"`
	Target string `json:"target"`
	// Failure is empty if it passed.
	Failure string `json:"failure,omitempty"`
}

// Run makes every check, and removes what it made, also when ctx ends.
func Run(ctx context.Context, o Options) (checks []Check, err error) {
	members, err := survey(ctx, o, "atoll-verify-"+rand.String(5))
	if err != nil {
		return nil, err
	}
	defer func() {
		fmt.Fprintln(o.Out, "Cleaning up...")
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		for _, m := range members {
			err = errors.Join(err, m.cleanUp(ctx))
		}
	}()
	fmt.Fprintf(o.Out, "Starting servers in Namespace %s...\n", members[0].namespace)
	if err := each(ctx, members, func(ctx context.Context, m *member) error { return m.serve(ctx) }); err != nil {
		return nil, err
	}
	fmt.Fprintln(o.Out, "Calling them...")
	err = each(ctx, members, func(ctx context.Context, m *member) error { return m.call(ctx, members) })
	for _, m := range members {
		checks = append(checks, m.checks...)
	}
	return checks, err
}

func each(ctx context.Context, members []*member, do func(context.Context, *member) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, m := range members {
		group.Go(func() error {
			if err := do(ctx, m); err != nil {
				return fmt.Errorf("in %s: %w", m.id, err)
			}
			return nil
		})
	}
	return group.Wait()
}

// call runs a client for each peer, on each of the member's chosen Nodes.
func (m *member) call(ctx context.Context, all []*member) error {
	for _, peer := range all {
		if peer == m {
			continue
		}
		targets, err := m.targets(ctx, peer)
		if err != nil {
			return err
		}
		var args []string
		for _, check := range targets {
			if check.Kind == "Bulk" {
				check.Target = probe.Bulk + check.Target
			}
			args = append(args, check.Target)
		}
		clients, err := m.start(ctx, "client", args, func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodSucceeded })
		if err != nil {
			return err
		}
		for _, pod := range clients {
			var failures []string
			if err := json.Unmarshal([]byte(pod.Status.ContainerStatuses[0].State.Terminated.Message), &failures); err != nil || len(failures) != len(targets) {
				return fmt.Errorf("the Pod %s gave no report: is %s Atoll's image?", pod.Name, m.image)
			}
			for i, check := range targets {
				check.From, check.FromNode, check.FromGateway, check.To, check.Failure = m.id, pod.Spec.NodeName, pod.Spec.NodeName == m.gateway, peer.id, failures[i]
				m.checks = append(m.checks, check)
			}
		}
	}
	return nil
}

// targets are in the IP families that both members have.
func (m *member) targets(ctx context.Context, peer *member) (targets []Check, err error) {
	add := func(kind, ip string) {
		like := func(own corev1.PodIP) bool { return utilnet.IPFamilyOfString(own.IP) == utilnet.IPFamilyOfString(ip) }
		if slices.ContainsFunc(m.servers[0].Status.PodIPs, like) {
			targets = append(targets, Check{Kind: kind, Target: ip})
		}
	}
	for _, server := range peer.servers {
		for _, ip := range server.Status.PodIPs {
			add("Pod", ip.IP)
		}
	}
	ips, err := m.clusterSetIPs(ctx, peer)
	for _, ip := range ips {
		add("ClusterSetIP", ip)
	}
	targets = append(targets, Check{Kind: "DNS", Target: peer.service + "." + peer.namespace + ".svc.clusterset.local"})
	for _, ip := range peer.servers[len(peer.servers)-1].Status.PodIPs {
		add("Bulk", ip.IP)
	}
	return targets, err
}
