package routing

import (
	"k8s.io/apimachinery/pkg/api/meta"

	"atoll.dev/atoll/apis/v1alpha1"
)

// Way is how a member reaches the endpoints of one peer. The zero value leads to their own addresses.
type Way struct {
	// CanProxy is set if the pair has the Proxy path. AllProxied is set if every endpoint goes by that.
	CanProxy, AllProxied bool
	// NoPath says why no packet can reach the endpoints' own addresses. NoProxy says why none can through the proxies.
	NoPath, NoProxy Reason
}

// Ways returns the Way to each peer, by cluster ID.
func Ways(set *v1alpha1.ClusterSet, imports []v1alpha1.ClusterInfoImport) map[string]Way {
	byID := make(map[string]*v1alpha1.ClusterInfoImport, len(imports))
	for i := range imports {
		byID[imports[i].Name] = &imports[i]
	}
	ways := map[string]Way{}
	for _, peer := range set.Status.Peers {
		if !peer.State.Gone() {
			ways[peer.ClusterID] = wayTo(set, byID[peer.ClusterID])
		}
	}
	return ways
}

// PeersWithoutPath returns, by cluster ID, why no packet can reach a peer on the path that it has.
func PeersWithoutPath(set *v1alpha1.ClusterSet, imports []v1alpha1.ClusterInfoImport) map[string]Reason {
	reasons := map[string]Reason{}
	for id, way := range Ways(set, imports) {
		reason := way.NoPath
		if way.AllProxied {
			reason = way.NoProxy
		}
		if reason != "" {
			reasons[id] = reason
		}
	}
	return reasons
}

// wayTo takes nil for a peer that has published neither a gateway nor a proxy.
func wayTo(set *v1alpha1.ClusterSet, peer *v1alpha1.ClusterInfoImport) Way {
	if peer == nil {
		return Way{NoPath: withoutImport(set), NoProxy: NoPath}
	}
	way := Way{CanProxy: peer.Spec.Proxy != nil, NoProxy: proxyFault(peer)}
	switch set.PathTo(&peer.Spec.ClusterInfo) {
	case v1alpha1.PathDirect:
	case v1alpha1.PathTunnel:
		way.NoPath = tunnelFault(set, peer)
		// A pair that is moving to a tunnel stays on its proxies until the probes have a verdict.
		way.AllProxied = way.CanProxy && way.NoPath != "" && !peer.TunnelUp() && !peer.TunnelDown()
	default:
		way.NoPath, way.AllProxied = NoPath, way.CanProxy
	}
	return way
}

func withoutImport(set *v1alpha1.ClusterSet) Reason {
	switch {
	case set.ProxyOnly(), set.TunnelRuledOut() && set.Spec.Network == "":
		return NoPath
	case !set.HasAgents() || set.Spec.Network != "" || set.Status.Tunnel.Mode == v1alpha1.TunnelNone:
		return "" // The network may have a way of its own.
	}
	return NoGateway
}

func tunnelFault(set *v1alpha1.ClusterSet, peer *v1alpha1.ClusterInfoImport) Reason {
	switch {
	case set.TunnelRuledOut():
		return NoPath
	case meta.IsStatusConditionFalse(set.Status.Conditions, v1alpha1.ConditionGatewayReachable):
		return NoLocalGateway
	case !set.TunnelsTo(&peer.Spec.ClusterInfo):
		return ""
	case peer.TunnelDown():
		return TunnelDown
	case set.HasAgents() && !peer.TunnelUp():
		return TunnelPending
	}
	return ""
}

func proxyFault(peer *v1alpha1.ClusterInfoImport) Reason {
	switch {
	case peer.Spec.Proxy == nil:
		return NoPath
	case peer.ProxyDown():
		return LinkDown
	case !peer.ProxyUp():
		return ProxyPending
	}
	return ""
}
