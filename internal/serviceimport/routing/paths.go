package routing

import (
	"k8s.io/apimachinery/pkg/api/meta"

	"atoll.dev/atoll/apis/v1alpha1"
)

// PeersWithoutPath returns, by cluster ID, why no packet can reach a peer.
func PeersWithoutPath(set *v1alpha1.ClusterSet, imports []v1alpha1.ClusterInfoImport) map[string]Reason {
	byID := make(map[string]*v1alpha1.ClusterInfoImport, len(imports))
	for i := range imports {
		byID[imports[i].Name] = &imports[i]
	}
	reasons := map[string]Reason{}
	for _, peer := range set.Status.Peers {
		if reason := noPath(set, byID[peer.ClusterID]); reason != "" && !peer.State.Gone() {
			reasons[peer.ClusterID] = reason
		}
	}
	return reasons
}

// noPath takes nil for a peer that has published no gateway.
func noPath(set *v1alpha1.ClusterSet, peer *v1alpha1.ClusterInfoImport) Reason {
	if peer == nil {
		mayHaveOtherWay := !set.HasAgents() || set.Spec.Network != "" || set.Status.Tunnel.Mode == v1alpha1.TunnelNone
		if mayHaveOtherWay {
			return ""
		}
		return NoGateway
	}
	switch {
	case set.SharesNetwork(&peer.Spec.ClusterInfo):
		return ""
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
