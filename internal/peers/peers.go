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
	// Removed are the members that were Left when their MemberCluster was deleted.
	Removed map[string]bool
	// Pulses has an entry for each peer that Doubts returned.
	Pulses map[string]liveness.Pulse
	Now    time.Time
}

// Doubts returns the peers whose Lease must be looked at, since the leader has
// no verdict on them although we know them to have joined.
func Doubts(status v1alpha1.ClusterSetStatus, facts Facts) []string {
	states := facts.states()
	var doubts []string
	for _, peer := range status.Peers {
		if forgotten(peer, states[peer.ClusterID]) {
			doubts = append(doubts, peer.ClusterID)
		}
	}
	return doubts
}

// Update brings status up to date with facts.
func Update(status *v1alpha1.ClusterSetStatus, facts Facts) {
	rebuilt := status.LeaderUID != "" && status.LeaderUID != facts.Leader.UID
	settings := facts.Leader.Spec.Settings
	states := facts.states()

	var next []v1alpha1.Peer
	for _, peer := range status.Peers {
		if !forgotten(peer, states[peer.ClusterID]) || facts.Removed[peer.ClusterID] {
			continue
		}
		if rebuilt && peer.HeldUntil == nil {
			peer.HeldUntil = new(metav1.NewTime(facts.Now.Add(settings.Eviction() + time.Second)).Rfc3339Copy())
		}
		silent := facts.Pulses[peer.ClusterID].Silent(settings)
		if !silent || peer.HeldUntil != nil && facts.Now.Before(peer.HeldUntil.Time) {
			next = append(next, peer)
			delete(states, peer.ClusterID)
		}
	}
	for id, state := range states {
		next = append(next, v1alpha1.Peer{ClusterID: id, State: state})
	}
	slices.SortFunc(next, func(a, b v1alpha1.Peer) int { return cmp.Compare(a.ClusterID, b.ClusterID) })

	status.Peers = next
	status.LeaderUID = facts.Leader.UID
	status.LeaseDuration = &metav1.Duration{Duration: settings.Lease()}
	status.EvictAfter = &metav1.Duration{Duration: settings.Eviction()}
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

func (f Facts) states() map[string]v1alpha1.MemberState {
	states := make(map[string]v1alpha1.MemberState, len(f.Members))
	for _, member := range f.Members {
		if member.Name != f.Self {
			states[member.Name] = cmp.Or(member.Status.State, v1alpha1.MemberPending)
		}
	}
	return states
}

// forgotten reports whether the leader's state, which is empty when it has no
// MemberCluster, denies that a peer ever joined.
func forgotten(peer v1alpha1.Peer, state v1alpha1.MemberState) bool {
	joined := peer.State == v1alpha1.MemberReady || peer.State == v1alpha1.MemberUnreachable
	return joined && (state == "" || state == v1alpha1.MemberPending)
}
