package join

import (
	"bytes"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/util/cert"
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
		"larger than 1 MiB":      text + strings.Repeat("#", maxSize),
		`its kind is "Config"`:   "kind: Config\nclusters: []\n",
		"is not a URL":           strings.Replace(text, "https://", "http://", 1),
	} {
		t.Run(cause, func(t *testing.T) {
			NewWithT(t).Expect(ReadFile(strings.NewReader(variant))).Error().To(MatchError(ContainSubstring(cause)))
		})
	}
}
