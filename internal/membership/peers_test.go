package membership

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"atoll.dev/atoll/apis/v1alpha1"
)

func TestWhatAMemberRecordsOfAPeer(t *testing.T) {
	const (
		ready       = v1alpha1.MemberReady
		unreachable = v1alpha1.MemberUnreachable
		left        = v1alpha1.MemberLeft
		pending     = v1alpha1.MemberPending
		none        = ""
	)
	now := time.Unix(1_000_000, 0)
	silent := Liveness{}.Observe(nil, now).Observe(nil, now.Add(time.Minute))
	renewing := Liveness{Renewing: true}
	for sentence, c := range map[string]struct {
		known, reported, want     v1alpha1.MemberState
		liveness                  Liveness
		initial, removed, rebuilt bool
		later                     time.Duration
	}{
		"a new verdict counts at once": {
			known: ready, reported: left, want: left,
		},
		"one from the initial list does not": {
			known: ready, reported: left, initial: true, want: ready,
		},
		"until the peer has been silent for a lease": {
			known: ready, reported: left, initial: true, liveness: silent, want: left,
		},
		"nor does such a list revive the dead": {
			known: unreachable, reported: ready, initial: true, liveness: silent, want: unreachable,
		},
		"or one that has left": {
			known: left, reported: ready, initial: true, want: left,
		},
		"but a heartbeat does": {
			known: unreachable, reported: ready, initial: true, liveness: renewing, want: ready,
		},
		"a peer without a MemberCluster stays": {
			known: ready, reported: none, want: ready,
		},
		"until it is silent": {
			known: ready, reported: none, liveness: silent, want: none,
		},
		"one that was removed goes at once": {
			known: ready, reported: none, removed: true, want: none,
		},
		"one that a rebuilt leader does not know is retained": {
			known: ready, reported: none, rebuilt: true, liveness: silent, later: 23 * time.Hour, want: ready,
		},
		"as is one that it has only invited": {
			known: ready, reported: pending, rebuilt: true, liveness: silent, want: ready,
		},
		"for evictAfter, across any number of updates": {
			known: ready, reported: none, rebuilt: true, liveness: silent, later: 25 * time.Hour, want: none,
		},
	} {
		t.Run(sentence, func(t *testing.T) {
			status := &v1alpha1.ClusterSetStatus{
				LeaderUID: "first",
				Peers:     []v1alpha1.Peer{{ClusterID: "east", State: c.known}},
			}
			facts := PeerFacts{
				Self: "west", Leader: &v1alpha1.ClusterSet{}, Now: now,
				Liveness:        func(string) Liveness { return c.liveness },
				FromInitialList: func(*v1alpha1.MemberCluster) bool { return c.initial },
			}
			if c.removed {
				facts.Removals = []v1alpha1.Removal{{ClusterID: "east"}}
			}
			facts.Leader.UID = status.LeaderUID
			if c.rebuilt {
				facts.Leader.UID = "second"
			}
			if c.reported != none {
				facts.Members = []*v1alpha1.MemberCluster{memberCluster("east", c.reported)}
			}
			UpdatePeers(status, facts)
			facts.Now = now.Add(c.later)
			UpdatePeers(status, facts)
			if c.want == none {
				NewWithT(t).Expect(status.Peers).To(BeEmpty())
			} else {
				NewWithT(t).Expect(status.Peers).To(ConsistOf(HaveField("State", c.want)))
			}
		})
	}
}
