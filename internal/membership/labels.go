package membership

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"atoll.dev/atoll/apis/v1alpha1"
)

// withLabels returns a known peer with the labels that hold for it, given its MemberCluster.
//
// A new MemberCluster has no labels, and that nobody has typed them again does not mean that they are taken away.
// So each label of the last one is kept, until the new one has had its key.
func withLabels(known v1alpha1.Peer, member *v1alpha1.MemberCluster) v1alpha1.Peer {
	kept := known.KeptLabels
	if known.MemberUID != member.UID {
		kept = slices.Sorted(maps.Keys(known.Labels))
	}
	if known.State == v1alpha1.MemberLeft {
		kept = nil // The next to join under its ID may be another cluster.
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
