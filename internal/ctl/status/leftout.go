package status

import (
	"context"
	"fmt"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/membership"
	"atoll.dev/atoll/internal/serviceimport"
	"atoll.dev/atoll/internal/serviceimport/routing"
)

// LeftOut counts the endpoints of all Services that the member of set leaves out or doubts.
func LeftOut(ctx context.Context, reader client.Reader, set *v1alpha1.ClusterSet) (all routing.Tally, _ error) {
	selector := converge.OwnedBy(v1alpha1.ManagedByMember)
	if !slices.ContainsFunc(set.Status.Peers, func(p v1alpha1.Peer) bool { return retains(set, p.ClusterID) }) {
		selector[v1alpha1.LabelLimited] = "true" // The others may be thousands.
	}
	var copies discoveryv1.EndpointSliceList
	err := reader.List(ctx, &copies, client.MatchingLabels(selector), fromWatchCache())
	for i := range copies.Items {
		all.Add(leftOutOf(set, &copies.Items[i])...)
	}
	return all, err
}

// leftOutOf counts those of one imported slice. set is nil for one who may not read it.
func leftOutOf(set *v1alpha1.ClusterSet, slice *discoveryv1.EndpointSlice) routing.Tally {
	marks := serviceimport.MetaOf(slice)
	if marks.Reason == "" && set != nil && retains(set, marks.ClusterID) {
		marks.Reason = routing.Retained // The slice does not say so, since an outage of the leader writes nothing.
	}
	return marks.LeftOut(len(slice.Endpoints))
}

func retains(set *v1alpha1.ClusterSet, clusterID string) bool {
	peer := membership.FindPeer(&set.Status, clusterID)
	disconnected := meta.IsStatusConditionFalse(set.Status.Conditions, v1alpha1.ConditionConnected)
	return peer != nil && (disconnected || peer.HeldUntil != nil)
}

// Describe is LeftOut.Explain with the count.
func Describe(l routing.LeftOut) string {
	if l.Endpoints == 1 {
		return "1 endpoint: " + l.Explain().Message
	}
	return fmt.Sprintf("%d endpoints: %s", l.Endpoints, l.Explain().Message)
}
