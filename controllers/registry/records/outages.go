package records

import (
	"sync"
	"time"
)

const (
	// Grace is the least that owners get to renew, after a reaper's start or an outage.
	Grace = 5 * time.Second
	// maxOwed is the longest TTL. No record gets more than its own.
	maxOwed = time.Hour
)

// outages knows of the time in which owners could not renew, which does not count against their records.
// They get as long again, and at least Grace. It is safe for concurrent use.
type outages struct {
	mu sync.Mutex
	// checkedAt is when the last probe began, and endedAt when renewals last failed.
	checkedAt, endedAt time.Time
	// owed grows while they fail, and shrinks while they work.
	owed time.Duration
}

func newOutages(now time.Time) *outages { return &outages{checkedAt: now, endedAt: now, owed: Grace} }

// probed takes in a probe of the API server that began at asked and ended at now.
func (o *outages) probed(asked, now time.Time, answered bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	elapsed := asked.Sub(o.checkedAt)
	o.checkedAt = asked
	// A gap between two probes counts as an outage too: this process may have been frozen through one.
	if answered && elapsed <= probeTimeout+probeInterval {
		o.owed = max(o.owed-elapsed, 0)
		return
	}
	o.owed, o.endedAt = min(max(o.owed+elapsed, Grace), maxOwed), now
}

// note takes in a renewal that has failed through no fault of its owner's.
func (o *outages) note(now time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.owed, o.endedAt = max(o.owed, Grace), now
}

// repaid reports whether a record's owner has had the time that it is owed.
func (o *outages) repaid(ttl time.Duration) bool { return o.passed(time.Time{}, ttl) }

// passed reports whether a record's deadline has passed, and its owner has had the time that it is owed.
// Without a TTL of its own, a record is owed Grace.
func (o *outages) passed(deadline time.Time, ttl time.Duration) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	repaid := o.owed == 0 || o.checkedAt.Sub(o.endedAt) >= max(ttl, Grace)
	return repaid && o.checkedAt.After(deadline)
}
