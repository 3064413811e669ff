//go:build linux

package lab

import "fmt"

// CNI is a way to give Pods their network.
type CNI string

// The values of CNI.
const (
	// Bridge is the plugin of that name. The lab routes between the nodes, and masquerades what leaves the cluster.
	Bridge CNI = "bridge"
	// PTP is the plugin that gives each Pod a routed veth. Its own rules masquerade all that leaves the node.
	PTP CNI = "ptp"
	// Flannel has its VXLAN backend and its own iptables rules, on nodes that otherwise forward nothing.
	Flannel CNI = "flannel"
	// Cloud stands in for the CNIs with pools of their own. Each Node has spec.podCIDRs, and its Pods are elsewhere:
	// mostly in those of another Node.
	Cloud CNI = "cloud"
)

// CNIs are all the values of CNI.
var CNIs = []CNI{Bridge, PTP, Flannel, Cloud}

// CNI returns the cluster's. The leader's is always Bridge.
func (c *Cluster) CNI() CNI {
	if c == c.Lab.Leader || c.Lab.CNI == "" {
		return Bridge
	}
	return c.Lab.CNI
}

// PodCIDR returns what the Node has in spec.podCIDRs for IPv4.
func (n *Node) PodCIDR() string { return n.Cluster.subnet(n.Index) }

// PodCIDR6 is PodCIDR for IPv6.
func (n *Node) PodCIDR6() string { return n.Cluster.subnet6(n.Index) }

// Pool returns where the node's Pods really get their IPv4 addresses.
func (n *Node) Pool() string { return n.Cluster.subnet(n.poolIndex()) }

// Pool6 is Pool for IPv6.
func (n *Node) Pool6() string { return n.Cluster.subnet6(n.poolIndex()) }

func (n *Node) poolIndex() int {
	if n.Cluster.CNI() == Cloud {
		return n.Index + 1
	}
	return n.Index
}

func (c *Cluster) subnet(index int) string {
	return fmt.Sprintf("10.%d.%d.0/24", c.podNetwork(), index)
}

func (c *Cluster) subnet6(index int) string {
	return fmt.Sprintf("fd00:%d:0:%d::/64", c.podNetwork(), index)
}
