//go:build slow && !race

package withdrawal

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"atoll.dev/atoll/apis/v1alpha1"
)

// This file explores every interleaving of one owner, one export and one reader,
// with two changes by the user and two faults. The reader runs Decide and ConfirmationWait.
// It is one goroutine, which the race detector would only slow down.

// record is the export: absent, withdrawn, or a generation from 1.
type record int8

const (
	absent    record = 0
	withdrawn record = -1
)

// modelLease is the owner's confirmation.
type modelLease struct {
	count int8
	wants bool
}

type store struct {
	export record
	lease  modelLease
}

// world is one state of everything.
type world struct {
	changes, faults, confirmations int8 // what is left of each

	source  record // the generation that the owner wants, or absent
	latest  record
	tried   bool // the owner has published since it connected
	blocked bool // the leader refuses to create the export
	// A confirmation is gathered, and written later.
	confirming   bool
	confirmation modelLease

	leader, backup store
	backedUp       bool

	seen          record // the reader's cache, which lags
	fromList      bool
	derived       record
	absence, list ConfirmationWait
	// A poll of the Lease is sent, read, and heard later.
	poll          int8
	answer, heard modelLease
	judged        bool
	// excused is set if the owner has not wanted the export at some time since the reader last agreed with it.
	excused bool
	harm    string
}

// protocol has a switch for each rule that the exploration shows to be needed.
type protocol struct{ noRoster, oneRise, trustLists, noBaseline bool }

type step struct {
	name string
	// do returns false if the step is not possible.
	do func(*world) bool
}

func when(possible bool, do func()) bool {
	if possible {
		do()
	}
	return possible
}

func spend(budget *int8, do func()) bool { return when(*budget > 0, func() { *budget--; do() }) }

func (w *world) relist() {
	w.seen, w.fromList, w.judged = w.leader.export, true, false
	w.absence, w.list, w.poll, w.heard = ConfirmationWait{}, ConfirmationWait{}, 0, modelLease{}
}

var disturbances = []step{
	{"the user exports or edits", func(w *world) bool {
		return spend(&w.changes, func() { w.latest++; w.source = w.latest })
	}},
	{"the user unexports", func(w *world) bool {
		return w.source != absent && spend(&w.changes, func() { w.source, w.excused = absent, true })
	}},
	{"a backup is made", func(w *world) bool {
		return when(!w.backedUp && w.faults > 0, func() { w.backup, w.backedUp = w.leader, true })
	}},
	{"the backup is restored", func(w *world) bool {
		return w.backedUp && spend(&w.faults, func() {
			w.leader = w.backup
			w.backup, w.backedUp = store{}, false
			w.tried, w.confirming, w.confirmation = false, false, modelLease{}
			w.relist()
		})
	}},
	{"the export is deleted", func(w *world) bool {
		return w.leader.export != absent && spend(&w.faults, func() { w.leader.export = absent })
	}},
	{"creates are refused", func(w *world) bool { return !w.blocked && spend(&w.faults, func() { w.blocked = true }) }},
	{"the reader restarts", func(w *world) bool { return spend(&w.faults, w.relist) }},
}

func (p protocol) work() []step {
	return []step{
		{"the owner publishes", func(w *world) bool {
			w.tried = true
			switch {
			case w.source != absent && (!w.blocked || w.leader.export != absent):
				w.leader.export = w.source
			case w.source == absent && w.leader.export > 0:
				w.leader.export = withdrawn
			case w.source == absent:
				w.leader.export = absent
			}
			return true
		}},
		{"the owner gathers a confirmation", func(w *world) bool {
			return w.tried && !w.confirming && spend(&w.confirmations, func() {
				w.confirming, w.confirmation = true, modelLease{w.leader.lease.count + 1, w.source != absent}
			})
		}},
		{"the confirmation arrives", func(w *world) bool {
			return when(w.confirming, func() {
				w.leader.lease = w.confirmation
				w.confirming, w.confirmation = false, modelLease{}
			})
		}},
		{"the reader's cache catches up", func(w *world) bool {
			return when(w.seen != w.leader.export, func() {
				w.seen, w.fromList, w.judged = w.leader.export, false, false
			})
		}},
		{"the reader reads the Lease", func(w *world) bool {
			return when(w.poll == 0, func() {
				w.poll, w.answer, w.list = 1, w.leader.lease, w.list.BeforePoll()
				if w.judged && w.seen == absent {
					w.absence = w.absence.BeforePoll()
				}
			})
		}},
		{"the reader hears the answer", func(w *world) bool { return when(w.poll == 1, func() { p.hear(w) }) }},
		{"the reader judges", func(w *world) bool { p.judge(w); return true }},
	}
}

func (p protocol) hear(w *world) {
	rises := int(w.answer.count - w.heard.count)
	if p.oneRise {
		rises *= 2
	}
	if p.noBaseline && w.judged && w.seen == absent {
		w.absence = w.absence.BeforePoll().AfterPoll(0)
	}
	w.absence, w.list = w.absence.AfterPoll(rises), w.list.AfterPoll(rises)
	w.poll, w.heard, w.answer = 0, w.answer, modelLease{}
}

func (p protocol) judge(w *world) {
	facts := Facts{Listed: true, FromInitialList: w.fromList && !p.trustLists, Regresses: w.seen < w.derived}
	wait := w.absence
	if w.seen != absent {
		facts.Export = &v1alpha1.ResourceExport{Spec: v1alpha1.ResourceExportSpec{Withdrawn: w.seen == withdrawn}}
		w.absence, wait = ConfirmationWait{}, w.list
	}
	owner := OwnerState{Confirmed: wait.Over(), Wants: w.heard.wants}
	if p.noRoster {
		owner.Wants = w.leader.export > 0 // A live read, in its place.
	}
	switch verdict := Decide(facts, func() OwnerState { return owner }); {
	case verdict == Drop && w.derived != absent && !w.excused:
		w.harm = "a wanted export was dropped"
	case verdict == Use && w.seen < w.derived && !w.excused && !owner.Confirmed:
		w.harm = "an older generation replaced a newer one"
	case verdict == Drop:
		w.derived = absent
	case verdict == Use:
		w.derived = w.seen
	}
	w.judged = true
	if w.source != absent && w.derived == w.source && w.seen == w.source && w.leader.export == w.source {
		w.excused = false
	}
}

// settles reports whether the reader comes to agree with the owner once nothing disturbs them.
func (p protocol) settles(w world, work []step) bool {
	w.blocked, w.confirmations = false, 100
	for range 8 {
		for _, s := range work {
			s.do(&w)
		}
	}
	return w.derived == w.source
}

// explore returns the number of states, and the shortest way to a harm or to a state that never settles.
func (p protocol) explore() (int, string) {
	type origin struct {
		from int32
		by   int8
	}
	work := p.work()
	steps := slices.Concat(work, disturbances)
	start := world{
		changes: 2, faults: 2, confirmations: 3,
		source: 1, latest: 1, tried: true,
		leader: store{export: 1},
		seen:   1, derived: 1, judged: true,
	}
	states, origins, known := []world{start}, []origin{{}}, map[world]struct{}{start: {}}
	for at := 0; at < len(states); at++ {
		w := states[at]
		if w.harm == "" && !p.settles(w, work) {
			w.harm = "the reader never agrees with the owner"
		}
		if w.harm != "" {
			way := []string{w.harm}
			for n := at; n > 0; n = int(origins[n].from) {
				way = slices.Insert(way, 0, steps[origins[n].by].name)
			}
			return len(states), strings.Join(way, "; ")
		}
		for by, s := range steps {
			if next := w; s.do(&next) {
				if _, old := known[next]; !old {
					known[next] = struct{}{}
					states = append(states, next)
					origins = append(origins, origin{int32(at), int8(by)})
				}
			}
		}
	}
	return len(states), ""
}

func TestNoInterleavingDropsAWantedExportOrKeepsAnUnwantedOne(t *testing.T) {
	states, harm := protocol{}.explore()
	t.Logf("%d states", states)
	NewWithT(t).Expect(harm).To(BeEmpty())
}

func TestEachRuleIsNeeded(t *testing.T) {
	for _, weakened := range []protocol{{noRoster: true}, {oneRise: true}, {trustLists: true}, {noBaseline: true}} {
		t.Run(fmt.Sprintf("%+v", weakened), func(t *testing.T) {
			_, harm := weakened.explore()
			t.Log(harm)
			NewWithT(t).Expect(harm).NotTo(BeEmpty())
		})
	}
}
