package simulate

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
)

var (
	faultCount = flag.Int("faults", 2*faultsInRun, "how many faults to simulate")
	firstSeed  = flag.Uint64("seed", 1, "the seed of the first run; each next run takes the next")
)

const (
	// faultsInRun keeps a replay short.
	faultsInRun   = 250
	faultsInRound = 20
	// convergeWithin is for all that follows the last fault: a reconnect, two confirmations, and a withdrawal.
	convergeWithin = longestFault + 4*lease
)

func TestSimulate(t *testing.T) {
	if *faultCount < 1 {
		t.Fatalf("cannot simulate %d faults: ask for 1 or more", *faultCount)
	}
	runs := uint64((*faultCount + faultsInRun - 1) / faultsInRun)
	fmt.Printf("Simulating %d faults for each seed from %d to %d.\n", faultsInRun, *firstSeed, *firstSeed+runs-1)
	for seed := *firstSeed; seed < *firstSeed+runs; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			if w := simulate(t, seed, faultsInRun); w.violation != nil {
				t.Errorf("%s\n%v\nTo replay: make simulate SEED=%d FAULTS=%d",
					strings.Join(w.story, "\n"), w.violation, seed, faultsInRun)
			}
		})
	}
}

func TestASeedReplaysItsRun(t *testing.T) {
	for _, seed := range []uint64{1, 2} {
		first, second := simulate(t, seed, 50), simulate(t, seed, 50)
		NewWithT(t).Expect(second.story).To(Equal(first.story))
		NewWithT(t).Expect(second.leader.store.objects).To(Equal(first.leader.store.objects))
	}
}

// simulate stops after the round that has a violation. The story is then that round's.
func simulate(t *testing.T, seed uint64, faults int) (w *world) {
	synctest.Test(t, func(*testing.T) {
		w = newWorld(seed)
		w.converge()
		w.backup = w.leader.store.backUp()
		for faults > 0 && w.violation == nil {
			count := min(1+w.IntN(faultsInRound), faults)
			w.story, faults = nil, faults-count
			w.round(count)
		}
	})
	return w
}

func (w *world) round(faults int) {
	w.forgetful = w.IntN(2) == 0
	for range faults {
		for range w.IntN(3) {
			pick(w.Rand, w.members).act()
			w.pause()
		}
		if w.forgetful && w.IntN(4) == 0 {
			w.tell("the leader is backed up")
			w.backup = w.leader.store.backUp()
		}
		w.spoil()
		w.pause()
		if w.violation != nil {
			return
		}
	}

	w.tell("the faults run out")
	w.faulty.stop()
	if !w.forgetful { // The docs name the other case as a limit.
		w.await(w.deadEndpoint)
	}
	for _, s := range w.stores() {
		s.refusingUntil = time.Time{}
	}
	w.converge()
	w.expectQuiet()
}

// pause mostly lets only a few tasks run, so that what comes next meets the last thing half done.
func (w *world) pause() {
	if w.IntN(3) == 0 {
		w.runFor(w.upTo(lease))
		return
	}
	limit := time.Now().Add(time.Second)
	for range w.IntN(40) {
		w.step(limit)
	}
}

// await is oracle 2.
func (w *world) await(difference func() error) {
	deadline := time.Now().Add(convergeWithin)
	for err := difference(); err != nil && w.violation == nil; err = difference() {
		if time.Now().After(deadline) {
			w.violate(2, "%v", err)
		}
		w.runFor(settings.Heartbeat())
	}
}

// converge waits until the faults have run out, and owners have confirmed all that they left.
func (w *world) converge() {
	w.runFor(max(time.Until(w.faultsEnd), 0) + 2*lease)
	w.await(w.difference)
	w.tell("the set has converged")
	w.noteConverged()
}

// expectQuiet is oracle 4.
func (w *world) expectQuiet() {
	w.quiet = true
	m := pick(w.Rand, w.members)
	w.tell("the controllers of %s and of the leader restart", m.id)
	m.restart()
	w.leader.restart()
	w.runFor(lease)
	w.quiet = false
}
