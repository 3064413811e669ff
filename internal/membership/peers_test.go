package membership

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"atoll.dev/atoll/apis/v1alpha1"
)

func TestWhatAMemberBelievesOfAPeer(t *testing.T) {
	const ready, unreachable, left, pending, none = v1alpha1.MemberReady, v1alpha1.MemberUnreachable, v1alpha1.MemberLeft, v1alpha1.MemberPending, ""
	now := time.Unix(1_000_000, 0)
	var unknown Liveness
	silent, beating := unknown.Observe(nil, now).Observe(nil, now.Add(time.Minute)), Liveness{Renewing: true}
	for sentence, c := range map[string]struct {
		known, told, want     v1alpha1.MemberState
		pulse                 Liveness
		old, removed, rebuilt bool
		later                 time.Duration
	}{
		"a new verdict counts at once":                 {known: ready, told: left, want: left},
		"one from the first list does not":             {known: ready, told: left, old: true, want: ready},
		"until the peer has been silent for a lease":   {known: ready, told: left, old: true, pulse: silent, want: left},
		"nor does such a list revive the dead":         {known: unreachable, told: ready, old: true, pulse: silent, want: unreachable},
		"or one that has left":                         {known: left, told: ready, old: true, want: left},
		"but a heartbeat does":                         {known: unreachable, told: ready, old: true, pulse: beating, want: ready},
		"a peer without a MemberCluster stays":         {known: ready, told: none, want: ready},
		"until it is silent":                           {known: ready, told: none, pulse: silent, want: none},
		"one that was removed goes at once":            {known: ready, told: none, removed: true, want: none},
		"a rebuilt leader's silence holds it":          {known: ready, told: none, rebuilt: true, pulse: silent, later: 23 * time.Hour, want: ready},
		"as does its invitation":                       {known: ready, told: pending, rebuilt: true, pulse: silent, want: ready},
		"for evictAfter, across any number of updates": {known: ready, told: none, rebuilt: true, pulse: silent, later: 25 * time.Hour, want: none},
	} {
		t.Run(sentence, func(t *testing.T) {
			status := &v1alpha1.ClusterSetStatus{Peers: []v1alpha1.Peer{{ClusterID: "east", State: c.known}}}
			facts := PeerFacts{
				Self: "west", Leader: &v1alpha1.ClusterSet{}, Now: now, Liveness: func(string) Liveness { return c.pulse },
				FromInitialList: func(*v1alpha1.MemberCluster) bool { return c.old }, Removed: func(string) bool { return c.removed },
			}
			if status.LeaderUID, facts.Leader.UID = "first", "first"; c.rebuilt {
				facts.Leader.UID = "second"
			}
			if c.told != none {
				facts.Members = []*v1alpha1.MemberCluster{{Status: v1alpha1.MemberClusterStatus{State: c.told}}}
				facts.Members[0].Name = "east"
			}
			UpdatePeers(status, facts)
			facts.Now = now.Add(c.later)
			if UpdatePeers(status, facts); c.want == none {
				NewWithT(t).Expect(status.Peers).To(BeEmpty())
			} else {
				NewWithT(t).Expect(status.Peers).To(ConsistOf(HaveField("State", c.want)))
			}
		})
	}
}
