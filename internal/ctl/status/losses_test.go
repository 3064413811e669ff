package status

import (
	"testing"

	. "github.com/onsi/gomega"

	"atoll.dev/atoll/internal/serviceimport/routing"
)

func TestLossesCountOnlyWhatACallerCouldStillUse(t *testing.T) {
	silent := routing.Tally{{ClusterID: "south", Reason: routing.Unreachable}}
	cart := &Service{Name: "cart", Clusters: []Endpoints{
		{ClusterID: "east", Ready: 2},
		{ClusterID: "west", Ready: 1},
		{ClusterID: "south", Ready: 5, LeftOut: silent},
	}}
	untouched := &Service{Name: "db", Clusters: []Endpoints{{ClusterID: "west", Ready: 1}}}
	exports := []Access{
		{Name: "cart", Exporter: "east", Admitted: []string{"north", "west"}},
		{Name: "cart", Exporter: "west", Admitted: []string{"east"}},
		{Name: "cart", Exporter: "south", Admitted: []string{"north"}},
	}
	NewWithT(t).Expect(Losses([]*Service{cart, untouched}, exports, "east")).To(ConsistOf(And(
		HaveField("Lost", 2), HaveField("Left", 1), HaveField("Stranded", ConsistOf("north")),
	)))
}
