package routing

import (
	"atoll.dev/atoll/apis/v1alpha1"
)

// Cut returns the peers whose tunnel is down. A verdict on one that needs no tunnel any more does not count.
func Cut(set *v1alpha1.ClusterSet, imports []v1alpha1.ClusterInfoImport) (ids []string) {
	for i := range imports {
		if imports[i].TunnelDown() && set.TunnelsTo(&imports[i].Spec.ClusterInfo) {
			ids = append(ids, imports[i].Name)
		}
	}
	return ids
}

// Stranded returns the peers that could be reached only by a tunnel, and have no gateway for one. gateway may be
// nil. Without an agent on it, or on a named network, there may be another way to them, and none is returned.
func Stranded(set *v1alpha1.ClusterSet, gateway *v1alpha1.ClusterGateway, imports []v1alpha1.ClusterInfoImport) (ids []string) {
	if gateway == nil || gateway.Spec.PublicKey == "" || set.Spec.Network != "" || set.Status.Tunnel.Mode == v1alpha1.TunnelNone {
		return nil
	}
	imported := make(map[string]bool, len(imports))
	for i := range imports {
		imported[imports[i].Name] = true
	}
	for _, peer := range set.Status.Peers {
		if peer.State == v1alpha1.MemberReady && !imported[peer.ClusterID] {
			ids = append(ids, peer.ClusterID)
		}
	}
	return ids
}
