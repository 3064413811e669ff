package catalog

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
)

// some returns a catalog of the set "prod", with instances of some owners.
func some(random *rand.Rand, owners ...string) *Catalog {
	c := New("prod")
	for range random.IntN(12) {
		c.Add(&Instance{
			ID: fmt.Sprint(random.IntN(8)), Port: random.Int32N(2), Check: Check{Status: []string{Passing, Warning, Critical}[random.IntN(3)]},
			Meta: map[string]string{MetaSet: owners[random.IntN(len(owners))], MetaCluster: fmt.Sprint(random.IntN(2)), metaSource: fmt.Sprint(random.Int())},
		})
	}
	return c
}

func TestAPlanArrivesInOneGoAddsBeforeItRemovesAndSparesOthers(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(8, 8))
	for range 500 {
		standing, wanted := some(random, "prod", "prod", "other"), some(random, "prod")
		count := func(which func(*Instance) bool) (n int) {
			for _, node := range standing.Nodes {
				if node != nil {
					n += len(slices.DeleteFunc(slices.Collect(maps.Values(node.Instances)), func(i *Instance) bool { return !which(i) }))
				}
			}
			return n
		}
		foreign := func(i *Instance) bool { return !standing.Owns(i) }
		passes := func(i *Instance) bool { return standing.Owns(i) && i.Check.Status == Passing }
		others, passing := count(foreign), []int{count(passes)}
		changes, problems := standing.Plan(wanted)
		for _, change := range changes {
			standing.Note(change, 1)
			passing = append(passing, count(passes))
		}
		g.Expect(slices.Min(passing)).To(Equal(min(passing[0], passing[len(passing)-1])))
		g.Expect(count(foreign)).To(Equal(others))
		g.Expect(standing.Own()).To(HaveLen(len(wanted.Own()) - len(problems)))
		again, _ := standing.Plan(wanted)
		g.Expect(again).To(BeEmpty())
	}
}

func TestTheCatalogRemembersWhatWasBelieved(t *testing.T) {
	g, c := NewWithT(t), New("prod")
	belief := &v1alpha1.ClusterSetStatus{LeaderUID: "old", Peers: []v1alpha1.Peer{
		{ClusterID: "east", State: v1alpha1.MemberReady, Drained: true},
		{ClusterID: "west", State: v1alpha1.MemberUnreachable, HeldUntil: new(metav1.NewTime(time.Unix(1e9, 0)))},
	}}
	c.AddMembers(belief)
	g.Expect(c.Belief("old")).To(BeComparableTo(belief))
	g.Expect(c.Belief("rebuilt").LeaderUID).To(BeEquivalentTo("old"))
}

func TestThePortThatIsRegistered(t *testing.T) {
	for text, want := range map[string]string{"": "http", " Metrics ": "metrics", "80": "http", "8443": ":8443", "0": "", "65536": "", "grpc": ""} {
		read := annotations{ResourceImportSpec: &v1alpha1.ResourceImportSpec{
			Service: &v1alpha1.ServiceInfo{Annotations: map[string]string{AnnotationPort: text}, Ports: []mcs.ServicePort{{Name: "metrics", Port: 9090}, {Name: "http", Port: 80}}},
			Clusters: []v1alpha1.Contributor{
				{ClusterID: "east", Ports: map[string]string{"metrics": "metrics", "http": "http"}}, {ClusterID: "west", Ports: map[string]string{"web": "http"}},
			},
		}}
		g := NewWithT(t)
		g.Expect(read.port()).To(Equal(want), text)
		if want == "" {
			g.Expect(read.problems).NotTo(BeEmpty(), text)
		} else {
			g.Expect(read.problems).To(BeEmpty(), text)
		}
	}
}
