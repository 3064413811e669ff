// Package paths tells which paths a cluster can offer, and why no other. `deploy`, `join` and `check` all ask it.
// Gather reads the facts, and the rest decides.
package paths

import (
	"fmt"
	"maps"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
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
	// Leases are the agents'.
	Leases []coordinationv1.Lease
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

const noPodCIDRs = "no Node has spec.podCIDRs"

func (f Facts) obstacleToTunnel() string {
	switch obstacle := f.CNIObstacle(); {
	case obstacle != "":
		return obstacle
	case len(f.Nodes) == 0:
		return noPodCIDRs
	case !f.HasAgent:
		return "the agent is not deployed"
	}
	return f.CIDRObstacle()
}

// CNIObstacle says why no tunnel can work with the cluster's CNI, or returns "". With no Node yet, it cannot tell.
func (f Facts) CNIObstacle() string {
	if len(f.Nodes) > 0 && !slices.ContainsFunc(f.Nodes, hasPodCIDRs) {
		return noPodCIDRs
	}
	ofAgents, _ := network.CNIObstacle(f.Leases)
	if misplaced, judged := f.MisplacedPods(); 2*len(misplaced) > judged {
		return misplaced[0]
	}
	return ofAgents
}

// CIDRObstacle says why the cluster's Pod addresses cannot be routed from other members, or returns "".
func (f Facts) CIDRObstacle() string {
	cidrs, unusable := network.PodCIDRs(f.PodCIDRs, network.PodCIDRsOf(f.Nodes))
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

func hasPodCIDRs(node corev1.Node) bool { return len(node.Spec.PodCIDRs) > 0 }

// MisplacedPods has a sentence on each Pod that is network.Misplaced, and counts the Pods that could be judged.
func (f Facts) MisplacedPods() (misplaced []string, judged int) {
	byName := map[string]*corev1.Node{}
	for i := range f.Nodes {
		byName[f.Nodes[i].Name] = &f.Nodes[i]
	}
	for i := range f.Pods {
		pod := &f.Pods[i]
		node := byName[pod.Spec.NodeName]
		if node == nil || pod.Spec.HostNetwork {
			continue
		}
		judged++
		for _, address := range pod.Status.PodIPs {
			if network.Misplaced(node, address.IP) {
				name := "the Pod " + pod.Namespace + "/" + pod.Name
				misplaced = append(misplaced, network.MisplacedPod(name, address.IP, node.Name))
				break
			}
		}
	}
	return misplaced, judged
}
