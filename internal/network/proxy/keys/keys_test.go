package keys

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"atoll.dev/atoll/apis/v1alpha1"
)

func generate(g Gomega) string {
	entry, err := Generate()
	g.Expect(err).NotTo(HaveOccurred())
	return string(entry)
}

func TestAKeyIsTheSameHoweverItWasSaved(t *testing.T) {
	g := NewWithT(t)
	clean := generate(g)
	want, err := Parse([]byte(clean))
	g.Expect(err).NotTo(HaveOccurred())
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	for _, saved := range []string{"\ufeff" + clean, crlf, "# Ours.\n" + clean + "\n"} {
		g.Expect(Parse([]byte(saved))).To(HaveField("Public", want.Public))
	}
}

func TestASpoiltNextKeyCostsNothing(t *testing.T) {
	g := NewWithT(t)
	all, invalid := Read(&corev1.Secret{Data: map[string][]byte{Current: []byte(generate(g)), Next: []byte("hunter2")}})
	g.Expect(all).To(HaveLen(1))
	g.Expect(invalid.Reason).To(Equal(v1alpha1.ReasonInvalidKey))
	g.Expect(invalid.Message).To(And(ContainSubstring(Next), Not(ContainSubstring("hunter2"))))
}
