package backup

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"atoll.dev/atoll/apis/v1alpha1"
)

func sample(g Gomega) (File, string) {
	f := File{
		APIVersion: v1alpha1.GroupVersion.String(),
		Kind:       kind,
		ClusterSet: ClusterSet{Name: "prod", Namespace: "atoll-leader", Spec: v1alpha1.ClusterSetSpec{ClusterID: "no"}},
		Members: []Member{
			{ClusterID: "007", Labels: map[string]string{"env": "1e3"}},
			{ClusterID: "west", Spec: v1alpha1.MemberClusterSpec{Drained: true}},
		},
		TakenAt: "2030-01-02T15:04:05Z",
	}
	text, err := f.Marshal()
	g.Expect(err).NotTo(HaveOccurred())
	return f, string(text)
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	g := NewWithT(t)
	f, text := sample(g)
	for name, saved := range map[string]string{
		"as written":        text,
		"CRLF and a BOM":    "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
		"markers":           "# From the hub\n---\n" + text + "---\n",
		"other letter case": strings.NewReplacer("clusterID", "clusterid", "kind", "Kind").Replace(text),
		"a bare timestamp":  strings.ReplaceAll(text, `"2030-01-02T15:04:05Z"`, "2030-01-02T15:04:05Z"),
	} {
		g.Expect(Read(strings.NewReader(saved))).To(Equal(f), name)
	}
}

func TestAFileThatIsCutShortIsRefused(t *testing.T) {
	g := NewWithT(t)
	_, text := sample(g)
	for length := range strings.Index(text, "2030") {
		g.Expect(Read(strings.NewReader(text[:length]))).Error().To(HaveOccurred(), text[:length])
	}
}

func TestAnAmbiguousFileIsRefused(t *testing.T) {
	g := NewWithT(t)
	_, text := sample(g)
	for cause, saved := range map[string]string{
		"two backups":     text + text,
		"several YAML":    text + "---\n" + text,
		`"draind"`:        strings.ReplaceAll(text, "drained", "draind"),
		"west twice":      strings.ReplaceAll(text, `"007"`, "west"),
		"atollctl backup": "kind: JoinFile\n",
		"it is too large": text + strings.Repeat("#", maxSize),
		"of type string":  strings.ReplaceAll(text, `"007"`, "007"),
	} {
		g.Expect(Read(strings.NewReader(saved))).Error().To(MatchError(ContainSubstring(cause)))
	}
}
