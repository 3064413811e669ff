//go:build compat

package surface

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("The changelog", func() {
	const (
		breaking   = "\n### Breaking\n\n"
		unreleased = "# Changelog\n\n## Unreleased\n"
		second     = "\n## v2 (bbbbbbb)\n"
		first      = "\n## aaaaaaa\n"
		entry      = "- `ctl drain --wait`: it never waited.\n  Upgrade: leave it out.\n"
	)
	breaks := []Break{{"ctl drain --wait", "is gone"}}

	DescribeTable("excuses a break",
		func(changelog, release string) {
			notices := must(NoticesSince(changelog, release))
			Expect(notices.Unexcused(breaks)).To(BeEmpty())
			Expect(notices.Faults(breaks)).To(BeEmpty())
		},
		Entry("that is unreleased", unreleased+breaking+entry+first, "aaaaaaa"),
		Entry("that a later release has made", unreleased+second+breaking+entry+first, "aaaaaaa"),
		Entry("after an entry with no name", unreleased+breaking+"- Slower. Upgrade: wait.\n"+entry+first, "aaaaaaa"),
	)

	DescribeTable("does not excuse a break",
		func(changelog string) {
			Expect(must(NoticesSince(changelog+first, "bbbbbbb")).Unexcused(breaks)).To(Equal(breaks))
		},
		Entry("by an entry of the release itself", unreleased+second+breaking+entry),
		Entry("under another heading", unreleased+breaking+"### Changed\n\n"+entry+second),
		Entry("without a step", unreleased+breaking+"- `ctl drain --wait`: it never waited.\n"+second),
		Entry("with an empty step", unreleased+breaking+"- `ctl drain --wait`: it never waited. Upgrade: .\n"+second),
		Entry("without a reason", unreleased+breaking+"- `ctl drain --wait`: Upgrade: leave it out.\n"+second),
		Entry("by the next entry's step", unreleased+breaking+"- `ctl drain --wait`: why.\n- X. Upgrade: y.\n"+second),
		Entry("by its parent's name", unreleased+breaking+"- `ctl drain`: why. Upgrade: how.\n"+second),
		Entry("by a mention", unreleased+breaking+"- `ctl`: why. Upgrade: use `ctl drain --wait`: so.\n"+second),
	)

	It("takes several names in one entry", func() {
		notices := must(NoticesSince(unreleased+breaking+"- `a`, `b`,\n  `c`: why. Upgrade: how.\n"+first, "aaaaaaa"))
		Expect(notices).To(ConsistOf(HaveField("Names", []string{"a", "b", "c"})))
	})

	It("has a fault where an unreleased entry names what is not broken, or has no step", func() {
		notices := must(NoticesSince(unreleased+breaking+entry+"- It is slower.\n"+first, "aaaaaaa"))
		Expect(notices.Faults(nil)).To(ConsistOf(ContainSubstring("is not broken"), ContainSubstring("needs a reason")))
	})

	It("needs a section for each release", func() {
		Expect(NoticesSince(unreleased+first, "bbbbbbb")).Error().To(MatchError(ContainSubstring("## bbbbbbb")))
	})
})
