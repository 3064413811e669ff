package leadercache

import (
	"context"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export/withdrawal"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/membership"
	"atoll.dev/atoll/internal/membership/clusterset"
)

const (
	// looksPerHeartbeat is how often the Leases are read while anything is in doubt.
	looksPerHeartbeat = 3
	// recall is after how many looks everyone who waits must ask again, or be forgotten.
	recall = 50
)

// witness is what a member's View has heard from the owners. It lists their
// Leases only while something is in doubt: if members watched each other's, the
// leader's load would grow with the square of their number.
type witness struct {
	mu     sync.Mutex
	owners map[string]*owner
	looks  int
	// stale is when the last look no longer tells how things are.
	stale time.Time
}

type owner struct {
	pulse membership.Liveness
	vouch withdrawal.Confirmation
	// sinceList is the doubt about all that the View's first list showed.
	sinceList withdrawal.ConfirmationWait
	wasSilent bool
	absences  map[string]*absence
	waiting   map[enqueue.Callback]struct{}
}

// absence is the doubt about an export that was seen absent.
type absence struct {
	withdrawal.ConfirmationWait
	askedAt int
}

// of is called with the lock held.
func (w *witness) of(clusterID string) *owner {
	if w.owners == nil {
		w.owners = map[string]*owner{}
	}
	if w.owners[clusterID] == nil {
		w.owners[clusterID] = &owner{absences: map[string]*absence{}, waiting: map[enqueue.Callback]struct{}{}}
	}
	return w.owners[clusterID]
}

// PollLeases serves the methods that take a wake.Call, until the View ends.
func (v *Cache) PollLeases() {
	for _, member := range v.Members() {
		v.witness.mu.Lock()
		v.witness.of(member.Name)
		v.witness.mu.Unlock()
	}
	for v.Err() == nil {
		set, _ := clusterset.Leader(v.ctx, v, v.Namespace) // Without one the defaults do.
		var settings v1alpha1.Settings
		if set != nil {
			settings = set.Spec.Settings
		}
		if v.witness.prepare() {
			var leases coordinationv1.LeaseList
			if v.Direct.List(v.ctx, &leases, client.InNamespace(v.Namespace), client.HasLabels{v1alpha1.LabelClusterID}) == nil {
				v.witness.hear(leases.Items, settings)
			}
		}
		// A long lease may be shortened meanwhile.
		pause, cancel := context.WithTimeout(v.ctx, min(wait.Jitter(settings.Heartbeat()/looksPerHeartbeat, 0.1), 4*time.Second))
		<-pause.Done()
		cancel()
	}
}

// prepare reports whether a look is needed, and tells every doubt of it.
func (w *witness) prepare() (needed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, o := range w.owners {
		needed = needed || len(o.waiting) > 0 || !o.sinceList.Over() && !o.wasSilent
		o.sinceList = o.sinceList.BeforePoll()
		for _, a := range o.absences {
			a.ConfirmationWait = a.BeforePoll()
		}
	}
	return needed
}

func (w *witness) hear(leases []coordinationv1.Lease, settings v1alpha1.Settings) {
	byName := make(map[string]*coordinationv1.Lease, len(leases))
	for i := range leases {
		byName[leases[i].Name] = &leases[i]
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	// After a gap in our looks, nobody is to blame for what we did not see.
	gap := time.Now().After(w.stale)
	w.looks, w.stale = w.looks+1, time.Now().Add(settings.Heartbeat())
	for id, o := range w.owners {
		now, before := time.Now(), o.pulse
		if gap {
			o.pulse = o.pulse.ResetSilence(now)
		}
		latest := withdrawal.ConfirmationOn(byName[id])
		rises := latest.RisesSince(o.vouch)
		o.pulse, o.vouch, o.sinceList = o.pulse.Observe(byName[id], now), latest, o.sinceList.AfterPoll(rises)
		o.wasSilent = o.wasSilent || o.pulse.Silent(settings)
		for name, a := range o.absences {
			if a.ConfirmationWait = a.AfterPoll(rises); w.looks-a.askedAt > 2*recall {
				delete(o.absences, name)
			}
		}
		if rises > 0 || before.Renewing != o.pulse.Renewing || before.Silent(settings) != o.pulse.Silent(settings) || w.looks%recall == 0 {
			for call := range o.waiting {
				call.Enqueue()
			}
			clear(o.waiting)
		}
	}
}

// Liveness tells whether a member heartbeats, as far as this View has seen. call is woken when that changes.
func (v *Cache) Liveness(clusterID string, call enqueue.Callback) membership.Liveness {
	v.witness.mu.Lock()
	defer v.witness.mu.Unlock()
	o := v.witness.of(clusterID)
	if o.waiting[call] = struct{}{}; time.Now().After(v.witness.stale) {
		o.pulse = o.pulse.ResetSilence(time.Now())
	}
	return o.pulse
}

// Heard returns what an owner has said since the View began. Until it has vouched, call is woken when it says more.
func (v *Cache) Heard(clusterID string, call enqueue.Callback) withdrawal.OwnerState {
	v.witness.mu.Lock()
	defer v.witness.mu.Unlock()
	o := v.witness.of(clusterID)
	if !o.sinceList.Over() {
		o.waiting[call] = struct{}{}
	}
	return withdrawal.OwnerState{Confirmed: o.sinceList.Over(), Silent: o.wasSilent}
}

// Judge is hold.Judge for the export of this name and owner, with all that the
// View has seen. While the owner's word could change the verdict, call is woken
// when it says more. Without a View nothing is known.
func (v *Cache) Judge(clusterID, name string, c withdrawal.Facts, call enqueue.Callback) withdrawal.Verdict {
	if v == nil {
		return withdrawal.Decide(c, withdrawal.NoAnswer)
	}
	c.FromInitialList = v.OldNews(c.Export)
	v.witness.mu.Lock()
	defer v.witness.mu.Unlock()
	o, asked := v.witness.of(clusterID), false
	if c.Export != nil {
		delete(o.absences, name)
	}
	verdict := withdrawal.Decide(c, func() withdrawal.OwnerState {
		doubt := o.sinceList
		if asked = true; c.Export == nil {
			if o.absences[name] == nil {
				o.absences[name] = &absence{}
			}
			doubt, o.absences[name].askedAt = o.absences[name].ConfirmationWait, v.witness.looks
		}
		return withdrawal.OwnerState{Confirmed: doubt.Over(), Wants: o.vouch.Wants(name), Silent: o.wasSilent}
	})
	if asked && verdict == withdrawal.Retain {
		o.waiting[call] = struct{}{}
	}
	return verdict
}
