package export

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	. "github.com/onsi/gomega"
	discoveryv1 "k8s.io/api/discovery/v1"
)

// shuffle is some endpoints that stay, move, come and die among a few shards.
type shuffle struct {
	writes         []Write
	staying, dying []string

	mu    sync.Mutex
	state map[string][]discoveryv1.Endpoint
}

func newShuffle(random *rand.Rand) *shuffle {
	const shardCount, absent = 4, 4
	s := &shuffle{writes: make([]Write, shardCount), state: map[string][]discoveryv1.Endpoint{}}
	for n := range 8 {
		e := discoveryv1.Endpoint{Addresses: []string{fmt.Sprint(n)}}
		from, to := random.IntN(shardCount+1), random.IntN(shardCount+1)
		if to != absent {
			s.writes[to].After = append(s.writes[to].After, e)
		}
		if from == absent {
			continue
		}
		s.writes[from].Before = append(s.writes[from].Before, e)
		if to == absent {
			s.dying = append(s.dying, e.Addresses[0])
		} else {
			s.staying = append(s.staying, e.Addresses[0])
		}
	}
	for i := range s.writes {
		w := &s.writes[i]
		w.Name, w.EndsTraffic = fmt.Sprint(i), len(w.Before) > 0 && len(w.After) == 0
		s.state[w.Name] = w.Before
	}
	return s
}

// apply makes a write, and returns the addresses that are then in any shard.
func (s *shuffle) apply(w Write) (present []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state[w.Name] = w.After
	for _, endpoints := range s.state {
		for _, e := range endpoints {
			present = append(present, e.Addresses[0])
		}
	}
	return present
}

// run returns what was present after each write, in no order, and at the end.
func (s *shuffle) run(refused func(Write) bool) (history [][]string, last []string) {
	seen := make(chan []string, 2*len(s.writes))
	WriteInOrder(s.writes, func(w Write) (string, error) {
		if refused(w) {
			return "", errors.New("refused")
		}
		seen <- s.apply(w)
		return "", nil
	})
	close(seen)
	for present := range seen {
		history = append(history, present)
	}
	return history, s.apply(Write{Name: "none"})
}

func TestNoOrderOfWritesLosesAnEndpointThatStays(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(4, 4))
	for range 500 {
		s := newShuffle(random)
		before := slices.ContainsFunc(s.writes, func(w Write) bool { return len(w.Before) > 0 })
		after := slices.ContainsFunc(s.writes, func(w Write) bool { return len(w.After) > 0 })

		history, _ := s.run(func(Write) bool { return false })
		for _, present := range history {
			g.Expect(present).To(ContainElements(s.staying))
			g.Expect(len(present) > 0 || !before || !after).To(BeTrue(), "there was a moment without endpoints")
		}
		for _, w := range s.writes {
			g.Expect(s.state[w.Name]).To(ConsistOf(w.After))
		}
	}
}

func TestARefusedCreateKeepsTheLiveAndNoneOfTheDead(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(6, 6))
	for range 500 {
		s := newShuffle(random)
		history, last := s.run(func(w Write) bool { return len(w.Before) == 0 })
		for _, present := range history {
			g.Expect(present).To(ContainElements(s.staying))
		}
		g.Expect(last).NotTo(ContainElement(BeElementOf(append(s.dying, "none"))))
	}
}

func TestWritesThatMoveNothingDoNotWaitForEachOther(t *testing.T) {
	writes := make([]Write, writesAtOnce)
	for i := range writes {
		writes[i].Name = fmt.Sprint(i)
	}
	var begun sync.WaitGroup
	begun.Add(len(writes))
	done := make(chan Outcome)
	go func() {
		done <- WriteInOrder(writes, func(Write) (string, error) {
			begun.Done()
			begun.Wait()
			return "", nil
		})
	}()
	NewWithT(t).Eventually(done, "10s").Should(Receive(HaveField("Done", HaveLen(len(writes)))))
}
