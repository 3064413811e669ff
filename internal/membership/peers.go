package membership

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
)

// PeerFacts are what the leader shows now.
type PeerFacts struct {
	Self    string
	Leader  *v1alpha1.ClusterSet
	Members []*v1alpha1.MemberCluster
	// FromInitialList reports whether a member's state is still the one in this connection's initial list.
	// That may be from a backup.
	FromInitialList func(*v1alpha1.MemberCluster) bool
	// Removals are those that the reader has watched happen.
	Removals []v1alpha1.Removal
	// Liveness is asked only about peers whose state on the leader is waiting for confirmation.
	Liveness func(clusterID string) Liveness
	Now      time.Time
}

// UpdatePeers brings status up to date with facts.
func UpdatePeers(status *v1alpha1.ClusterSetStatus, facts PeerFacts) {
	rebuilt := status.LeaderUID != "" && status.LeaderUID != facts.Leader.UID
	if rebuilt {
		status.Removals = nil // Every admission of another leader's is a new one.
	}
	status.Removals = facts.standingRemovals(status.Removals)

	members := make(map[string]*v1alpha1.MemberCluster, len(facts.Members))
	var next []v1alpha1.Peer
	for _, member := range facts.Members {
		members[member.Name] = member
		switch {
		case member.Name == facts.Self:
			status.Drained = member.Spec.Drained
			recordLimits(status, member)
		case wasRemoved(status, member.Name): // A backup has brought it back.
			next = append(next, v1alpha1.Peer{ClusterID: member.Name, State: v1alpha1.MemberLeft})
		case FindPeer(status, member.Name) == nil:
			next = append(next, withLabels(peerOf(member), member))
		}
	}
	for _, known := range status.Peers {
		if wasRemoved(status, known.ClusterID) {
			continue
		}
		if peer, stays := facts.revise(known, members[known.ClusterID], rebuilt); stays {
			next = append(next, peer)
		}
	}
	slices.SortFunc(next, func(a, b v1alpha1.Peer) int { return cmp.Compare(a.ClusterID, b.ClusterID) })

	status.Peers, status.LeaderUID = next, facts.Leader.UID
	status.Tunnel = facts.Leader.Spec.Tunnel.OrDefaults()
	status.LeaseDuration = &metav1.Duration{Duration: facts.Leader.Spec.Lease()}
	status.EvictAfter = &metav1.Duration{Duration: facts.Leader.Spec.Eviction()}
}

// revise returns what to record of a known peer, given its MemberCluster or nil.
func (f PeerFacts) revise(
	known v1alpha1.Peer, member *v1alpha1.MemberCluster, leaderRebuilt bool,
) (_ v1alpha1.Peer, stays bool) {
	settings := f.Leader.Spec.Settings
	if leaderRebuilt {
		known = keepingLabels(known)
	}
	if member != nil {
		known = withLabels(known, member)
	}
	reported := peerOf(cmp.Or(member, &v1alpha1.MemberCluster{})) // Without a MemberCluster it counts as Pending.
	reported.Labels, reported.KeptLabels, reported.MemberUID = known.Labels, known.KeptLabels, known.MemberUID
	joined := known.State == v1alpha1.MemberReady || known.State == v1alpha1.MemberUnreachable
	switch revived := known.State.Gone() && reported.State == v1alpha1.MemberReady; {
	case joined && reported.State == v1alpha1.MemberPending:
		// The leader has forgotten that it joined. That may be a slip, or a new leader.
		if leaderRebuilt && known.HeldUntil == nil {
			known.HeldUntil = new(metav1.NewTime(f.Now.Add(settings.Eviction() + time.Second)).Rfc3339Copy())
		}
		if member != nil {
			known.Drained = reported.Drained
		}
		retained := known.HeldUntil != nil && f.Now.Before(known.HeldUntil.Time)
		if !f.Liveness(known.ClusterID).Silent(settings) || retained {
			return known, true
		}
	case member == nil || reported.State == known.State:
	case (joined || revived) && f.FromInitialList(member) && !f.leaseConfirms(reported):
		reported.State = known.State
	}
	return reported, member != nil
}

// leaseConfirms reports whether we have seen for ourselves what the leader says of a peer.
func (f PeerFacts) leaseConfirms(peer v1alpha1.Peer) bool {
	if peer.State == v1alpha1.MemberReady {
		return f.Liveness(peer.ClusterID).Renewing
	}
	return f.Liveness(peer.ClusterID).Silent(f.Leader.Spec.Settings)
}

func peerOf(member *v1alpha1.MemberCluster) v1alpha1.Peer {
	return v1alpha1.Peer{
		ClusterID: member.Name,
		State:     cmp.Or(member.Status.State, v1alpha1.MemberPending),
		Drained:   member.Spec.Drained,
	}
}

// FindPeer returns what status knows of a peer, or nil.
func FindPeer(status *v1alpha1.ClusterSetStatus, clusterID string) *v1alpha1.Peer {
	i, ok := slices.BinarySearchFunc(status.Peers, clusterID, func(p v1alpha1.Peer, id string) int {
		return cmp.Compare(p.ClusterID, id)
	})
	if !ok {
		return nil
	}
	return &status.Peers[i]
}

// ClusterIDs returns those that a member knows: its own, and its peers'.
func ClusterIDs(set *v1alpha1.ClusterSet) []string {
	ids := []string{set.Spec.ClusterID}
	for _, peer := range set.Status.Peers {
		ids = append(ids, peer.ClusterID)
	}
	return ids
}

// PeerGone reports whether all that a peer exported is dropped. A status that has
// never been filled knows nobody, and that is not the same as nobody being there.
func PeerGone(status *v1alpha1.ClusterSetStatus, clusterID string) bool {
	if peer := FindPeer(status, clusterID); peer != nil {
		return peer.State.Gone()
	}
	return status.LeaderUID != ""
}
