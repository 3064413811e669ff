package verify

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	utilnet "k8s.io/utils/net"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/verify/probe"
)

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
		clients, err := m.startPods(ctx, "client", probeArguments(targets), hasSucceeded)
		if err != nil {
			return err
		}
		for _, pod := range clients {
			if err := m.addChecks(pod, peer, targets); err != nil {
				return err
			}
		}
	}
	return nil
}

// clusterSetIPs waits until the peer's Service is imported.
func (m *member) clusterSetIPs(ctx context.Context, peer *member) ([]string, error) {
	var imported mcs.ServiceImport
	err := await(ctx, func(ctx context.Context) error {
		err := m.Get(ctx, client.ObjectKey{Namespace: m.namespace, Name: peer.service}, &imported)
		if client.IgnoreNotFound(err) != nil || len(imported.Spec.IPs) > 0 {
			return err
		}
		return fmt.Errorf("the Service that %s exports is not imported: see `atollctl status` in both, "+
			"and if the leader limits its Namespaces, give --pod-namespace", peer.id)
	})
	return imported.Spec.IPs, err
}

// targets returns the Path, Kind and Target of each check of a peer, in the IP families that the member has.
func (m *member) targets(ctx context.Context, peer *member) (targets []Check, _ error) {
	clusterSetIPs, err := m.clusterSetIPs(ctx, peer)
	path := m.paths[peer.id]
	add := func(kind string, ips ...string) {
		for _, ip := range ips {
			if kind == kindDNS || m.hasFamilyOf(ip) {
				targets = append(targets, Check{Path: path, Kind: kind, Target: ip})
			}
		}
	}
	bulkIPs := clusterSetIPs
	if path != v1alpha1.PathProxy { // On that path a Pod's address means nothing to a peer.
		for _, server := range peer.servers {
			add(kindPod, addressesOf(server)...)
		}
		bulkIPs = addressesOf(peer.servers[len(peer.servers)-1])
	}
	add(kindClusterSetIP, clusterSetIPs...)
	add(kindDNS, peer.service+"."+peer.namespace+".svc.clusterset.local")
	add(kindBulk, bulkIPs...)
	return targets, err
}

func addressesOf(pod *corev1.Pod) (ips []string) {
	for _, ip := range pod.Status.PodIPs {
		ips = append(ips, ip.IP)
	}
	return ips
}

func (m *member) hasFamilyOf(ip string) bool {
	return slices.ContainsFunc(m.servers[0].Status.PodIPs, func(own corev1.PodIP) bool {
		return utilnet.IPFamilyOfString(own.IP) == utilnet.IPFamilyOfString(ip)
	})
}

func probeArguments(targets []Check) (args []string) {
	for _, check := range targets {
		if check.Kind == kindBulk {
			check.Target = probe.Bulk + check.Target
		}
		if check.Path == v1alpha1.PathProxy {
			check.Target = probe.Proxied + check.Target
		}
		args = append(args, check.Target)
	}
	return args
}

// addChecks adds what a client Pod reports, in its termination message, of each target.
func (m *member) addChecks(pod *corev1.Pod, peer *member, targets []Check) error {
	var failures []string
	err := json.Unmarshal([]byte(pod.Status.ContainerStatuses[0].State.Terminated.Message), &failures)
	if err != nil || len(failures) != len(targets) {
		return fmt.Errorf("the Pod %s gave no report: is %s Atoll's image?", pod.Name, m.image)
	}
	for i, target := range targets {
		m.checks = append(m.checks, Check{
			From:        m.id,
			FromNode:    pod.Spec.NodeName,
			FromGateway: pod.Spec.NodeName == m.gateway,
			To:          peer.id,
			Path:        target.Path,
			Kind:        target.Kind,
			Target:      target.Target,
			Failure:     failures[i],
		})
	}
	return nil
}
