//go:build compat

package surface

import (
	"testing/fstest"

	. "github.com/onsi/ginkgo/v2"
)

const releasedCRD = `
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Set, plural: sets, singular: set, shortNames: [st]}
  versions:
  - name: v1
    served: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        required: [id]
        properties:
          id: {type: string, maxLength: 63}
          mode: {type: string, enum: [A, B], default: A}
          ports: {type: array, items: {type: integer, minimum: 1}}
          note: {type: string}
`

var _ = DescribeTable("A CRD",
	func(old, replacement, wanted string) {
		read := func(text string) Surface {
			return must(CRDs(fstest.MapFS{"config/crd/example.com_sets.yaml": {Data: []byte(text)}}))
		}
		expectBreak(Compare(read(releasedCRD), read(edited(releasedCRD, old, replacement))), wanted)
	},
	Entry("loses its kind", "kind: Set", "kind: Group", "`crd Set` is gone"),
	Entry("loses a short name", "[st]", "[]", "`crd Set` has lost the name st"),
	Entry("changes its scope", "Namespaced", "Cluster", "`crd Set` has lost the scope"),
	Entry("stops serving a version", "served: true", "served: false", "`crd Set/v1` is gone"),
	Entry("loses a subresource", "{status: {}}", "{}", "`crd Set/v1` has lost the subresource status"),
	Entry("loses a field, and all below it", "ports:", "numbers:", "`crd Set/v1.ports` is gone"),
	Entry("changes a type", "integer", "string", "`crd Set/v1.ports[]` has lost the type integer"),
	Entry("changes a default", "default: A", "default: B", "`crd Set/v1.mode` has lost the default"),
	Entry("loses a value", "[A, B]", "[A]", "`crd Set/v1.mode` has lost the value \"B\""),
	Entry("gains an enum", "note: {", "note: {enum: [x], ", "`crd Set/v1.note` newly takes only"),
	Entry("requires a field", "[id]", "[id, note]", "`crd Set/v1` newly requires note"),
	Entry("lowers a maximum", "63", "62", "`crd Set/v1.id` has the tighter maxLength 62"),
	Entry("raises a minimum", "minimum: 1", "minimum: 2", "`crd Set/v1.ports[]` has the tighter minimum 2"),
	Entry("gains a limit", "note: {", "note: {maxLength: 9, ", "`crd Set/v1.note` has the tighter maxLength"),
	Entry("gains a pattern", "note: {", "note: {pattern: a, ", "`crd Set/v1.note` newly has the pattern"),
	Entry("gains a rule", "note: {", "note: {x-kubernetes-validations: [{rule: a}], ", "`crd Set/v1.note` newly has"),
	Entry("gains a field", "note:", "more: {type: object, required: [a]}\n          note:", none),
	Entry("gains a value", "[A, B]", "[A, B, C]", none),
	Entry("raises a maximum", "63", "64", none),
	Entry("requires less", "[id]", "[]", none),
	Entry("requires a field that has a default", "[id]", "[id, mode]", none),
)

const (
	releasedValues = "replicas: 2\ndns: {enabled: false}\nenv: {}\n"
	releasedSchema = `{
  "definitions": {"label": {"type": "string", "maxLength": 63}},
  "properties": {
    "replicas": {"type": "integer"},
    "name": {"$ref": "#/definitions/label"},
    "dns": {"type": "object", "properties": {"enabled": {"type": "boolean"}}},
    "env": {"type": "object", "additionalProperties": {"type": ["string", "boolean"]}}
  }
}`
)

var _ = Describe("The chart", func() {
	read := func(schema, values string) Surface {
		return must(HelmValues(fstest.MapFS{
			"config/chart/values.schema.json": {Data: []byte(schema)},
			"config/chart/values.yaml":        {Data: []byte(values)},
		}))
	}

	DescribeTable("in its schema",
		func(old, replacement, wanted string) {
			later := read(edited(releasedSchema, old, replacement), releasedValues)
			expectBreak(Compare(read(releasedSchema, releasedValues), later), wanted)
		},
		Entry("loses a value", `"name"`, `"title"`, "`helm values.name` is gone"),
		Entry("tightens a definition", "63", "9", "`helm values.name` has the tighter maxLength"),
		Entry("loses one of two types", `["string", "boolean"]`, `"string"`, "`helm values.env.*` has lost the type"),
		Entry("requires a value", `"definitions":`, `"required": ["name"], "definitions":`,
			"`helm values` newly requires name"),
		Entry("closes an object", `"dns": {`, `"dns": {"additionalProperties": false, `,
			"`helm values.dns` newly refuses unknown fields"),
	)

	DescribeTable("in its defaults",
		func(old, replacement, wanted string) {
			later := read(releasedSchema, edited(releasedValues, old, replacement))
			expectBreak(Compare(read(releasedSchema, releasedValues), later), wanted)
		},
		Entry("changes one", "false", "true", "`helm values.dns.enabled` has lost the default false"),
		Entry("gains a value", "replicas:", "proxy: {enabled: false}\nreplicas:", none),
	)
})
