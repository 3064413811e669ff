// Package peers decides what a member believes of the other members. It is pure.
//
// The belief is stored in the member's own ClusterSet, and everything else in
// the member works from there, so it outlasts the leader and a restart alike.
package peers

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/liveness"
)

// Facts are what the leader shows now.
type Facts struct {
	Self    string
	Leader  *v1alpha1.ClusterSet
	Members []*v1alpha1.MemberCluster
	// OldVerdict reports whether a member's state is the one that this connection first listed. That may be from a backup.
	OldVerdict func(*v1alpha1.MemberCluster) bool
	// Removed reports whether a member was Left when its MemberCluster was deleted.
	Removed func(clusterID string) bool
	// Pulse is asked only about peers on whom the leader's word is in doubt.
	Pulse func(clusterID string) liveness.Pulse
	Now   time.Time
}

// Update brings status up to date with facts.
func Update(status *v1alpha1.ClusterSetStatus, facts Facts) {
	members := make(map[string]*v1alpha1.MemberCluster, len(facts.Members))
	var next []v1alpha1.Peer
	for _, member := range facts.Members {
		switch members[member.Name] = member; {
		case member.Name == facts.Self:
			status.Drained = member.Spec.Drained
		case Find(status, member.Name) == nil:
			next = append(next, verdict(member))
		}
	}
	rebuilt := status.LeaderUID != "" && status.LeaderUID != facts.Leader.UID
	for _, known := range status.Peers {
		if peer, stays := facts.revise(known, members[known.ClusterID], rebuilt); stays {
			next = append(next, peer)
		}
	}
	slices.SortFunc(next, func(a, b v1alpha1.Peer) int { return cmp.Compare(a.ClusterID, b.ClusterID) })

	settings := facts.Leader.Spec.Settings
	status.Peers, status.LeaderUID, status.Tunnel = next, facts.Leader.UID, settings.Tunnel.OrDefaults()
	status.LeaseDuration, status.EvictAfter = &metav1.Duration{Duration: settings.Lease()}, &metav1.Duration{Duration: settings.Eviction()}
}

// revise returns what to believe of a known peer, given its MemberCluster or nil.
func (f Facts) revise(known v1alpha1.Peer, member *v1alpha1.MemberCluster, rebuilt bool) (_ v1alpha1.Peer, stays bool) {
	settings := f.Leader.Spec.Settings
	var told v1alpha1.Peer
	if member != nil {
		told = verdict(member)
	}
	joined := known.State == v1alpha1.MemberReady || known.State == v1alpha1.MemberUnreachable
	switch {
	case joined && (member == nil || told.State == v1alpha1.MemberPending) && !f.Removed(known.ClusterID):
		// The leader has forgotten that it joined. That may be a slip, or a new leader.
		if rebuilt && known.HeldUntil == nil {
			known.HeldUntil = new(metav1.NewTime(f.Now.Add(settings.Eviction() + time.Second)).Rfc3339Copy())
		}
		if member != nil {
			known.Drained = told.Drained
		}
		if held := known.HeldUntil != nil && f.Now.Before(known.HeldUntil.Time); !f.Pulse(known.ClusterID).Silent(settings) || held {
			return known, true
		}
	case member != nil && told.State != known.State && (joined || known.State.Gone() && told.State == v1alpha1.MemberReady) && f.OldVerdict(member):
		// It counts once we have seen for ourselves.
		if pulse := f.Pulse(known.ClusterID); told.State == v1alpha1.MemberReady && !pulse.Beating || told.State != v1alpha1.MemberReady && !pulse.Silent(settings) {
			told.State = known.State
		}
	}
	return told, member != nil
}

func verdict(member *v1alpha1.MemberCluster) v1alpha1.Peer {
	return v1alpha1.Peer{ClusterID: member.Name, State: cmp.Or(member.Status.State, v1alpha1.MemberPending), Drained: member.Spec.Drained}
}

// Find returns what status knows of a peer, or nil.
func Find(status *v1alpha1.ClusterSetStatus, clusterID string) *v1alpha1.Peer {
	i, ok := slices.BinarySearchFunc(status.Peers, clusterID, func(p v1alpha1.Peer, id string) int { return cmp.Compare(p.ClusterID, id) })
	if !ok {
		return nil
	}
	return &status.Peers[i]
}

// Gone reports whether all that a peer exported is dropped. A status that has
// never been filled knows nobody, and that is not the same as nobody being there.
func Gone(status *v1alpha1.ClusterSetStatus, clusterID string) bool {
	if peer := Find(status, clusterID); peer != nil {
		return peer.State.Gone()
	}
	return status.LeaderUID != ""
}
