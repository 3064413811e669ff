package replicas

import (
	"crypto/rand"
	"testing"

	. "github.com/onsi/gomega"
)

// siblings are replicas that look at the Leases in turn.
type siblings struct {
	leases  Replicas
	watches map[string]*Watch
}

func newSiblings(names ...string) siblings {
	s := siblings{Replicas{}, map[string]*Watch{}}
	for _, name := range names {
		s.start(name)
	}
	for _, name := range names {
		s.look(name, names...)
	}
	return s
}

func (s siblings) start(name string) {
	s.watches[name] = &Watch{Self: name, NewIncarnation: rand.Text}
	s.look(name)
}

func (s siblings) look(name string, linked ...string) {
	var r Report
	r.Incarnation, r.Lost = s.watches[name].Look(s.leases, linked)
	s.leases[name] = r
}

func beOnly(names ...string) OmegaMatcher {
	all := []OmegaMatcher{HaveLen(len(names))}
	for _, name := range names {
		all = append(all, HaveKey(name))
	}
	return And(all...)
}

func TestADeadSiblingIsOutUntilItStartsAgain(t *testing.T) {
	g, s := NewWithT(t), newSiblings("a", "b")
	s.look("a")
	g.Expect(s.leases.Serving()).To(beOnly("a"))

	s.start("a") // The news outlasts the one that brought it.
	g.Expect(s.leases.Serving()).To(beOnly("a"))
	s.start("b")
	g.Expect(s.leases.Serving()).To(beOnly("a", "b"))
}

func TestTwoThatOnlyLostEachOtherBothServeAndComeToRest(t *testing.T) {
	g, s := NewWithT(t), newSiblings("a", "b")
	for range 3 {
		s.look("a")
		s.look("b")
	}
	settled := s.leases["a"]
	s.look("a")
	g.Expect(s.leases["a"]).To(Equal(settled))
	g.Expect(s.leases.Serving()).To(beOnly("a", "b"))
}

func TestOneThatDrainsServesOnlyWhileNoOtherCan(t *testing.T) {
	g := NewWithT(t)
	all := Replicas{"a": {Incarnation: "1", Draining: true, Linked: []string{"north"}}, "b": {Incarnation: "2"}}
	g.Expect(all.Serving()).To(beOnly("b"))
	g.Expect(Covered(all, "a")).To(BeFalse())
	all["b"] = Report{Incarnation: "2", Linked: []string{"north"}}
	g.Expect(Covered(all, "a")).To(BeTrue())
	delete(all, "b")
	g.Expect(all.Serving()).To(beOnly("a"))
	g.Expect(Covered(all, "a")).To(BeTrue())
}

func TestAPeerIsUnreachedOnlyOnceEveryReplicaSaysSo(t *testing.T) {
	g := NewWithT(t)
	failed := Report{Unreached: map[string]string{"east": "no answer"}}
	down, known := Replicas{"a": failed, "b": {}}.Reach("east")
	g.Expect(down == nil && !known).To(BeTrue())
	down, known = Replicas{"a": failed, "b": {Linked: []string{"east"}}}.Reach("east")
	g.Expect(down == nil && known).To(BeTrue())
	down, _ = Replicas{"a": failed, "b": failed}.Reach("east")
	g.Expect(down.Message).To(ContainSubstring("no answer"))
}

func TestPortsAreRanges(t *testing.T) {
	g, ports := NewWithT(t), PortsOf([]int32{7, 3, 1, 2, 3})
	g.Expect(ports).To(Equal(Ports{{1, 3}, {7, 7}}))
	for port := range int32(9) {
		g.Expect(ports.Has(port)).To(Equal(port >= 1 && port <= 3 || port == 7))
	}
}
