// Command crdlimits adds to the CRDs, in place, the limits that no marker can give: those on the fields
// of types that are declared elsewhere, such as a condition's time or a port's number.
package main

import (
	"log"
	"math"
	"os"
	"strings"

	"sigs.k8s.io/yaml"
)

// timePattern is needed since the API server takes far more for a date-time than Go does. Its years still have four
// digits in UTC, in which Go writes a time back. A MicroTime is stricter still: give it a marker, as JoinedAt has.
const timePattern = `^[1-8]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$`

// maxLengths are Kubernetes' own, by the end of a field's path.
var maxLengths = map[string]int{
	".ports[].name":                  63,
	".ports[].protocol":              63,
	".ports[].appProtocol":           317,
	".service.ipFamilies[]":          63,
	".service.sessionAffinity":       63,
	".service.internalTrafficPolicy": 63,
	".service.labels.*":              63,
	".service.annotations.*":         32 << 10,
	".consulAnnotations.*":           4 << 10,
}

// object is a part of a CRD.
type object = map[string]any

func main() {
	for _, path := range os.Args[1:] {
		if err := rewrite(path); err != nil {
			log.Fatalf("%s: %v", path, err)
		}
	}
}

func rewrite(path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var crd object
	if err := yaml.Unmarshal(text, &crd); err != nil {
		return err
	}
	for _, version := range crd["spec"].(object)["versions"].([]any) {
		root := version.(object)["schema"].(object)["openAPIV3Schema"].(object)
		limitAll(root, "")
	}
	text, err = yaml.Marshal(crd)
	if err != nil {
		return err
	}
	return os.WriteFile(path, append([]byte("---\n"), text...), 0o644)
}

// limitAll limits a field and all below it. A path has "[]" for the items of a list, and ".*" for the values of a map.
func limitAll(field object, path string) {
	limit(field, path)
	properties, _ := field["properties"].(object)
	for name, child := range properties {
		limitAll(child.(object), path+"."+name)
	}
	if items, ok := field["items"].(object); ok {
		limitAll(items, path+"[]")
	}
	if values, ok := field["additionalProperties"].(object); ok {
		limitAll(values, path+".*")
	}
}

func limit(field object, path string) {
	switch field["format"] {
	case "date-time":
		setDefault(field, "pattern", timePattern)
	case "int32": // Kubernetes 1.34 does not hold a number to its format.
		setDefault(field, "minimum", math.MinInt32)
		setDefault(field, "maximum", math.MaxInt32)
	}
	for end, length := range maxLengths {
		if strings.HasSuffix(path, end) && field["enum"] == nil {
			setDefault(field, "maxLength", length)
		}
	}
}

// setDefault leaves what a marker has set.
func setDefault(field object, key string, value any) {
	if field[key] == nil {
		field[key] = value
	}
}
