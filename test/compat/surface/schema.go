//go:build compat

package surface

import (
	"encoding/json"
	"slices"
	"strings"
)

// schema is the part of JSON Schema that CRDs and the chart use.
type schema struct {
	Ref         string             `json:"$ref"`
	Definitions map[string]*schema `json:"definitions"`

	Type    oneOrMore         `json:"type"`
	Default json.RawMessage   `json:"default"`
	Enum    []json.RawMessage `json:"enum"`
	Const   json.RawMessage   `json:"const"`
	AnyOf   []*schema         `json:"anyOf"`
	Format  string            `json:"format"`
	Pattern string            `json:"pattern"`

	Properties    map[string]*schema  `json:"properties"`
	Required      []string            `json:"required"`
	Dependencies  map[string][]string `json:"dependencies"`
	PropertyNames *schema             `json:"propertyNames"`
	Additional    *schemaOrBool       `json:"additionalProperties"`
	Items         *schema             `json:"items"`

	Maximum       *float64 `json:"maximum"`
	MaxLength     *float64 `json:"maxLength"`
	MaxItems      *float64 `json:"maxItems"`
	MaxProperties *float64 `json:"maxProperties"`
	Minimum       *float64 `json:"minimum"`
	MinLength     *float64 `json:"minLength"`
	MinItems      *float64 `json:"minItems"`
	MinProperties *float64 `json:"minProperties"`

	ListType    string                  `json:"x-kubernetes-list-type"`
	ListMapKeys []string                `json:"x-kubernetes-list-map-keys"`
	KeepsAll    bool                    `json:"x-kubernetes-preserve-unknown-fields"`
	Validations []struct{ Rule string } `json:"x-kubernetes-validations"`
}

type oneOrMore []string

func (o *oneOrMore) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		data = []byte("[" + string(data) + "]")
	}
	return json.Unmarshal(data, (*[]string)(o))
}

// schemaOrBool is an object's additionalProperties.
type schemaOrBool struct {
	schema    *schema
	forbidden bool
}

func (s *schemaOrBool) UnmarshalJSON(data []byte) error {
	if data[0] == '{' {
		return json.Unmarshal(data, &s.schema)
	}
	s.forbidden = string(data) == "false"
	return nil
}

// addSchema adds the item for node, and those of all that is below it: "a.b" for a field, "a[]" for the
// items of a list, and "a.*" for the values of a map. root has the definitions that node may refer to.
func (s Surface) addSchema(name, parent string, node, root *schema) {
	if node == nil {
		return
	}
	if definition, ok := strings.CutPrefix(node.Ref, "#/definitions/"); ok {
		s.addSchema(name, parent, root.Definitions[definition], root)
		return
	}
	item := s.add(name, parent)
	node.describe(item)
	for field, child := range node.Properties {
		s.addSchema(name+"."+field, name, child, root)
	}
	s.addSchema(name+"[]", name, node.Items, root)
	s.addSchema(name+".(keys)", name, node.PropertyNames, root)
	if node.Additional != nil {
		s.addSchema(name+".*", name, node.Additional.schema, root)
	}
}

func (s *schema) describe(item *Item) {
	item.Values = slices.Concat(texts(s.Enum), s.alternatives())
	for _, kind := range s.Type {
		item.offer("the type %s", kind)
	}
	if s.Default != nil {
		item.offer("the default %s", s.Default)
	}
	if s.KeepsAll {
		item.offer("its unknown fields")
	}
	item.Maxima = given(map[string]*float64{
		"maximum": s.Maximum, "maxLength": s.MaxLength, "maxItems": s.MaxItems, "maxProperties": s.MaxProperties,
	})
	item.Minima = given(map[string]*float64{
		"minimum": s.Minimum, "minLength": s.MinLength, "minItems": s.MinItems, "minProperties": s.MinProperties,
	})
	s.describeDemands(item)
}

func (s *schema) describeDemands(item *Item) {
	for _, field := range s.Required {
		if child := s.Properties[field]; child == nil || child.Default == nil { // A default is filled in.
			item.demand("requires %s", field)
		}
	}
	for field, others := range s.Dependencies {
		item.demand("requires %v with %s", others, field)
	}
	for _, validation := range s.Validations {
		item.demand("has the rule %s", validation.Rule)
	}
	if s.Format != "" {
		item.demand("has the format %s", s.Format)
	}
	if s.Pattern != "" {
		item.demand("has the pattern %s", s.Pattern)
	}
	if s.ListType == "set" || s.ListType == "map" {
		item.demand("refuses duplicates %v", s.ListMapKeys)
	}
	if s.Additional != nil && s.Additional.forbidden {
		item.demand("refuses unknown fields")
	}
}

// alternatives names each branch of an anyOf.
func (s *schema) alternatives() []string {
	var names []string
	for _, branch := range s.AnyOf {
		names = append(names, branch.Ref+string(branch.Const)+strings.Join(branch.Type, ","))
	}
	return names
}

func texts(values []json.RawMessage) []string {
	var all []string
	for _, value := range values {
		all = append(all, string(value))
	}
	return all
}

func given(limits map[string]*float64) map[string]float64 {
	values := map[string]float64{}
	for name, limit := range limits {
		if limit != nil {
			values[name] = *limit
		}
	}
	return values
}
