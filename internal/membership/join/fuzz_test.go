package join

import (
	"bytes"
	"strings"
	"testing"
	"unicode/utf8"

	. "github.com/onsi/gomega"

	"atoll.dev/atoll/internal/textfile"
)

// A fuzzed text has placeholder where the token goes, so that the fuzzer can move the token but not change it.
const placeholder = "$TOKEN"

// token has the size and the three parts of a ServiceAccount's. The last is what makes it a secret.
var token = strings.Repeat("HEADER", 15) + "." + strings.Repeat("CLAIMS", 80) + "." + strings.Repeat("SIGNED", 57)

func FuzzReadFile(f *testing.F) {
	const plain = `apiVersion: multicluster.atoll.dev/v1alpha1
kind: JoinFile
clusterSet: prod
clusterID: east
server: https://hub.example.com:6443
namespace: atoll-leader
token: $TOKEN
expiresAt: "2030-01-02T03:04:05Z"
`
	file, withCA := sample(NewWithT(f))
	for _, seed := range []string{
		plain,
		strings.Replace(withCA, file.Token, placeholder, 1),
		strings.ToUpper(plain),
		"---\n" + plain + "...\n",
		plain + "---\n" + plain,
		plain + "Token: $TOKEN\n",
		plain[:len(plain)-9],
		strings.Replace(plain, "token: $TOKEN", "token: >\n  $TOKEN", 1),
		strings.Replace(plain, "token: $TOKEN", "token: $TOKEN more", 1),
		strings.Replace(plain, "token: $TOKEN", "token: [$TOKEN]", 1),
		strings.Replace(plain, "token: $TOKEN", "token: *$TOKEN", 1),
		strings.Replace(plain, "token: $TOKEN", "token $TOKEN", 1),
		// The token is pasted in the wrong place.
		strings.Replace(plain, "prod", placeholder, 1),
		strings.Replace(plain, "east", placeholder, 1),
		strings.Replace(plain, "atoll-leader", placeholder, 1),
		strings.Replace(plain, "https://hub.example.com:6443", placeholder, 1),
		strings.Replace(plain, "JoinFile", placeholder, 1),
		plain + "$TOKEN: x\n",
		placeholder,
		"",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, template string) {
		g := NewWithT(t)
		text := strings.ReplaceAll(template, placeholder, token)
		if len(text) > textfile.MaxJoinFile/4 {
			t.Skip("its variants could pass the limit")
		}
		file, err := ReadFile(strings.NewReader(text))
		if err == nil {
			expectRoundTrip(g, file)
		} else {
			g.Expect(file).To(BeZero())
			expectTokenHidden(g, template, text, err)
		}
		expectSameFromAnyEditor(g, text, file)
	})
}

func expectRoundTrip(g Gomega, file File) {
	text, err := file.Marshal()
	g.Expect(err).NotTo(HaveOccurred())
	again, err := ReadFile(bytes.NewReader(text))
	g.Expect(err).NotTo(HaveOccurred())
	// These two are read in any letter case, and written in one.
	g.Expect(strings.EqualFold(again.APIVersion+again.Kind, file.APIVersion+file.Kind)).To(BeTrue())
	again.APIVersion, again.Kind = file.APIVersion, file.Kind
	g.Expect(again).To(Equal(file))
}

func expectTokenHidden(g Gomega, template, text string, err error) {
	if strings.Contains(template, "SIGNED") || strings.Contains(template, "HEADER") {
		return // The error may rightly quote those.
	}
	g.Expect(err.Error()).NotTo(ContainSubstring("SIGNED"), "wherever the token is, its signature is never shown")
	parsed, _ := parse(strings.NewReader(text)) // It returns the fields that it got to.
	if strings.Count(text, token) == 1 && strings.Contains(parsed.Token, token) {
		g.Expect(err.Error()).NotTo(ContainSubstring("HEADER"), "in its own field, no part of it is shown")
	}
}

// expectSameFromAnyEditor takes the zero File for a text that is refused.
func expectSameFromAnyEditor(g Gomega, text string, want File) {
	const bom = "\ufeff"
	if !utf8.ValidString(text) || strings.ContainsAny(text, "\r"+bom) {
		return // It is UTF-16, or has been through such an editor already.
	}
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	for _, variant := range []string{crlf, bom + text, bom + crlf} {
		got, _ := ReadFile(strings.NewReader(variant))
		g.Expect(got).To(Equal(want), "%q", variant)
	}
}
