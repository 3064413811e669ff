package docs

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func expectOneBlockEach[T any](page string, list byBlock[T]) {
	GinkgoHelper()
	for piece := range list {
		var found []string
		for _, block := range blocks(page) {
			if strings.Contains(block, piece) {
				found = append(found, block)
			}
		}
		Expect(found).To(HaveLen(1), "%q must pick one block of %s", piece, page)
	}
}

var _ = Describe("The lists of blocks", func() {
	It("give every block a test, or a reason for having none", func() {
		var forgotten []string
		for _, page := range pages() {
			_, walked := walks[page]
			for _, block := range blocks(page) {
				if !walked && !listed(page, block) {
					forgotten = append(forgotten, page+": "+block)
				}
			}
		}
		Expect(forgotten).To(BeEmpty(), "Add these to test/docs/pages_test.go")
	})

	It("name one block with each entry", func() {
		for page, w := range walks {
			Expect(blocks(page)).NotTo(BeEmpty(), page)
			expectOneBlockEach(page, w.before)
			expectOneBlockEach(page, w.fails)
		}
		for page, list := range runElsewhere {
			expectOneBlockEach(page, list)
		}
		for page, list := range notRun {
			expectOneBlockEach(page, list)
		}
	})

	It("name tests that exist", func() {
		for _, list := range runElsewhere {
			for _, t := range list {
				Expect(strings.Contains(read(t.file), t.text)).To(BeTrue(), "%s no longer has %s", t.file, t.text)
			}
		}
	})
})
