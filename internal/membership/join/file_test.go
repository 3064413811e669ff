package join

import (
	"bytes"
	"fmt"
	"regexp"
	"runtime"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/util/cert"

	"atoll.dev/atoll/internal/textfile"
)

func sample(g Gomega) (File, string) {
	ca, _, err := cert.GenerateSelfSignedCertKey("hub", nil, nil)
	g.Expect(err).NotTo(HaveOccurred())
	text, err := File{
		ClusterSet: "prod", ClusterID: "007", Server: "https://hub.example.com:6443", Namespace: "atoll-leader",
		CA: string(ca), Token: "secret.token.value", ExpiresAt: "2030-01-02T03:04:05Z",
	}.Marshal()
	g.Expect(err).NotTo(HaveOccurred())
	file, err := ReadFile(bytes.NewReader(text))
	g.Expect(file, err).To(And(HaveField("ClusterID", "007"), HaveField("CA", string(ca))))
	return file, string(text)
}

func TestAFileAsPeopleSaveItReadsTheSame(t *testing.T) {
	want, text := sample(NewWithT(t))
	for name, variant := range map[string]string{
		"CRLF":             strings.ReplaceAll(text, "\n", "\r\n"),
		"a BOM":            "\ufeff" + text,
		"document markers": "# east\n---\n" + text + "---\n# the end\n",
		"upper-case keys":  regexp.MustCompile(`(?m)^\w+:`).ReplaceAllStringFunc(text, strings.ToUpper),
		"padded values":    strings.Replace(text, "clusterSet: prod", `clusterSet:   " prod "  `, 1),
		"no quotes":        strings.ReplaceAll(text, `"`, ""),
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(ReadFile(strings.NewReader(variant))).To(Equal(want))
		})
	}
}

func TestAFileCutAnywhereIsRefusedAsTruncated(t *testing.T) {
	g := NewWithT(t)
	_, text := sample(g)
	for length := range len(text) - 1 {
		g.Expect(ReadFile(strings.NewReader(text[:length]))).Error().To(
			MatchError(And(ContainSubstring("truncated"), Not(ContainSubstring("secret.")))),
			"cut to %q", text[:length])
	}
}

func TestAnAmbiguousFileIsRefusedWithItsCause(t *testing.T) {
	_, text := sample(NewWithT(t))
	for cause, variant := range map[string]string{
		"several YAML documents": text + "---\n" + text,
		"clusterID twice":        text + "CLUSTERID: west\n",
		`no field "colour"`:      text + "colour: blue\n",
		"over 512 KiB":           text + strings.Repeat("#", textfile.MaxJoinFile),
		"is not plain text":      strings.Replace(text, "prod", "[prod]", 1),
		`its kind is "Config"`:   "kind: Config\nclusters: []\n",
		"is not a URL":           strings.Replace(text, "https://", "http://", 1),
	} {
		t.Run(cause, func(t *testing.T) {
			NewWithT(t).Expect(ReadFile(strings.NewReader(variant))).Error().To(MatchError(ContainSubstring(cause)))
		})
	}
}

func TestAFileWithTheLargestCAOpens(t *testing.T) {
	g := NewWithT(t)
	file, _ := sample(g)
	file.CA, file.Token = strings.Repeat(file.CA, textfile.MaxPEM/len(file.CA)), token
	text, err := file.Marshal()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(ReadFile(strings.NewReader(strings.ReplaceAll(string(text), "\n", "\r\n")))).To(Equal(file))
}

// All that is allocated bounds the time too, and does not depend on how busy the machine is.
func TestAWrongFileIsRefusedInLittleMemory(t *testing.T) {
	var keys strings.Builder
	for n := range 50_000 {
		fmt.Fprintf(&keys, "k%d: 1\n", n)
	}
	for name, c := range map[string]struct {
		text string
		mib  int
	}{
		"one key 3,000 times":   {strings.Repeat("a: 1\n", 3000), 4},
		"50,000 keys":           {keys.String(), 40},
		"a long tag, reused":    {"%TAG ! " + strings.Repeat("a", 1e5) + "\n---\n" + strings.Repeat("- !a\n", 1e4), 4},
		"deep nesting":          {strings.Repeat("[", textfile.MaxJoinFile), 40},
		"the most nodes to fit": {"{" + strings.Repeat("a,", textfile.MaxJoinFile/2-1) + "}", 160},
		"far too large":         {strings.Repeat("a: 1\n", 1e6), 4},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			g.Expect(ReadFile(strings.NewReader(c.text))).Error().To(HaveOccurred())
			runtime.ReadMemStats(&after)
			t.Log("MiB", (after.TotalAlloc-before.TotalAlloc)>>20)
			g.Expect(after.TotalAlloc - before.TotalAlloc).To(BeNumerically("<", c.mib<<20))
		})
	}
}

func TestATokenInTheWrongPlaceIsNotShown(t *testing.T) {
	g := NewWithT(t)
	_, text := sample(g)
	wrapped := regexp.MustCompile(`.{64}`).ReplaceAllString(token, "$0\n  ")
	texts := []string{token, text + token, text + token + ": x\n", text + "? " + token + "\n"}
	for _, key := range []string{"apiVersion", "kind", "clusterSet", "clusterID", "server", "namespace", "expiresAt"} {
		line := regexp.MustCompile(`(?m)^(` + key + `: )(.*)$`)
		for _, value := range []string{token, wrapped, "Bearer " + token, "*" + token, "${2}" + token, "$2 " + token} {
			texts = append(texts, line.ReplaceAllString(text, "${1}"+value))
		}
	}
	texts = append(texts, strings.Replace(text, "hub.example.com:6443", token, 1))
	for _, text := range texts {
		g.Expect(ReadFile(strings.NewReader(text))).Error().To(MatchError(Not(MatchRegexp("HEAD|CLAIM|SIGN"))))
	}
}
