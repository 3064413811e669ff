package membership

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
)

// standingRemovals adds the removals that were just seen to the stored ones, and leaves out those
// of peers that were admitted anew. The result is sorted by cluster ID.
func (f PeerFacts) standingRemovals(stored []v1alpha1.Removal) []v1alpha1.Removal {
	byID := map[string]v1alpha1.Removal{}
	for _, removal := range slices.Concat(stored, f.Removals) {
		if known, ok := byID[removal.ClusterID]; !ok || !known.Ends(removal.Admission) {
			byID[removal.ClusterID] = removal
		}
	}
	delete(byID, f.Self)
	for _, member := range f.Members {
		if removal, ok := byID[member.Name]; ok && !removal.Ends(member.Admission()) {
			delete(byID, member.Name)
		}
	}

	byClusterID := func(a, b v1alpha1.Removal) int { return cmp.Compare(a.ClusterID, b.ClusterID) }
	newestFirst := slices.SortedFunc(maps.Values(byID), func(a, b v1alpha1.Removal) int {
		return cmp.Or(b.RemovedAt.Compare(a.RemovedAt.Time), byClusterID(a, b))
	})
	kept := newestFirst[:min(len(newestFirst), v1alpha1.MaxRemovals)]
	slices.SortFunc(kept, byClusterID)
	return kept
}

func wasRemoved(status *v1alpha1.ClusterSetStatus, clusterID string) bool {
	return slices.ContainsFunc(status.Removals, func(r v1alpha1.Removal) bool { return r.ClusterID == clusterID })
}

// ReportRemovedPeers notes, on a member's Lease, the removed peers that the leader shows again.
func ReportRemovedPeers(lease *coordinationv1.Lease, status *v1alpha1.ClusterSetStatus) {
	var ids []string
	for _, removal := range status.Removals {
		if FindPeer(status, removal.ClusterID) != nil {
			ids = append(ids, removal.ClusterID)
		}
	}
	if len(ids) == 0 {
		delete(lease.Annotations, v1alpha1.AnnotationRemovedPeers)
		return
	}
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, v1alpha1.AnnotationRemovedPeers, strings.Join(ids, ","))
}

// RemovedPeers returns what ReportRemovedPeers noted. It is one member's word: show it, and never act on it.
func RemovedPeers(lease *coordinationv1.Lease) []string {
	return strings.Split(lease.Annotations[v1alpha1.AnnotationRemovedPeers], ",")
}
