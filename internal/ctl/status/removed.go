package status

import (
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/membership"
	"atoll.dev/atoll/internal/problem"
)

// addRemovedMembers adds a problem for each member that its peers saw removed. A leader that
// was restored from a backup has only their word for it, so the message says whose word it is.
func (s *Set) addRemovedMembers(members []v1alpha1.MemberCluster, leases []coordinationv1.Lease) {
	witnesses := map[string][]string{}
	for _, lease := range leases {
		// The Lease of a member that does not heartbeat is out of date.
		isReady := func(m v1alpha1.MemberCluster) bool {
			return m.Name == lease.Name && m.Status.State == v1alpha1.MemberReady
		}
		if !slices.ContainsFunc(members, isReady) {
			continue
		}
		for _, id := range slices.Compact(slices.Sorted(slices.Values(membership.RemovedPeers(&lease)))) {
			witnesses[id] = append(witnesses[id], lease.Name)
		}
	}
	for _, member := range members {
		if len(witnesses[member.Name]) > 0 {
			s.addProblem(&member, "Removed",
				"%s was removed, according to %s, where nothing of it is imported. "+
					"If a backup has brought it back, run `atollctl remove member %[1]s`. "+
					"To admit it anew, run `atollctl create membertoken %[1]s --output-file FILE`",
				member.Name, problem.Few(witnesses[member.Name], ", "))
		}
	}
}
