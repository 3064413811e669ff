//go:build compat

package surface

import (
	"encoding/json"
	"io/fs"
)

// HelmValues returns the values of a checkout's chart, with their defaults: "helm values.dns.enabled".
func HelmValues(checkout fs.FS) (Surface, error) {
	var root schema
	if err := readYAML(checkout, "config/chart/values.schema.json", &root); err != nil {
		return nil, err
	}
	var defaults json.RawMessage
	if err := readYAML(checkout, "config/chart/values.yaml", &defaults); err != nil {
		return nil, err
	}
	s := Surface{}
	s.addSchema("helm values", "", &root, &root)
	s.addDefaults("helm values", defaults)
	return s, nil
}

func (s Surface) addDefaults(name string, value json.RawMessage) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(value, &fields) != nil || len(fields) == 0 {
		s.add(name).offer("the default %s", value)
		return
	}
	for field, inner := range fields {
		s.add(name+"."+field, name)
		s.addDefaults(name+"."+field, inner)
	}
}
