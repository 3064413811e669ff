// Package paths tells, from facts about a cluster, which paths it can offer, and why no other.
// It imports no client.
package paths

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/network"
)

// Facts are what is known of a cluster that is about to join.
type Facts struct {
	// HasAgent and HasProxy say which workloads are deployed.
	HasAgent, HasProxy bool
	Nodes              []corev1.Node
	// Pods are a sample of those that run.
	Pods []corev1.Pod
	// PodCIDRs are those that the user has given.
	PodCIDRs []string
	// Held are the Pod CIDRs of the other members, by cluster ID.
	Held map[string][]string
}

// Choose returns the paths to offer, and a sentence on each path. It
// returns none where there is no proxy, since the default is then all that there is.
func Choose(f Facts) (offered []v1alpha1.Path, why []string) {
	if !f.HasProxy {
		return nil, []string{"Offering only the Tunnel path: the proxy is not deployed."}
	}
	const proxy = "Offering the Proxy path: the proxy is deployed."
	if obstacle := f.obstacleToTunnel(); obstacle != "" {
		return []v1alpha1.Path{v1alpha1.PathProxy}, []string{"Not offering the Tunnel path: " + obstacle + ".", proxy}
	}
	return []v1alpha1.Path{v1alpha1.PathTunnel, v1alpha1.PathProxy}, []string{
		"Offering the Tunnel path: the agent is deployed, and no other member holds this cluster's Pod CIDRs.", proxy,
	}
}

func (f Facts) obstacleToTunnel() string {
	if !slices.ContainsFunc(f.Nodes, hasPodCIDRs) {
		return "no Node has spec.podCIDRs"
	}
	if !f.HasAgent {
		return "the agent is not deployed"
	}
	if stray := strayPod(f.Nodes, f.Pods); stray != "" {
		return stray
	}
	cidrs, unusable := network.PodCIDRs(f.PodCIDRs, f.Nodes)
	if unusable != nil {
		return unusable.Message
	}
	for _, id := range slices.Sorted(maps.Keys(f.Held)) {
		shared := network.Intersect(network.AddressSet(cidrs), network.AddressSet(f.Held[id])).Prefixes()
		if len(shared) > 0 {
			return fmt.Sprintf("the member %s holds %s, where this cluster has Pods too", id, shared[0])
		}
	}
	return ""
}

// LackPodCIDRs reports whether there are Nodes, and none has spec.podCIDRs.
func LackPodCIDRs(nodes []corev1.Node) bool {
	return len(nodes) > 0 && !slices.ContainsFunc(nodes, hasPodCIDRs)
}

func hasPodCIDRs(node corev1.Node) bool { return len(node.Spec.PodCIDRs) > 0 }

// strayPod tells of a Pod whose address is not from its Node's spec.podCIDRs, or returns "".
// Some CNIs ignore that field, and the agents route by it.
func strayPod(nodes []corev1.Node, pods []corev1.Pod) string {
	cidrsOf := map[string][]string{}
	for i := range nodes {
		cidrsOf[nodes[i].Name] = nodes[i].Spec.PodCIDRs
	}
	for i := range pods {
		pod := &pods[i]
		cidrs, known := cidrsOf[pod.Spec.NodeName]
		if !known || pod.Spec.HostNetwork {
			continue
		}
		for _, podIP := range pod.Status.PodIPs {
			if ip, err := netip.ParseAddr(podIP.IP); err == nil && !network.AddressSet(cidrs).Contains(ip) {
				return fmt.Sprintf("the Pod %s/%s has the address %s, outside spec.podCIDRs of its Node %s",
					pod.Namespace, pod.Name, ip, pod.Spec.NodeName)
			}
		}
	}
	return ""
}
