package catalog

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/problem"
)

// randomCatalog returns a catalog of the set "prod", with instances of some owners.
func randomCatalog(random *rand.Rand, owners ...string) *Catalog {
	c := New("prod")
	for range random.IntN(12) {
		id := random.IntN(8)
		c.Add(&Instance{
			ID:    fmt.Sprint(id),
			Port:  random.Int32N(2),
			Check: Check{Status: []string{Passing, Warning, Critical}[random.IntN(3)]},
			Meta: map[string]string{
				MetaSet:     owners[random.IntN(len(owners))],
				MetaCluster: fmt.Sprint(random.IntN(2)),
				metaSource:  fmt.Sprint(random.Int()),
				metaService: fmt.Sprint(id % 3),
			},
		})
	}
	return c
}

func count(c *Catalog, which func(*Instance) bool) (n int) {
	for _, node := range c.Nodes {
		for _, instance := range ptr.Deref(node, Node{}).Instances {
			if which(instance) {
				n++
			}
		}
	}
	return n
}

func TestAPlanArrivesInOneGoAddsBeforeItRemovesAndSparesOthers(t *testing.T) {
	g := NewWithT(t)
	random := rand.New(rand.NewPCG(8, 8))
	for range 500 {
		existing, wanted := randomCatalog(random, "prod", "prod", "other"), randomCatalog(random, "prod")
		foreign := func(i *Instance) bool { return !existing.Owns(i) }
		passes := func(i *Instance) bool { return existing.Owns(i) && i.Check.Status == Passing }
		others := count(existing, foreign)
		passing := []int{count(existing, passes)}
		changes, problems := existing.Plan(wanted)
		for _, change := range changes {
			existing.Note(change)
			g.Expect(existing.CountOwn()).To(Equal(len(existing.Own())), "its index follows")
			passing = append(passing, count(existing, passes))
		}
		g.Expect(slices.Min(passing)).To(Equal(min(passing[0], passing[len(passing)-1])))
		g.Expect(count(existing, foreign)).To(Equal(others))
		g.Expect(existing.Own()).To(HaveLen(len(wanted.Own()) - len(problems)))
		again, _ := existing.Plan(wanted)
		g.Expect(again).To(BeEmpty())
	}
}

func TestAPlanForOneServiceIsItsPartOfTheWholePlan(t *testing.T) {
	g := NewWithT(t)
	random := rand.New(rand.NewPCG(9, 9))
	service := types.NamespacedName{Name: "0"}
	ofService := func(changes []Change, _ []*problem.Problem) (all []string) {
		for _, change := range changes {
			if change.Instance != nil && change.Instance.Service() == service {
				all = append(all, change.String())
			}
		}
		return all
	}
	for range 500 {
		existing, wanted, part := randomCatalog(random, "prod", "other"), randomCatalog(random, "prod"), New("prod")
		for _, instance := range wanted.Own() {
			if instance.Service() == service {
				part.Add(instance)
			}
		}
		changes, _ := existing.PlanFor(sets.New(service), part)
		g.Expect(ofService(changes, nil)).To(Equal(ofService(existing.Plan(wanted))))
		for _, change := range changes {
			g.Expect(change.Instance == nil || change.Instance.Service() == service).To(BeTrue(), "%s", change)
		}
	}
}

func TestTheCatalogRemembersTheMembers(t *testing.T) {
	g := NewWithT(t)
	c := New("prod")
	status := &v1alpha1.ClusterSetStatus{LeaderUID: "old", Peers: []v1alpha1.Peer{
		{ClusterID: "east", State: v1alpha1.MemberReady, Drained: true},
		{ClusterID: "west", State: v1alpha1.MemberUnreachable, HeldUntil: new(metav1.NewTime(time.Unix(1e9, 0)))},
	}}
	c.AddMembers(status)
	g.Expect(c.StoredStatus("old")).To(BeComparableTo(status))
	g.Expect(c.StoredStatus("rebuilt").LeaderUID).To(BeEquivalentTo("old"))
}
