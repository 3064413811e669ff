package keys

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestTheTableHasEveryKeyOfTheAPI(t *testing.T) {
	g := NewWithT(t)
	paths, err := filepath.Glob("../../apis/v1alpha1/*.go")
	g.Expect(err).NotTo(HaveOccurred())
	var declared []string
	for _, path := range paths {
		source, err := os.ReadFile(path)
		g.Expect(err).NotTo(HaveOccurred())
		for _, match := range regexp.MustCompile(`= "(atoll\.dev/[-a-z]+)"`).FindAllSubmatch(source, -1) {
			declared = append(declared, string(match[1]))
		}
	}
	g.Expect(slices.Concat(usersNames, OfAtoll)).To(ConsistOf(declared))
}

func TestMistakes(t *testing.T) {
	for _, c := range []struct {
		kind       Kind
		key        string
		label      bool
		says       string
		restricted bool
	}{
		{kind: ServiceExport, key: "atoll.dev/prefer"},
		{kind: Node, key: "atoll.dev/gateway", label: true},
		{kind: Service, key: "atoll.dev/managed-by", label: true},
		{kind: Service, key: "example.com/export-to"},
		{kind: Node, key: "atoll-gateway", label: true},
		{kind: Service, key: "atoll.example.com/team"},
		{kind: ServiceExport, key: "atoll.dev/perfer", says: "did you mean atoll.dev/prefer?", restricted: true},
		{kind: ServiceExport, key: "atoll.dev/exportto", says: "did you mean atoll.dev/export-to?", restricted: true},
		{kind: ServiceExport, key: "Atoll.dev/Export-To", says: "did you mean atoll.dev/export-to?", restricted: true},
		{kind: ServiceExport, key: "atoll.io/export-to", says: "did you mean atoll.dev/export-to?", restricted: true},
		{kind: ServiceExport, key: "export-to", says: "did you mean atoll.dev/export-to?", restricted: true},
		{kind: ServiceExport, key: "atoll.dev/preference", says: "did you mean atoll.dev/prefer?", restricted: true},
		{kind: ServiceExport, key: "atol.dev/export-to", says: "did you mean atoll.dev/export-to?", restricted: true},
		{kind: ServiceExport, key: "multicluster.atoll.dev/export-to", says: "did you mean", restricted: true},
		{kind: ServiceExport, key: "atoll.dev/allow", says: "takes atoll.dev/export-to, ", restricted: true},
		{kind: ServiceExport, key: "atoll.dev/export-to", label: true, says: "as a label", restricted: true},
		{kind: ServiceExport, key: "atoll.dev/global", says: "put it on the Service or the ServiceImport"},
		{kind: Service, key: "atoll.dev/prefer", says: "put it on the ServiceExport or the ServiceImport"},
	} {
		g := NewWithT(t)
		obj := &metav1.ObjectMeta{Annotations: map[string]string{c.key: ""}}
		if c.label {
			obj.Labels, obj.Annotations = obj.Annotations, nil
		}
		if c.says == "" {
			g.Expect(Mistakes(c.kind, obj)).To(Succeed(), c.key)
		} else {
			g.Expect(Mistakes(c.kind, obj)).To(MatchError(ContainSubstring(c.says)), c.key)
		}
		g.Expect(Doubtful(c.kind, obj) != nil).To(Equal(c.restricted), c.key)
	}
}
