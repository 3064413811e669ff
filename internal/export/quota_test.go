package export

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"atoll.dev/atoll/apis/v1alpha1"
)

func TestWhenAQuotaIsReached(t *testing.T) {
	for sentence, c := range map[string]struct {
		quota v1alpha1.Quota
		usage Usage
		// raise is the field that the refusal names, if there is one.
		raise string
	}{
		"just under both defaults":   {usage: Usage{Exports: 49_999, Bytes: 128<<20 - 1}},
		"at the default of exports":  {usage: Usage{Exports: 50_000}, raise: "spec.quota.exports"},
		"at the default of bytes":    {usage: Usage{Bytes: 128 << 20}, raise: "spec.quota.mebibytes"},
		"under a limit that was set": {quota: v1alpha1.Quota{Exports: 60_000}, usage: Usage{Exports: 50_000}},
		"raising one limit leaves the other": {
			quota: v1alpha1.Quota{Exports: 60_000}, usage: Usage{Bytes: 128 << 20}, raise: "spec.quota.mebibytes",
		},
	} {
		t.Run(sentence, func(t *testing.T) {
			g := NewWithT(t)
			member := &v1alpha1.MemberCluster{Spec: v1alpha1.MemberClusterSpec{Quota: c.quota}}
			if c.raise == "" {
				g.Expect(c.usage.Check(member)).To(Succeed())
				g.Expect(c.usage.Fraction(member)).To(BeNumerically("<", 1))
			} else {
				g.Expect(c.usage.Check(member)).To(MatchError(ContainSubstring(c.raise)))
				g.Expect(c.usage.Fraction(member)).To(Equal(1.0))
			}
		})
	}
}

func TestAMeterFollowsEachMembersExports(t *testing.T) {
	g := NewWithT(t)
	east := &v1alpha1.ResourceExport{Spec: v1alpha1.ResourceExportSpec{ClusterID: "east", Withdrawn: true}}
	west := &v1alpha1.ResourceExport{Spec: v1alpha1.ResourceExportSpec{ClusterID: "west"}}
	var meter Meter
	before := meter.Measure([]*v1alpha1.ResourceExport{east, west})

	grown := east.DeepCopy()
	grown.Annotations = map[string]string{"note": strings.Repeat("x", 1000)}
	after := meter.Measure([]*v1alpha1.ResourceExport{grown, west})
	g.Expect(after["east"].Exports).To(BeEquivalentTo(1))
	g.Expect(after["east"].Bytes).To(BeNumerically(">", before["east"].Bytes+1000))
	g.Expect(after["west"]).To(Equal(before["west"]))

	g.Expect(meter.Measure(nil)).To(BeEmpty())
}
