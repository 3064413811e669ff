package corefile

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func FuzzPatch(f *testing.F) {
	stanza := begin + "\n" + Stanza(usual, "10.96.0.9") + end + "\n"
	for _, seed := range []string{
		"",
		usual,
		strings.TrimSpace(usual),
		strings.ReplaceAll(stanza+usual, "\n", "\r\n"),
		"\uFEFF" + usual,
		"\uFEFF" + stanza + usual,
		"dns://.:5353 {\n}\nimport custom/*.server\n",
		usual + "clusterset.local:53 {\n}\n",
		usual + strings.TrimSpace(stanza),
		stanza + usual + stanza,
		begin + "\n" + usual,
		usual + end + "\n",
		begin + "\n" + usual + stanza,
		begin + "-extras\n" + usual + end + "-extras\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, original string) {
		const address, otherAddress = "10.96.0.1", "fd00::a"
		g := NewWithT(t)

		reverted, revertErr := Revert(original)
		patched, patchErr := Patch(original, address)
		if revertErr != nil {
			g.Expect(Patched(original)).To(BeTrue(), "only a damaged stanza stops Revert")
			g.Expect(patchErr).To(HaveOccurred(), "a damaged stanza is not patched over")
			return
		}
		g.Expect(reverted).To(Equal(outsideStanzas(original)), "Revert removes the stanzas and nothing else")
		g.Expect(Patched(reverted)).To(BeFalse())
		if Serves(reverted) {
			g.Expect(patchErr).To(HaveOccurred(), "someone else's zone is not patched over")
			return
		}

		g.Expect(patchErr).NotTo(HaveOccurred())
		g.Expect(Patched(patched)).To(BeTrue())
		g.Expect(Serves(patched)).To(BeTrue())
		g.Expect(Forwards(patched, address)).To(BeTrue())
		g.Expect(outsideStanzas(patched)).To(Equal(reverted), "Patch keeps all other text")
		g.Expect(Patch(patched, address)).To(Equal(patched), "Patch is idempotent")
		g.Expect(Revert(patched)).To(Equal(reverted), "Revert undoes Patch")

		moved, err := Patch(patched, otherAddress)
		g.Expect(moved, err).To(Equal(strings.Replace(patched, address, otherAddress, 1)), "only the address moves")
	})
}

// outsideStanzas is a model of Revert that uses no regular expression. A stanza runs
// from a begin line to the next end line, and has no other begin line in it.
func outsideStanzas(corefile string) string {
	kept, rest := splitByteOrderMark(corefile)
	var open string
	for line := range strings.Lines(rest) {
		switch {
		case startsWithMarker(strings.TrimLeft(line, " \t"), begin):
			kept += open
			open = line
		case open == "":
			kept += line
		case hasMarker(line, end):
			open = ""
		default:
			open += line
		}
	}
	return kept + open
}

func startsWithMarker(text, marker string) bool {
	rest, found := strings.CutPrefix(text, marker)
	return found && (rest == "" || strings.ContainsAny(rest[:1], ": \t\r\n"))
}

func hasMarker(line, marker string) bool {
	for i := range line {
		if startsWithMarker(line[i:], marker) {
			return true
		}
	}
	return false
}
