package election

import (
	"cmp"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/network"
	"atoll.dev/atoll/internal/problem"
)

// NodeProbes tell what the probes between a member's gateway and its other Nodes have found.
type NodeProbes struct {
	// Gateway may be nil only for GatewayReachable.
	Gateway *v1alpha1.ClusterGateway
	Nodes   []corev1.Node
	// Leases are the agents', by name.
	Leases map[string]*coordinationv1.Lease
	Now    time.Time
}

// reported returns an annotation of a Node's agent.
func (p NodeProbes) reported(node, key string) string {
	if lease := p.Leases[names.AgentLease(node)]; lease != nil {
		return lease.Annotations[key]
	}
	return ""
}

func (p NodeProbes) reach() Reach {
	return ParseReach(p.reported(p.Gateway.Spec.NodeName, v1alpha1.AnnotationReach))
}

// working returns the Nodes, other than the gateway's, that are ready and can run an agent.
func (p NodeProbes) working() (working []string) {
	for i := range p.Nodes {
		node := &p.Nodes[i]
		isLinux := cmp.Or(node.Labels[corev1.LabelOSStable], "linux") == "linux"
		if network.NodeReady(node) && isLinux && node.Name != p.Gateway.Spec.NodeName {
			working = append(working, node.Name)
		}
	}
	slices.Sort(working)
	return working
}

// Unreached returns, in order, the Nodes that the gateway has lost. What it cannot tell yet stays as it was.
func (p NodeProbes) Unreached() (unreached []string) {
	reach := p.reach()
	for i := range p.Nodes {
		name := p.Nodes[i].Name
		answer := reach[NodeTarget(name)]
		_, was := slices.BinarySearch(p.Gateway.Status.UnreachedNodes, name)
		undecided := (answer == Unknown || reach == nil) && name != p.Gateway.Spec.NodeName
		if answer == Lost || was && undecided {
			unreached = append(unreached, name)
		}
	}
	slices.Sort(unreached)
	return unreached
}

// NodesReached tells of the unreached Nodes that Kubernetes takes for fine. It returns nil if there are none.
func (p NodeProbes) NodesReached() *problem.Problem {
	unreached := p.Unreached()
	named := slices.DeleteFunc(p.working(), func(node string) bool {
		_, found := slices.BinarySearch(unreached, node)
		return !found
	})
	if len(named) == 0 {
		return nil
	}
	return problem.New(v1alpha1.ReasonNodeUnreached,
		"the gateway gets no answer from Node %s, so Pods there reach no peer, and are withheld from peers: "+
			"see that it is up and runs the agent, and that UDP %d is open between it and %s",
		problem.Few(named, ", "), v1alpha1.NodeTunnelPort, p.Gateway.Spec.NodeName)
}

// returnWithin is how long a gateway's tunnel may be gone with its agent. Clients get over a restart by themselves.
const returnWithin = 5 * time.Second

// TunnelEnded reports whether the gateway's agent has stopped, and said that the tunnel ends with it.
func (p NodeProbes) TunnelEnded() bool {
	return p.Gateway != nil &&
		p.reported(p.Gateway.Spec.NodeName, v1alpha1.AnnotationLostGateway) == p.Gateway.Spec.NodeName
}

// GatewayReachable says that the gateway is gone, or returns nil. It is gone if most Nodes have lost it, and it
// has not noticed: a gateway that lives loses a Node sooner than that Node loses it.
func (p NodeProbes) GatewayReachable() *problem.Problem {
	if p.Gateway == nil {
		return problem.New(v1alpha1.ReasonNoLocalGateway,
			"this cluster has no gateway, so peers are withheld: label a ready Node %s=true", v1alpha1.GatewayCandidate)
	}
	if p.TunnelEnded() {
		ended := p.Leases[names.AgentLease(p.Gateway.Spec.NodeName)].Spec.RenewTime
		if ended == nil || p.Now.Sub(ended.Time) > returnWithin {
			return problem.New(v1alpha1.ReasonNoLocalGateway,
				"the agent on the gateway Node %s has stopped, and the tunnel with it, so peers are withheld: "+
					"run it there again, or label another Node %s=true",
				p.Gateway.Spec.NodeName, v1alpha1.GatewayCandidate)
		}
	}
	reach, working := p.reach(), p.working()
	var witnesses int
	for _, node := range working {
		hasLost := p.reported(node, v1alpha1.AnnotationLostGateway) == p.Gateway.Spec.NodeName
		if hasLost && reach[NodeTarget(node)] != Lost {
			witnesses++
		}
	}
	if 2*witnesses <= len(working) {
		return nil
	}
	return problem.New(v1alpha1.ReasonNoLocalGateway,
		"the gateway Node %s does not answer on UDP %d, so peers are withheld: "+
			"repair it, or label another Node %s=true",
		p.Gateway.Spec.NodeName, v1alpha1.NodeTunnelPort, v1alpha1.GatewayCandidate)
}
