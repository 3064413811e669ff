package consul

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"atoll.dev/atoll/internal/consul/catalog"
)

func TestAChangeThatStaysStaleIsReported(t *testing.T) {
	g, now := NewWithT(t), time.Now()
	stale := []catalog.Change{{
		Verb: catalog.Deregister, Node: &catalog.Node{Name: "east"}, Instance: &catalog.Instance{ID: "cart"},
	}}
	var s staleChanges
	g.Expect(s.update(stale, now)).To(BeEmpty())
	g.Expect(s.update(stale, now.Add(stuckAfter))).To(ConsistOf(MatchError(ContainSubstring("deregister cart"))))
	g.Expect(s.update(nil, now.Add(2*stuckAfter))).To(BeEmpty())
	g.Expect(s.update(stale, now.Add(3*stuckAfter))).To(BeEmpty(), "it went through in between")
}
