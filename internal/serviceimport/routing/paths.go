package routing

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"atoll.dev/atoll/apis/v1alpha1"
)

// PeersWithoutPath returns, by cluster ID, why no packet can reach a peer. gateway may be nil.
func PeersWithoutPath(
	set *v1alpha1.ClusterSet, gateway *v1alpha1.ClusterGateway, imports []v1alpha1.ClusterInfoImport,
) map[string]Reason {
	reasons := map[string]Reason{}
	for i := range imports {
		// A report on a peer that needs no tunnel any more does not count.
		if imports[i].TunnelDown() && set.TunnelsTo(&imports[i].Spec.ClusterInfo) {
			reasons[imports[i].Name] = TunnelDown
		}
	}
	for _, id := range PeersWithoutGateway(set, gateway, imports) {
		reasons[id] = NoGateway
	}
	return reasons
}

// PeersWithoutGateway returns the peers that only a tunnel could reach, and that have no gateway for one.
func PeersWithoutGateway(
	set *v1alpha1.ClusterSet, gateway *v1alpha1.ClusterGateway, imports []v1alpha1.ClusterInfoImport,
) (ids []string) {
	hasAgent := gateway != nil && gateway.Spec.PublicKey != ""
	if !hasAgent || set.Spec.Network != "" || set.Status.Tunnel.Mode == v1alpha1.TunnelNone {
		return nil // There may be another way to them.
	}
	imported := sets.New[string]()
	for i := range imports {
		imported.Insert(imports[i].Name)
	}
	for _, peer := range set.Status.Peers {
		if peer.State == v1alpha1.MemberReady && !imported.Has(peer.ClusterID) {
			ids = append(ids, peer.ClusterID)
		}
	}
	return ids
}
