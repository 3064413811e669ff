package membership

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
)

func TestJudge(t *testing.T) {
	start := time.Unix(1_000_000, 0)
	// A look is at so many seconds after the start, and finds the Lease after so
	// many heartbeats. The member's clock is decades off.
	type look struct{ second, beats int }
	const released, absent = -1, -2
	for sentence, c := range map[string]struct {
		stored, want v1alpha1.MemberState
		looks        []look
	}{
		"a member is Pending until it has a Lease":    {v1alpha1.MemberPending, v1alpha1.MemberPending, []look{{0, absent}, {99, absent}}},
		"its first heartbeat makes it Ready":          {v1alpha1.MemberPending, v1alpha1.MemberReady, []look{{0, absent}, {1, 1}}},
		"a new judge gives it a full lease":           {v1alpha1.MemberReady, v1alpha1.MemberReady, []look{{0, 1}, {29, 1}}},
		"after that it is Unreachable":                {v1alpha1.MemberReady, v1alpha1.MemberUnreachable, []look{{0, 1}, {30, 1}}},
		"each heartbeat starts the lease anew":        {v1alpha1.MemberReady, v1alpha1.MemberReady, []look{{0, 1}, {20, 2}, {49, 2}}},
		"a new judge keeps the stored verdict":        {v1alpha1.MemberUnreachable, v1alpha1.MemberUnreachable, []look{{0, 1}, {5, 1}}},
		"one heartbeat overturns it":                  {v1alpha1.MemberUnreachable, v1alpha1.MemberReady, []look{{0, 1}, {5, 2}}},
		"a deleted Lease is silence, and not leaving": {v1alpha1.MemberReady, v1alpha1.MemberReady, []look{{0, 1}, {5, absent}}},
		"a released Lease is leaving":                 {v1alpha1.MemberReady, v1alpha1.MemberLeft, []look{{0, 1}, {5, released}}},
		"one released before we looked may be old":    {v1alpha1.MemberReady, v1alpha1.MemberReady, []look{{0, released}, {29, released}}},
		"until it has stayed so for a lease":          {v1alpha1.MemberReady, v1alpha1.MemberLeft, []look{{0, released}, {30, released}}},
		"eviction is counted from the stored time":    {v1alpha1.MemberUnreachable, v1alpha1.MemberEvicted, []look{{86400, 1}, {86430, 1}}},
		"a new judge evicts nobody before a lease":    {v1alpha1.MemberUnreachable, v1alpha1.MemberUnreachable, []look{{90000, 1}, {90029, 1}}},
		"an evicted member may come back":             {v1alpha1.MemberEvicted, v1alpha1.MemberReady, []look{{0, 1}, {99, 2}}},
	} {
		t.Run(sentence, func(t *testing.T) {
			status := v1alpha1.MemberClusterStatus{State: c.stored, Since: new(metav1.NewTime(start))}
			var pulse Liveness
			for _, l := range c.looks {
				lease := &coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{HolderIdentity: new("uid"), RenewTime: new(metav1.NewMicroTime(time.Unix(int64(l.beats)<<31, 0)))}}
				switch l.beats {
				case released:
					lease.Spec.HolderIdentity = nil
				case absent:
					lease = nil
				}
				pulse = pulse.Observe(lease, start.Add(time.Duration(l.second)*time.Second))
				status, _ = NextStatus(status, pulse, v1alpha1.Settings{})
			}
			NewWithT(t).Expect(status.State).To(Equal(c.want))
		})
	}
}
