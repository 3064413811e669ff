package membership

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
)

func TestTheStateOfAMember(t *testing.T) {
	start := time.Unix(1_000_000, 0)
	// A read is at so many seconds after the start, and finds the Lease after so
	// many heartbeats. The member's clock is decades off.
	type read struct{ second, heartbeats int }
	const (
		pending     = v1alpha1.MemberPending
		ready       = v1alpha1.MemberReady
		unreachable = v1alpha1.MemberUnreachable
		evicted     = v1alpha1.MemberEvicted
		left        = v1alpha1.MemberLeft
	)
	const released, absent = -1, -2
	for sentence, c := range map[string]struct {
		stored, want v1alpha1.MemberState
		reads        []read
	}{
		"a member is Pending until it has a Lease":    {pending, pending, []read{{0, absent}, {99, absent}}},
		"its first heartbeat makes it Ready":          {pending, ready, []read{{0, absent}, {1, 1}}},
		"a new leader gives it a full lease":          {ready, ready, []read{{0, 1}, {29, 1}}},
		"after that it is Unreachable":                {ready, unreachable, []read{{0, 1}, {30, 1}}},
		"each heartbeat starts the lease anew":        {ready, ready, []read{{0, 1}, {20, 2}, {49, 2}}},
		"a new leader keeps the stored verdict":       {unreachable, unreachable, []read{{0, 1}, {5, 1}}},
		"one heartbeat overturns it":                  {unreachable, ready, []read{{0, 1}, {5, 2}}},
		"a deleted Lease is silence, and not leaving": {ready, ready, []read{{0, 1}, {5, absent}}},
		"a released Lease is leaving":                 {ready, left, []read{{0, 1}, {5, released}}},
		"one released before we watched may be old":   {ready, ready, []read{{0, released}, {29, released}}},
		"until it has stayed so for a lease":          {ready, left, []read{{0, released}, {30, released}}},
		"eviction is counted from the stored time":    {unreachable, evicted, []read{{86400, 1}, {86430, 1}}},
		"a new leader evicts nobody before a lease":   {unreachable, unreachable, []read{{90000, 1}, {90029, 1}}},
		"an evicted member may come back":             {evicted, ready, []read{{0, 1}, {99, 2}}},
	} {
		t.Run(sentence, func(t *testing.T) {
			status := v1alpha1.MemberClusterStatus{State: c.stored, Since: new(metav1.NewTime(start))}
			var liveness Liveness
			for _, r := range c.reads {
				lease := leaseRenewedAt(time.Unix(int64(r.heartbeats)<<31, 0))
				switch r.heartbeats {
				case released:
					lease.Spec.HolderIdentity = nil
				case absent:
					lease = nil
				}
				liveness = liveness.Observe(lease, start.Add(time.Duration(r.second)*time.Second))
				status, _ = NextStatus(status, liveness, v1alpha1.Settings{})
			}
			NewWithT(t).Expect(status.State).To(Equal(c.want))
		})
	}
}
