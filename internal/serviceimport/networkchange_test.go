package serviceimport

import (
	"fmt"
	"math/rand/v2"
	"testing"

	. "github.com/onsi/gomega"

	"atoll.dev/atoll/apis/v1alpha1"
)

// changeOne gives one of the facts a random value.
func changeOne(random *rand.Rand, f NetworkFacts) NetworkFacts {
	cidrs := func() (some []string) {
		for range random.IntN(3) {
			some = append(some, fmt.Sprintf("10.0.%d.0/%d", random.IntN(8), 23+random.IntN(2)))
		}
		return some
	}
	switch random.IntN(8) {
	case 0:
		f.OwnCIDRs = cidrs()
	case 1:
		f.OwnNodes = []string{"a-name", fmt.Sprintf("10.0.%d.1", random.IntN(8))}
	case 2:
		f.Granted = map[string][]string{"east": cidrs(), "north": cidrs()}
	case 3:
		f.Direct = []string{"east"}[:random.IntN(2)]
	case 4:
		f.Tunnelled = map[string][]string{"east": cidrs()}
	case 5:
		f.Tunnelled = nil
	case 6:
		f.ReachableCIDRs = cidrs()
	case 7:
		lost := v1alpha1.UnreachedNode{Name: fmt.Sprint(random.IntN(2)), PodCIDRs: cidrs()}
		f.Unreached = map[string][]v1alpha1.UnreachedNode{"east": {lost}}
	}
	return f
}

func shardAt(address string) *v1alpha1.ResourceExportSpec {
	return &v1alpha1.ResourceExportSpec{
		ClusterID: "east",
		Endpoints: &v1alpha1.Shard{Groups: []v1alpha1.EndpointGroup{{Addresses: []string{address}}}},
	}
}

func TestAChangeTouchesEveryEndpointThatIsThenUsedOtherwise(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(1, 0))
	var before NetworkFacts
	var differed int
	for range 2000 {
		after := changeOne(random, before)
		for n := range 8 {
			address := fmt.Sprintf("10.0.%d.1", n)
			verdict := func(f NetworkFacts) string {
				return fmt.Sprint(NewNetworks(f).leaveOut("east", []string{address}, &v1alpha1.Unopened{Node: "n"}))
			}
			if verdict(before) != verdict(after) {
				differed++
				g.Expect(before.ChangeTo(&after).Touches(shardAt(address))).
					To(BeTrue(), "%s, from %+v to %+v", address, before, after)
			}
		}
		before = after
	}
	g.Expect(differed).To(BeNumerically(">", 1000))
}

func TestANewNodeTouchesOnlyItsOwnRange(t *testing.T) {
	before := NetworkFacts{Granted: map[string][]string{"east": {"10.0.0.0/24"}}}
	after := NetworkFacts{Granted: map[string][]string{"east": {"10.0.0.0/23"}}}
	g, change := NewWithT(t), before.ChangeTo(&after)
	g.Expect(change.Touches(shardAt("10.0.1.1"))).To(BeTrue())
	g.Expect(change.Touches(shardAt("10.0.0.1"))).To(BeFalse())
	g.Expect(change.Touches(shardAt("no address"))).To(BeFalse())
}
