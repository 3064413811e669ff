//go:build compat

package surface

import (
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// releasedSource has ~ for the backquote.
const releasedSource = `package registrar

const (
	prefer = "atoll.dev/prefer"
	memo   = "atoll.dev/memo"
)

var used = []string{prefer, memo}

type Config struct{ Token string }

func New(c Config) error { return nil }

type report struct {
	Healthy bool  ~json:"healthy"~
	Sets    []set ~json:"sets"~
}

type set struct {
	Name  string ~json:"name"~
	Count int    ~json:"count,omitempty"~
	inner ~json:",inline"~
}

type inner struct {
	Zone string ~json:"zone"~
}
`

var _ = DescribeTable("Go source",
	func(old, replacement, wanted string) {
		load := func(text string) Source {
			return must(Load(writeFiles(map[string]string{
				"go.mod":                 "module example.com/m\n",
				"registrar/registrar.go": strings.ReplaceAll(text, "~", "`"),
			}), "./registrar", "./missing"))
		}
		const docs = "Annotate it with `atoll.dev/prefer`. Its group is multicluster.atoll.dev/memo."
		outputs := map[string]Output{"status": {Fields: []string{"healthy", "sets"}}}
		released, later := load(releasedSource), load(edited(releasedSource, old, replacement))
		expectBreak(slices.Concat(
			CompareGo(released, later, "registrar"),
			Compare(released.Keys(docs), later.Keys("")),
			Compare(released.JSON(outputs), later.JSON(outputs)),
		), wanted)
	},
	Entry("renames its package", "package registrar", "package keeper", "`go registrar` has lost the name registrar"),
	Entry("loses a field", "Token string", "Key string", "`go registrar.Config.Token` is incompatible: removed"),
	Entry("changes a function", "c Config", "c *Config", "`go registrar.New` is incompatible: changed"),
	Entry("gains a field", "Token string", "Token, File string", none),
	Entry("changes a documented key", "dev/prefer", "dev/preference", "`key atoll.dev/prefer` is gone"),
	Entry("stops using a documented key", "{prefer, ", "{", "`key atoll.dev/prefer` is gone"),
	Entry("changes an undocumented key", "dev/memo", "dev/note", none),
	Entry("renames an outer JSON field", `"healthy"`, `"well"`, "`json status .healthy` is gone"),
	Entry("renames an optional JSON field", `"count,`, `"total,`, "`json status .sets[].count` is gone"),
	Entry("renames an embedded JSON field", `"zone"`, `"area"`, "`json status .sets[].zone` is gone"),
	Entry("changes a JSON type", "Count int ", "Count bool", "`json status .sets[].count` has lost the type number"),
	Entry("omits a JSON field", `"name"`, `"name,omitempty"`, "`json status .sets[].name` newly may be left out"),
	Entry("renames the type that is printed", "report", "summary", none),
)

var _ = It("A Go package that has moved is gone", func() {
	files := map[string]string{"go.mod": "module example.com/m\n", "a/a.go": "package a\n", "b/b.go": "package b\n"}
	released := must(Load(writeFiles(files), "./a", "./b"))
	delete(files, "b/b.go")
	expectBreak(CompareGo(released, must(Load(writeFiles(files), "./a", "./b")), "b"), "`go b` is gone")
})

var _ = DescribeTable("Printed JSON",
	func(output, wanted string) {
		released, later := Surface{}, Surface{}
		Expect(released.AddPrinted("get", `{"items": [{"name": "a", "spec": {"deep": 1}}]}`)).To(Succeed())
		Expect(later.AddPrinted("get", output)).To(Succeed())
		expectBreak(Compare(released, later), wanted)
	},
	Entry("loses its wrapper", `{"list": [{"name": "a", "spec": {}}]}`, "`json get .items` is gone"),
	Entry("changes a type", `{"items": [{"name": 1, "spec": {}}]}`, "`json get .items[].name` has lost the type"),
	Entry("differs further in", `{"items": [{"name": "b", "spec": {}, "more": 1}]}`, none),
)
