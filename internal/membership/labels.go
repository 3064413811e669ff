package membership

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"atoll.dev/atoll/apis/v1alpha1"
)

// A rebuilt leader's MemberClusters have no labels, and that nobody has typed them again does not mean that they are
// taken away. So each label from before a rebuild is kept, until the new MemberCluster has had its key.

// keepingLabels returns a known peer as it is when the leader has been rebuilt.
func keepingLabels(known v1alpha1.Peer) v1alpha1.Peer {
	known.KeptLabels, known.MemberUID = slices.Sorted(maps.Keys(known.Labels)), ""
	return known
}

// withLabels returns a known peer with the labels that hold for it, given its MemberCluster.
func withLabels(known v1alpha1.Peer, member *v1alpha1.MemberCluster) v1alpha1.Peer {
	kept := known.KeptLabels
	admittedAnew := known.MemberUID != "" && known.MemberUID != member.UID
	if admittedAnew || known.State == v1alpha1.MemberLeft {
		kept = nil // It may be another cluster under the same ID.
	}

	next := known
	next.MemberUID, next.Labels, next.KeptLabels = member.UID, maps.Clone(member.Labels), nil
	for _, key := range kept {
		if _, has := member.Labels[key]; !has {
			next.Labels = labels.Merge(next.Labels, labels.Set{key: known.Labels[key]})
			next.KeptLabels = append(next.KeptLabels, key)
		}
	}
	return next
}
