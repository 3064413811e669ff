package consul

import (
	"testing"

	. "github.com/onsi/gomega"

	"atoll.dev/atoll/internal/consul/catalog"
)

func catalogOf(ids ...string) *catalog.Catalog {
	c := catalog.New("prod")
	for _, id := range ids {
		c.Add(&catalog.Instance{ID: id, Meta: map[string]string{catalog.MetaSet: "prod", catalog.MetaCluster: "east"}})
	}
	return c
}

func TestARereadDoesNotUndoWhatWasWrittenMeanwhile(t *testing.T) {
	for name, c := range map[string]struct {
		found, want []string
		news        bool
	}{
		"it has missed the writes":        {found: []string{"stays", "dies"}, want: []string{"stays", "new"}},
		"it has seen them":                {found: []string{"stays", "new"}, want: []string{"stays", "new"}},
		"someone has removed an instance": {found: []string{"dies"}, want: []string{"new"}, news: true},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			r := &reread{done: make(chan struct{}), found: catalogOf(c.found...)}
			m := &mirror{Catalog: catalogOf("stays", "dies"), reread: r}
			changes, _ := m.Plan(catalogOf("stays", "new"))
			for _, change := range changes {
				m.Note(change)
			}
			m.wrote(changes)
			g.Expect(m.takeReread()).To(BeFalse(), "it has not ended")

			close(r.done)
			g.Expect(m.takeReread()).To(Equal(c.news))
			g.Expect(m.Same(catalogOf(c.want...))).To(BeTrue())
		})
	}
}
