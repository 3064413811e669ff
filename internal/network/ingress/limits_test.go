package ingress

import (
	"net/netip"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/access"
)

func TestAnOpeningAdmitsWhomAnyOfItsServicesDoes(t *testing.T) {
	g, table, now := NewWithT(t), NewTable("n"), time.Now()
	west, north := netip.MustParsePrefix("10.2.0.0/16"), netip.MustParsePrefix("10.3.0.0/16")
	restrictions := func() []Restriction {
		return table.Restrictions(&v1alpha1.ClusterSet{}, map[string][]netip.Prefix{"west": {west}, "north": {north}})
	}
	only := func(from ...netip.Prefix) []Restriction {
		return []Restriction{{Openings: []Opening{http("10.0.0.1")}, From: from}}
	}
	pod, toWest := sliceOf("n", "10.0.0.1", "10.0.0.1"), &access.Rule{Listed: []string{"west"}}

	g.Expect(table.Set(a, pod, toWest, now)).To(ConsistOf(http("10.0.0.1")))
	g.Expect(restrictions()).To(Equal(only(west)))
	table.Set(b, pod, &access.Rule{Listed: []string{"north"}}, now)
	g.Expect(restrictions()).To(Equal(only(north, west)))
	table.Set(b, pod, nil, now)
	g.Expect(restrictions()).To(BeEmpty())
	table.Set(b, nil, nil, now)
	g.Expect(restrictions()).To(Equal(only(west)))

	table.Set(a, nil, nil, now)
	g.Expect(restrictions()).To(Equal(only(west)), "it is still open for a while")
	table.Expire(now.Add(CloseAfter))
	g.Expect(restrictions()).To(BeEmpty())

	g.Expect(table.Set(a, sliceOf("another", "10.0.1.1"), toWest, now)).To(BeEmpty(), "its own Node opens it")
}
