package network

import (
	"cmp"
	"net"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
)

// PathOverlap is how long a member offers both paths when one replaces the other. So no pair is ever without one.
const PathOverlap = 15 * time.Second

// Offer is the paths that a member offers, as its ClusterSet's status has them.
type Offer struct {
	Paths   []v1alpha1.Path
	AddedAt *metav1.Time
	// ChangesIn is how long until a path is dropped, or zero.
	ChangesIn time.Duration
}

// NextOffer takes a member's paths a step towards its spec. It takes none while its peers could not learn of that.
func NextOffer(set *v1alpha1.ClusterSet, connected bool, now time.Time) Offer {
	current, wanted := set.OfferedPaths(), set.Spec.WantedPaths()
	if set.TunnelRuledOut() {
		wanted = slices.DeleteFunc(slices.Clone(wanted), func(p v1alpha1.Path) bool { return p == v1alpha1.PathTunnel })
	}
	both := slices.Compact(slices.Sorted(slices.Values(slices.Concat(current, wanted))))
	offer := Offer{Paths: both, AddedAt: set.Status.PathAddedAt}
	if !connected {
		offer.Paths = current
		return offer
	}
	if len(both) > len(current) {
		offer.AddedAt = &metav1.Time{Time: now.Truncate(time.Second)} // As it is stored.
	}
	if len(both) == len(wanted) {
		return offer
	}
	if offer.AddedAt != nil {
		offer.ChangesIn = max(PathOverlap-now.Sub(offer.AddedAt.Time).Abs(), 0)
	}
	if offer.ChangesIn == 0 {
		return Offer{Paths: wanted}
	}
	return offer
}

// Addressing is what decides whether the addresses of a member's Pods can mean anything elsewhere.
type Addressing struct {
	// HasGateway and HasNetwork are set if it offers tunnels, and if it names a network.
	HasGateway, HasNetwork bool
	KnowsPodCIDRs          bool
	// Granted and Refused are the leader's answer to its Pod CIDRs. Neither is set while there is none.
	Granted, Refused bool
}

// ProxyOnly reports whether a member with a proxy must keep its addresses to itself. Without an answer from the
// leader it stays as it was, so that neither an outage nor a rebuild of the leader changes a path.
func (a Addressing) ProxyOnly(was bool) bool {
	switch {
	case !a.HasGateway && !a.HasNetwork:
		return true
	case !a.KnowsPodCIDRs:
		return !a.HasNetwork // Naming a network says that its addresses are distinct.
	case a.Granted:
		return false
	}
	return a.Refused || was
}

// nodePortAddresses is how many Nodes stand for a Service of type NodePort.
const nodePortAddresses = 3

// ProxyAddresses returns where peers dial a member's proxy. service is the Service atoll-proxy, or nil.
func ProxyAddresses(set *v1alpha1.ClusterSet, service *corev1.Service, nodes []corev1.Node) (addresses []string) {
	if configured := set.Spec.Proxy.Addresses; len(configured) > 0 {
		return slices.Clone(configured)
	}
	if service == nil || len(service.Spec.Ports) == 0 {
		return nil
	}
	isLink := func(port corev1.ServicePort) bool { return port.Name == "link" }
	port := service.Spec.Ports[max(slices.IndexFunc(service.Spec.Ports, isLink), 0)]

	var hosts []string
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		if host := cmp.Or(ingress.IP, ingress.Hostname); host != "" {
			hosts = append(hosts, host)
		}
	}
	if len(hosts) == 0 {
		hosts = service.Spec.ExternalIPs
	}
	number := port.Port
	if len(hosts) == 0 && service.Spec.Type == corev1.ServiceTypeNodePort {
		hosts, number = nodeHosts(nodes, set.Spec.GatewayIPPrecedence), port.NodePort
	}
	for _, host := range slices.Sorted(slices.Values(hosts)) {
		addresses = append(addresses, net.JoinHostPort(host, strconv.Itoa(int(number))))
	}
	return addresses[:min(len(addresses), v1alpha1.MaxProxyAddresses)]
}

// nodeHosts returns an address of each of the first few Nodes, the ready ones first.
func nodeHosts(nodes []corev1.Node, precedence v1alpha1.GatewayIPPrecedence) []string {
	types := []corev1.NodeAddressType{corev1.NodeInternalIP, corev1.NodeExternalIP}
	if precedence == v1alpha1.PrecedenceExternal {
		slices.Reverse(types)
	}
	var ready, others []string
	for i := range nodes {
		switch host := firstAddress(&nodes[i], types); {
		case host == "":
		case NodeReady(&nodes[i]):
			ready = append(ready, host)
		default:
			others = append(others, host)
		}
	}
	hosts := slices.Concat(slices.Sorted(slices.Values(ready)), slices.Sorted(slices.Values(others)))
	return hosts[:min(len(hosts), nodePortAddresses)]
}

func firstAddress(node *corev1.Node, types []corev1.NodeAddressType) string {
	for _, wanted := range types {
		for _, address := range node.Status.Addresses {
			if address.Type == wanted && net.ParseIP(address.Address) != nil {
				return address.Address
			}
		}
	}
	return ""
}
