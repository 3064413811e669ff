package access

import (
	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/problem"
)

// Unenforced tells of the peers that the Rule does not admit, and that neither an agent nor a proxy is in the way of.
func (r *Rule) Unenforced(set *v1alpha1.ClusterSet, imports []v1alpha1.ClusterInfoImport) *problem.Problem {
	infos := make(map[string]*v1alpha1.ClusterInfo, len(imports))
	for i := range imports {
		infos[imports[i].Name] = &imports[i].Spec.ClusterInfo
	}
	var unguarded []string
	for _, peer := range set.Status.Peers {
		joined := peer.State == v1alpha1.MemberReady || peer.State == v1alpha1.MemberUnreachable
		if joined && !r.Admits(set, peer.ClusterID) && !guards(set, infos[peer.ClusterID]) {
			unguarded = append(unguarded, peer.ClusterID)
		}
	}
	if unguarded == nil {
		return nil
	}
	return problem.New(v1alpha1.ReasonAdviceOnly,
		"the rule is only advice for %s: Atoll sends no client from there, but no agent or proxy of Atoll's "+
			"is in the way of one that dials a Pod's address. A NetworkPolicy can keep that out",
		problem.Few(unguarded, ", "))
}

// guards reports whether the member of set can refuse a peer. peer is nil if it has published no ClusterInfo.
func guards(set *v1alpha1.ClusterSet, peer *v1alpha1.ClusterInfo) bool {
	if peer == nil {
		return set.ProxyOnly() || set.HasAgents() && set.Spec.Network == ""
	}
	switch set.PathTo(peer) {
	case v1alpha1.PathDirect:
		return false
	case v1alpha1.PathTunnel:
		return set.HasAgents()
	}
	return true
}
