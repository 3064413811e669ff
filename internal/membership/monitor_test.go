package membership

import (
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
)

// firstSilent plays 200 seconds, and returns the second at which member a is first found silent.
// Each function tells whether that Lease is seen to be renewed in a second.
func firstSilent(ids []string, own, a, b func(second int) bool) int {
	var settings v1alpha1.Settings
	members := func() (ready []*v1alpha1.MemberCluster) {
		for _, id := range ids {
			ready = append(ready, memberCluster(id, v1alpha1.MemberReady))
		}
		return ready
	}
	monitor := NewMonitor(time.Second)
	leases := map[string]*coordinationv1.Lease{}
	for second := range 200 {
		now := time.Unix(int64(1000+second), 0)
		for name, renews := range map[string]func(int) bool{"own": own, "a": a, "b": b} {
			if second == 0 || renews(second) {
				leases[name] = leaseRenewedAt(now)
			}
		}
		monitor.ObserveOwn(leases["own"], settings, now)
		for _, id := range slices.Backward(ids) {
			liveness := monitor.Observe(id, leases[id], members, settings, now)
			if id == "a" && liveness.Silent(settings) {
				return second
			}
		}
	}
	return -1
}

func leaseRenewedAt(at time.Time) *coordinationv1.Lease {
	return &coordinationv1.Lease{
		Spec: coordinationv1.LeaseSpec{HolderIdentity: new("uid"), RenewTime: new(metav1.NewMicroTime(at))},
	}
}

func memberCluster(id string, state v1alpha1.MemberState) *v1alpha1.MemberCluster {
	return &v1alpha1.MemberCluster{
		ObjectMeta: metav1.ObjectMeta{Name: id},
		Status:     v1alpha1.MemberClusterStatus{State: state},
	}
}

func TestTheLeaderWaitsLongerWhenASilenceMayBeItsOwnFault(t *testing.T) {
	g := NewWithT(t)
	both := []string{"a", "b"}
	always := func(int) bool { return true }
	never := func(int) bool { return false }
	except := func(from, to int) func(int) bool { return func(s int) bool { return s < from || s >= to } }

	g.Expect(firstSilent(both, always, never, always)).To(Equal(30),
		"one that is silent alone gets one lease")
	g.Expect(firstSilent([]string{"a"}, always, never, never)).To(Equal(30),
		"and so does the only member")
	g.Expect(firstSilent(both, except(20, 25), never, always)).To(Equal(55),
		"a missed renewal of the leader's own starts every lease again")
	g.Expect(firstSilent(both, except(20, 22), never, always)).To(Equal(30),
		"a slow one does not")
	g.Expect(firstSilent(both, always, never, never)).To(Equal(60),
		"all that are silent together get one lease more")
	g.Expect(firstSilent(both, always, never, except(1, 50))).To(Equal(80),
		"and another from when the first is heard again")
}

func TestAGapInTheLeadersWatchIsNobodysSilence(t *testing.T) {
	g := NewWithT(t)
	var settings v1alpha1.Settings
	start := time.Unix(1000, 0)
	monitor := NewMonitor(time.Second)
	silentAt := func(second, lastGap int) bool {
		monitor.ObserveGap(start.Add(time.Duration(lastGap) * time.Second))
		nobody := func() []*v1alpha1.MemberCluster { return nil }
		now := start.Add(time.Duration(second) * time.Second)
		return monitor.Observe("a", leaseRenewedAt(start), nobody, settings, now).Silent(settings)
	}

	g.Expect(silentAt(0, 0)).To(BeFalse())
	g.Expect(silentAt(30, 30)).To(BeFalse(), "its heartbeat may have come during the gap")
	g.Expect(silentAt(59, 30)).To(BeFalse())
	g.Expect(silentAt(60, 30)).To(BeTrue(), "one gap counts once")
}
