package corefile

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

const usual = ".:53 {\n    kubernetes cluster.local\n    reload\n}\n"

func TestAPatchIsRepeatableAndReversible(t *testing.T) {
	for name, original := range map[string]string{
		"as kubeadm writes it":       usual,
		"without a last line break":  strings.TrimSpace(usual),
		"with CRLF":                  strings.ReplaceAll(usual, "\n", "\r\n"),
		"with a byte order mark":     "\uFEFF" + usual,
		"with the zone in a comment": usual + "# one day: clusterset.local",
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			first, err := Patch(original, "10.96.0.1")
			g.Expect(first, err).To(ContainSubstring("\nclusterset.local:53 {"))
			g.Expect(strings.LastIndex(first, "\uFEFF")).To(BeNumerically("<=", 0))
			moved, err := Patch(first, "10.96.0.2")
			g.Expect(moved, err).To(Equal(strings.Replace(first, "10.96.0.1", "10.96.0.2", 1)))
			g.Expect(Revert(moved)).To(Equal(original))
			g.Expect(Reloads(moved)).To(BeTrue())
		})
	}
}

func TestTheStanzaTakesThePortOfTheRootZone(t *testing.T) {
	stanza := Stanza("example.org:54 {\n}\n  .:5353 {\n}", "fd00::a")
	NewWithT(t).Expect(stanza).To(HavePrefix("clusterset.local:5353 {"))
}

func TestWhatIsNotOursIsNotPatchedOver(t *testing.T) {
	g := NewWithT(t)
	_, err := Patch(usual+"ClusterSet.Local:53 {\n    forward . 10.0.0.9\n}\n", "10.96.0.1")
	g.Expect(err).To(MatchError(ContainSubstring("names clusterset.local already")))
	_, err = Revert(begin + "\n" + usual)
	g.Expect(err).To(MatchError(ContainSubstring("only one of the lines")))
}
