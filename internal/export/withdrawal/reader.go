package withdrawal

import (
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/membership"
)

// reminderPolls is after how many polls every Waiter is enqueued, news or not.
// An absent export that nobody has asked about for twice as long is forgotten.
const reminderPolls = 50

// Waiter is a reconcile that is run again when an owner's state changes. It must be comparable.
type Waiter interface{ Enqueue() }

// Reader is what one connection to the leader has learnt about the owners of exports.
//
// Their Leases are polled, and only while something waits for an owner. If members
// watched each other's, the leader's load would grow with the square of their number.
type Reader struct {
	clock   clock.PassiveClock
	initial initialList

	mu     sync.Mutex
	owners map[string]*owner
	polls  int
	// freshUntil is when the last poll stops telling how things are.
	freshUntil time.Time
}

// owner is what a Reader knows of one member.
type owner struct {
	liveness  membership.Liveness
	wasSilent bool
	latest    Confirmation
	// sinceConnect is the wait for all that the initial list showed.
	sinceConnect ConfirmationWait
	// absences are by the name of the export.
	absences map[string]*absence
	waiters  sets.Set[Waiter]
}

// absence is the wait for an export that was seen absent.
type absence struct {
	wait ConfirmationWait
	// askedAt is the number of polls when it was last asked about.
	askedAt int
}

// NewReader returns the Reader of a connection, given its initial list.
func NewReader(c clock.PassiveClock, exports []*v1alpha1.ResourceExport, members []*v1alpha1.MemberCluster) *Reader {
	r := &Reader{
		clock:  c,
		owners: map[string]*owner{},
		initial: initialList{
			exports: map[types.UID]exportState{},
			members: map[types.UID]v1alpha1.MemberClusterStatus{},
		},
	}
	for _, export := range exports {
		r.initial.exports[export.UID] = stateOf(export)
	}
	for _, member := range members {
		r.initial.members[member.UID] = member.Status
		r.owner(member.Name)
	}
	return r
}

// owner is called with the lock held.
func (r *Reader) owner(clusterID string) *owner {
	if r.owners[clusterID] == nil {
		r.owners[clusterID] = &owner{absences: map[string]*absence{}, waiters: sets.New[Waiter]()}
	}
	return r.owners[clusterID]
}

// BeforePoll reports whether the Leases must be polled. It is called before each poll is sent.
func (r *Reader) BeforePoll() (needed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, o := range r.owners {
		heardFrom := o.sinceConnect.Over() || o.wasSilent
		needed = needed || !heardFrom || len(o.waiters) > 0
		o.sinceConnect = o.sinceConnect.BeforePoll()
		for _, a := range o.absences {
			a.wait = a.wait.BeforePoll()
		}
	}
	return needed
}

// AfterPoll takes the members' Leases, and enqueues whoever waits for an owner of which there is news.
func (r *Reader) AfterPoll(leases []coordinationv1.Lease, settings v1alpha1.Settings) {
	byOwner := make(map[string]*coordinationv1.Lease, len(leases))
	for i := range leases {
		byOwner[leases[i].Name] = &leases[i]
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.polls++
	for id, o := range r.owners {
		news := r.observe(o, byOwner[id], settings)
		if news || r.polls%reminderPolls == 0 {
			for waiter := range o.waiters {
				waiter.Enqueue()
			}
			clear(o.waiters)
		}
	}
	r.freshUntil = r.clock.Now().Add(settings.Heartbeat())
}

// observe brings an owner up to date with its Lease, which may be nil. It reports whether there is news.
func (r *Reader) observe(o *owner, lease *coordinationv1.Lease, settings v1alpha1.Settings) bool {
	before := o.liveness
	o.liveness = r.currentLiveness(o).Observe(lease, r.clock.Now())
	silent := o.liveness.Silent(settings)
	o.wasSilent = o.wasSilent || silent

	latest := ConfirmationOn(lease)
	rises := latest.RisesSince(o.latest)
	o.latest = latest
	o.sinceConnect = o.sinceConnect.AfterPoll(rises)
	for name, a := range o.absences {
		a.wait = a.wait.AfterPoll(rises)
		if r.polls-a.askedAt > 2*reminderPolls {
			delete(o.absences, name)
		}
	}
	return rises > 0 || before.Renewing != o.liveness.Renewing || before.Silent(settings) != silent
}

// currentLiveness starts an owner's silence anew after a gap in the polls: nobody is to blame for what we did not see.
func (r *Reader) currentLiveness(o *owner) membership.Liveness {
	if now := r.clock.Now(); now.After(r.freshUntil) {
		o.liveness = o.liveness.ResetSilence(now)
	}
	return o.liveness
}
