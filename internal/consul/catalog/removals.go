package catalog

import (
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
)

const (
	// metaRemovedPrefix and a cluster ID are the key of a removal. A removed member has no node, so all others keep it.
	metaRemovedPrefix = "atoll-removed-"
	// removalFormat has the MemberCluster's UID, and the Unix times of its admission and its removal.
	removalFormat = "%s %d %d"
)

func (n *Node) storeRemovals(removals []v1alpha1.Removal) {
	for _, r := range removals {
		value := fmt.Sprintf(removalFormat, r.UID, r.AdmittedAt.Unix(), r.RemovedAt.Unix())
		n.Meta[metaRemovedPrefix+r.ClusterID] = value
	}
}

// removals returns what storeRemovals stored, in no order.
func (n *Node) removals() (removals []v1alpha1.Removal) {
	for key, value := range n.Meta {
		clusterID, isRemoval := strings.CutPrefix(key, metaRemovedPrefix)
		if !isRemoval {
			continue
		}
		removal := v1alpha1.Removal{ClusterID: clusterID}
		var admitted, removed int64
		if _, err := fmt.Sscanf(value, removalFormat, &removal.UID, &admitted, &removed); err != nil {
			continue
		}
		removal.AdmittedAt = metav1.NewTime(time.Unix(admitted, 0))
		removal.RemovedAt = metav1.NewTime(time.Unix(removed, 0))
		removals = append(removals, removal)
	}
	return removals
}
