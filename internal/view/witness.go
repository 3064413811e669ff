package view

import (
	"context"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/clusterset"
	"atoll.dev/atoll/internal/hold"
	"atoll.dev/atoll/internal/liveness"
	"atoll.dev/atoll/internal/vouch"
	"atoll.dev/atoll/internal/wake"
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
	pulse liveness.Pulse
	vouch vouch.Vouch
	// sinceList is the doubt about all that the View's first list showed.
	sinceList hold.Doubt
	wasSilent bool
	absences  map[string]*absence
	waiting   map[wake.Call]struct{}
}

// absence is the doubt about an export that was seen absent.
type absence struct {
	hold.Doubt
	askedAt int
}

// of is called with the lock held.
func (w *witness) of(clusterID string) *owner {
	if w.owners == nil {
		w.owners = map[string]*owner{}
	}
	if w.owners[clusterID] == nil {
		w.owners[clusterID] = &owner{absences: map[string]*absence{}, waiting: map[wake.Call]struct{}{}}
	}
	return w.owners[clusterID]
}

// Listen serves the methods that take a wake.Call, until the View ends.
func (v *View) Listen() {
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
		needed = needed || len(o.waiting) > 0 || !o.sinceList.Answered() && !o.wasSilent
		o.sinceList = o.sinceList.Look()
		for _, a := range o.absences {
			a.Doubt = a.Look()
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
			o.pulse = o.pulse.Forgive(now)
		}
		latest := vouch.Of(byName[id])
		rises := latest.RisesSince(o.vouch)
		o.pulse, o.vouch, o.sinceList = o.pulse.Observe(byName[id], now), latest, o.sinceList.Hear(rises)
		o.wasSilent = o.wasSilent || o.pulse.Silent(settings)
		for name, a := range o.absences {
			if a.Doubt = a.Hear(rises); w.looks-a.askedAt > 2*recall {
				delete(o.absences, name)
			}
		}
		if rises > 0 || before.Beating != o.pulse.Beating || before.Silent(settings) != o.pulse.Silent(settings) || w.looks%recall == 0 {
			for call := range o.waiting {
				call.Wake()
			}
			clear(o.waiting)
		}
	}
}

// Pulse tells whether a member heartbeats, as far as this View has seen. call is woken when that changes.
func (v *View) Pulse(clusterID string, call wake.Call) liveness.Pulse {
	v.witness.mu.Lock()
	defer v.witness.mu.Unlock()
	o := v.witness.of(clusterID)
	if o.waiting[call] = struct{}{}; time.Now().After(v.witness.stale) {
		o.pulse = o.pulse.Forgive(time.Now())
	}
	return o.pulse
}

// Heard returns what an owner has said since the View began. Until it has vouched, call is woken when it says more.
func (v *View) Heard(clusterID string, call wake.Call) hold.Word {
	v.witness.mu.Lock()
	defer v.witness.mu.Unlock()
	o := v.witness.of(clusterID)
	if !o.sinceList.Answered() {
		o.waiting[call] = struct{}{}
	}
	return hold.Word{Vouched: o.sinceList.Answered(), Silent: o.wasSilent}
}

// Judge is hold.Judge for the export of this name and owner, with all that the
// View has seen. While the owner's word could change the verdict, call is woken
// when it says more. Without a View nothing is known.
func (v *View) Judge(clusterID, name string, c hold.Case, call wake.Call) hold.Verdict {
	if v == nil {
		return hold.Judge(c, hold.Unasked)
	}
	c.OldNews = v.OldNews(c.Export)
	v.witness.mu.Lock()
	defer v.witness.mu.Unlock()
	o, asked := v.witness.of(clusterID), false
	if c.Export != nil {
		delete(o.absences, name)
	}
	verdict := hold.Judge(c, func() hold.Word {
		doubt := o.sinceList
		if asked = true; c.Export == nil {
			if o.absences[name] == nil {
				o.absences[name] = &absence{}
			}
			doubt, o.absences[name].askedAt = o.absences[name].Doubt, v.witness.looks
		}
		return hold.Word{Vouched: doubt.Answered(), Wants: o.vouch.Wants(name), Silent: o.wasSilent}
	})
	if asked && verdict == hold.Keep {
		o.waiting[call] = struct{}{}
	}
	return verdict
}
