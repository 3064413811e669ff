package membership

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"atoll.dev/atoll/apis/v1alpha1"
)

func factsWith(leader types.UID, members ...*v1alpha1.MemberCluster) PeerFacts {
	return PeerFacts{
		Self:            "east",
		Leader:          &v1alpha1.ClusterSet{ObjectMeta: metav1.ObjectMeta{UID: leader}},
		Members:         members,
		Liveness:        func(string) Liveness { return Liveness{Renewing: true} },
		FromInitialList: func(*v1alpha1.MemberCluster) bool { return true },
	}
}

func TestARemovalStandsUntilANewAdmission(t *testing.T) {
	const removedAdmission = 1000
	west := func(uid types.UID, created, invited int64) *v1alpha1.MemberCluster {
		member := memberCluster("west", v1alpha1.MemberReady)
		member.UID, member.CreationTimestamp = uid, metav1.Unix(created, 0)
		admittedAt := time.Unix(invited, 0).Format(time.RFC3339)
		member.Annotations = map[string]string{v1alpha1.AnnotationAdmittedAt: admittedAt}
		return member
	}
	removed := west("removed", 900, removedAdmission)
	for sentence, c := range map[string]struct {
		leader types.UID
		shown  *v1alpha1.MemberCluster
		stands bool
	}{
		"a backup of the removed MemberCluster":     {"first", removed, true},
		"one from before its last join file":        {"first", west("removed", 900, 900), true},
		"one of an earlier MemberCluster":           {"first", west("earlier", 800, 0), true},
		"a new join file for the restored one":      {"first", west("removed", 900, 1001), false},
		"a new MemberCluster, without a join file":  {"first", west("new", 1001, 0), false},
		"a new MemberCluster, in the same second":   {"first", west("new", removedAdmission, 0), false},
		"another leader's, whatever its clock says": {"second", west("other", 800, 0), false},
	} {
		t.Run(sentence, func(t *testing.T) {
			g := NewWithT(t)
			status := &v1alpha1.ClusterSetStatus{}
			UpdatePeers(status, factsWith("first", removed))
			watched := factsWith("first")
			watched.Removals = []v1alpha1.Removal{{ClusterID: "west", Admission: removed.Admission()}}
			UpdatePeers(status, watched)
			g.Expect(status.Peers).To(BeEmpty())

			UpdatePeers(status, factsWith(c.leader, c.shown))
			g.Expect(PeerGone(status, "west")).To(Equal(c.stands))
			var lease coordinationv1.Lease
			ReportRemovedPeers(&lease, status)
			if c.stands {
				g.Expect(RemovedPeers(&lease)).To(ConsistOf("west"))
			} else {
				g.Expect(status.Removals).To(BeEmpty())
				g.Expect(lease.Annotations).To(BeEmpty())
			}
		})
	}
}

func TestOnlyTheLatestRemovalsAreKept(t *testing.T) {
	facts := factsWith("first")
	for n := range v1alpha1.MaxRemovals + 1 {
		removal := v1alpha1.Removal{ClusterID: fmt.Sprint("member", n), RemovedAt: metav1.Unix(int64(n), 0)}
		facts.Removals = append(facts.Removals, removal)
	}
	status := &v1alpha1.ClusterSetStatus{}
	UpdatePeers(status, facts)
	NewWithT(t).Expect(status.Removals).To(ConsistOf(facts.Removals[1:]))
}
