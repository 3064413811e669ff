package serviceimport

import (
	"net/netip"
	"slices"

	"go4.org/netipx"
	"k8s.io/apimachinery/pkg/util/sets"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/network"
	"atoll.dev/atoll/internal/serviceimport/routing"
)

// Networks tell an importer which of a peer's endpoints it cannot use. A peer must not aim the importer's traffic at
// the importer's own Pods, Services or Nodes, nor at a third member's Pods. And a tunnel does not lead everywhere.
type Networks struct {
	own     *netipx.IPSet
	granted *network.Ranges
	// direct are the peers on this member's own network.
	direct sets.Set[string]
	// carried has, for each peer that the agents lead to, the addresses that a packet can reach.
	carried map[string]*netipx.IPSet
	// unreached has, for each peer that is not direct, the Nodes that its gateway has lost, by their Pod CIDRs.
	unreached map[string]map[netip.Prefix]string
}

// NetworkFacts are all that Networks depend on.
type NetworkFacts struct {
	// OwnCIDRs and OwnNodes are the importer's Pod and Service CIDRs, and the addresses of its Nodes.
	OwnCIDRs, OwnNodes []string
	// Granted are each member's Pod CIDRs.
	Granted map[string][]string
	Direct  []string
	// Tunnelled are the Pod CIDRs of each peer that the agents lead to.
	Tunnelled      map[string][]string
	ReachableCIDRs []string
	Unreached      map[string][]v1alpha1.UnreachedNode
}

// AddPaths fills in how the member of set reaches its peers.
func (f *NetworkFacts) AddPaths(set *v1alpha1.ClusterSet, peers []v1alpha1.ClusterInfoImport) {
	f.Tunnelled, f.ReachableCIDRs = map[string][]string{}, set.Spec.ReachableCIDRs
	f.Unreached = map[string][]v1alpha1.UnreachedNode{}
	for i := range peers {
		peer := &peers[i]
		switch set.PathTo(&peer.Spec.ClusterInfo) {
		case v1alpha1.PathDirect:
			f.Direct = append(f.Direct, peer.Name)
		case v1alpha1.PathTunnel:
			f.Unreached[peer.Name] = peer.Spec.UnreachedNodes
			if set.HasAgents() {
				f.Tunnelled[peer.Name] = peer.Spec.PodCIDRs
			}
		}
	}
	slices.Sort(f.Direct)
}

// NewNetworks returns those for some facts.
func NewNetworks(f NetworkFacts) *Networks {
	var own netipx.IPSetBuilder
	own.AddSet(network.AddressSet(f.OwnCIDRs))
	for _, text := range f.OwnNodes {
		if address, err := netip.ParseAddr(text); err == nil { // The others are host names.
			own.Add(address)
		}
	}
	n := &Networks{
		granted:   network.NewRanges(f.Granted),
		direct:    sets.New(f.Direct...),
		carried:   map[string]*netipx.IPSet{},
		unreached: map[string]map[netip.Prefix]string{},
	}
	n.own, _ = own.IPSet() // Only an invalid address is an error.
	for id, podCIDRs := range f.Tunnelled {
		n.carried[id] = network.AddressSet(podCIDRs, f.ReachableCIDRs)
	}
	for id, nodes := range f.Unreached {
		n.unreached[id] = map[netip.Prefix]string{}
		for _, node := range nodes {
			for _, prefix := range network.AddressSet(node.PodCIDRs).Prefixes() {
				n.unreached[id][prefix] = node.Name
			}
		}
	}
	return n
}

// unreachedNode returns the lost Node of a peer that has an address, or "".
func (n *Networks) unreachedNode(clusterID string, address netip.Addr) string {
	nodes := n.unreached[clusterID]
	for bits := address.BitLen(); bits >= 0 && len(nodes) > 0; bits-- {
		if node, ok := nodes[netip.PrefixFrom(address, bits).Masked()]; ok {
			return node
		}
	}
	return ""
}

// leaveOut says why an endpoint of a valid shard cannot be used, and names its address or its Node.
func (n *Networks) leaveOut(
	clusterID string, addresses []string, unopened *v1alpha1.Unopened,
) (_ routing.Reason, example string) {
	for _, address := range addresses {
		if ip := netip.MustParseAddr(address); n.own.Contains(ip) || n.granted.Foreign(clusterID, ip) {
			return routing.ForeignAddress, address
		}
	}
	address := netip.MustParseAddr(addresses[0]) // Kubernetes gives the others no meaning.
	if carried, tunnelled := n.carried[clusterID]; tunnelled && !carried.Contains(address) {
		return routing.NoRoute, addresses[0]
	}
	if node := n.unreachedNode(clusterID, address); node != "" {
		return routing.NodeUnreached, node
	}
	if unopened != nil && !n.direct.Has(clusterID) {
		return routing.WhyUnopened(unopened), unopened.Node
	}
	return "", ""
}
