package integration

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/config"
	"atoll.dev/atoll/internal/kube"
)

type schemaProps = apiextensionsv1.JSONSchemaProps

// leaf is a field that holds one string, number or boolean.
type leaf struct {
	kind, path string
	schema     schemaProps
	// place returns an object that has only this field.
	place func(value any) any
}

// Each leaf's schema becomes a field of one scratch CRD. So the server judges thousands of values in a few requests,
// and no valid object has to be made around each.
var _ = It("Whatever a schema of Atoll's admits, decodes", func() {
	random := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0))
	leaves := allLeaves()
	Expect(leaves).To(ContainElement(WithTransform(
		func(l leaf) string { return l.kind + l.path }, Equal("ResourceExport.spec.service.exportedAt"))))

	fields, offered := map[string]schemaProps{}, map[string]map[string]any{}
	fieldOf := map[string]string{} // by schema, since many leaves have the same
	for _, l := range leaves {
		if fieldOf[l.schema.String()] != "" {
			continue
		}
		name := fmt.Sprint("f", len(fields))
		fieldOf[l.schema.String()] = name
		fields[name] = schemaProps{
			Type:                 "object",
			MaxProperties:        new(int64(1000)),
			AdditionalProperties: &apiextensionsv1.JSONSchemaPropsOrBool{Schema: &l.schema},
		}
		offered[name] = map[string]any{}
		for n, value := range candidates(random, l.schema) {
			offered[name][fmt.Sprint(name, "v", n)] = value
		}
	}

	admitted := admit(scratchObject(fields), offered)
	failures := map[string]string{}
	for _, l := range leaves {
		values, _ := admitted[fieldOf[l.schema.String()]].(map[string]any)
		if l.schema.Format != "" {
			Expect(values).NotTo(BeEmpty(), "no value was admitted for %s%s", l.kind, l.path)
		}
		for _, value := range values {
			if err := decode(l.kind, l.place(value)); err != nil {
				failures[l.kind+l.path] = err.Error()
			}
		}
	}
	Expect(failures).To(BeEmpty())
})

func decode(kind string, fields any) error {
	document, err := json.Marshal(fields)
	Expect(err).NotTo(HaveOccurred())
	obj, err := kube.Scheme.New(v1alpha1.GroupVersion.WithKind(kind))
	Expect(err).NotTo(HaveOccurred())
	return utiljson.Unmarshal(document, obj)
}

func allLeaves() (leaves []leaf) {
	paths, err := fs.Glob(config.Manifests, "crd/*_*.yaml")
	Expect(err).NotTo(HaveOccurred())
	for _, path := range paths {
		text, err := config.Manifests.ReadFile(path)
		Expect(err).NotTo(HaveOccurred())
		var crd apiextensionsv1.CustomResourceDefinition
		Expect(yaml.Unmarshal(text, &crd)).To(Succeed())
		root := leaf{kind: crd.Spec.Names.Kind, place: func(value any) any { return value }}
		leaves = append(leaves, root.below(*crd.Spec.Versions[0].Schema.OpenAPIV3Schema)...)
	}
	// The order decides which random values a leaf gets.
	slices.SortFunc(leaves, func(a, b leaf) int { return strings.Compare(a.kind+a.path, b.kind+b.path) })
	return leaves
}

// below returns the leaves at or below the place of l, which has this schema.
func (l leaf) below(schema schemaProps) (leaves []leaf) {
	field := func(name string) leaf {
		place := func(value any) any { return l.place(map[string]any{name: value}) }
		return leaf{kind: l.kind, path: l.path + "." + name, place: place}
	}
	switch {
	case schema.Items != nil:
		item := leaf{kind: l.kind, path: l.path + "[]", place: func(value any) any { return l.place([]any{value}) }}
		return item.below(*schema.Items.Schema)
	case schema.AdditionalProperties != nil:
		return field("*").below(*schema.AdditionalProperties.Schema)
	case schema.Type == "object":
		for name, property := range schema.Properties {
			leaves = append(leaves, field(name).below(property)...)
		}
		return leaves
	}
	l.schema = schema
	l.schema.Description, l.schema.Default = "", nil
	return []leaf{l}
}

// candidates returns values on both sides of what Go decodes.
func candidates(random *rand.Rand, schema schemaProps) (values []any) {
	if schema.Type == "boolean" {
		return []any{true, false}
	}
	if schema.Type != "string" {
		values = append(values, 0, 1, 1500, 0.5, json.Number("1500.0"), json.Number("15e2"), 1e19, -1e19, 1e300)
		for _, edge := range []int64{math.MaxInt32, math.MaxUint32, 1 << 53, math.MaxInt64 - 1} {
			values = append(values, edge, edge+1, -edge-1, -edge-2, float64(edge), random.Int64N(edge))
		}
	}
	if schema.Type == "integer" {
		return values
	}
	// Any string may be a time, a duration or a quantity in Go. Those that the schema checks get the most tries.
	times, others := 2, 5
	if schema.Format != "" {
		times = 300
	}
	if schema.XValidations != nil || schema.XIntOrString {
		others = 40
	}
	values = append(values, "", "null", "2026-01-01t00:00:00z", "2026-01-01T00:00:00.000000Z", "2026-01-01T00:00:00Z")
	for range times {
		values = append(values, spell(random, timeParts))
	}
	for range others {
		values = append(values, spell(random, durationParts), spell(random, quantityParts))
	}
	return values
}

// Each part has its usual spelling first.
var (
	timeParts = [][]string{
		{"2026", "0000", "9999", "10000", "+2026"},
		{"-01-01", "-02-29", "-02-30", "-12-31", "-13-01", "-1-1"},
		{"T", "t", " "},
		{"00:00:00", "23:59:59", "23:59:60", "24:00:00", "0:00:00", "00:00"},
		{".000000", "", ".5", ",5", "x5", ".", ".1234567", ".1234567890123"},
		{"Z", "z", "", "+01:00", "-23:59", "+24:00", "+25:00", "+00:61", "+0100"},
		{"", "t", "Tx", "\n", " "},
	}
	durationParts = [][]string{
		{"", "+", "-", " "},
		{"30", "1.5", ".5", "1e3", "2562048", "9223372036854775808"},
		{"s", "h", "m", "µs", "d", "w", "S", ""},
		{"", "1ms", " ", "1"},
	}
	quantityParts = [][]string{
		{"", "+", "-"},
		{"64", "1.5", ".5", "5.", "9223372036854775808"},
		{"Mi", "", "k", "K", "ki", "e3", "e1.5", "e", "e99999999999999999999"},
	}
)

func spell(random *rand.Rand, parts [][]string) string {
	var text strings.Builder
	for _, spellings := range parts {
		if random.IntN(3) == 0 {
			text.WriteString(spellings[random.IntN(len(spellings))])
		} else {
			text.WriteString(spellings[0])
		}
	}
	return text.String()
}

// scratchObject defines a kind with these fields in its spec for the rest of the spec, and returns an empty one.
func scratchObject(fields map[string]schemaProps) *unstructured.Unstructured {
	root := &schemaProps{
		Type: "object", Properties: map[string]schemaProps{"spec": {Type: "object", Properties: fields}},
	}
	definition := in[apiextensionsv1.CustomResourceDefinition](north, "", "samples.example.com")
	definition.create(&apiextensionsv1.CustomResourceDefinition{Spec: apiextensionsv1.CustomResourceDefinitionSpec{
		Group: "example.com",
		Scope: apiextensionsv1.ClusterScoped,
		Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: "Sample", Plural: "samples"},
		Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
			Name: "v1", Served: true, Storage: true,
			Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: root},
		}},
	}})
	const manifest = `{"apiVersion":"example.com/v1","kind":"Sample","metadata":{"name":"sample"}}`
	obj := &unstructured.Unstructured{}
	Expect(obj.UnmarshalJSON([]byte(manifest))).To(Succeed())
	// The server delays a create for a new CRD, and not an apply.
	Eventually(func() error {
		apply := client.RawPatch(types.ApplyPatchType, []byte(manifest))
		return north.Client.Patch(ctx, obj, apply, client.FieldOwner("test"))
	}).Should(Succeed())
	return obj
}

// admit takes out what the server refuses until it refuses nothing, and returns the rest as it would serve them.
func admit(obj *unstructured.Unstructured, offered map[string]map[string]any) map[string]any {
	valueKey := regexp.MustCompile(`(f\d+)v\d+`)
	for {
		patch, err := json.Marshal(map[string]any{"spec": offered})
		Expect(err).NotTo(HaveOccurred())
		err = north.Client.Patch(ctx, obj, client.RawPatch(types.MergePatchType, patch), client.DryRunAll)
		if err == nil {
			return obj.Object["spec"].(map[string]any)
		}
		Expect(err).To(MatchError(apierrors.IsInvalid, "IsInvalid"))
		refused := valueKey.FindAllStringSubmatch(err.Error(), -1)
		Expect(refused).NotTo(BeEmpty(), err.Error())
		for _, key := range refused {
			delete(offered[key[1]], key[0])
		}
	}
}
