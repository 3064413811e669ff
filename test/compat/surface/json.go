//go:build compat

package surface

import (
	"cmp"
	"encoding/json"
	"go/types"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// JSON is read in two ways, under the same names: "json status .clusterSets[].role". What a command
// prints shows that it prints those types. The types show the fields that are printed only at times.

// AddPrinted adds the outer fields of what a command has printed.
// Those further in depend on the state of the set, so two runs could differ.
func (s Surface) AddPrinted(command, output string) error {
	const depth = 2
	var value any
	if err := json.Unmarshal([]byte(output), &value); err != nil {
		return err
	}
	s.addValue("json "+command+" ", "", value, depth)
	return nil
}

func (s Surface) addValue(name, parent string, value any, depth int) {
	item := s.add(strings.TrimSpace(name), strings.TrimSpace(parent))
	switch value := value.(type) {
	case map[string]any:
		item.offer("the type object")
		for field, inner := range value {
			if depth > 0 {
				s.addValue(name+"."+field, name, inner, depth-1)
			}
		}
	case []any:
		item.offer("the type array")
		for _, inner := range value {
			s.addValue(name+"[]", name, inner, depth)
		}
	case string:
		item.offer("the type string")
	case bool:
		item.offer("the type boolean")
	case float64:
		item.offer("the type number")
	}
}

// Output tells which Go type a command prints, by its fields, since its name and its package are free to change.
type Output struct {
	// Path is where in the output that type is, such as ".items[]".
	Path string
	// Fields are JSON names that no other type has all of. One may be missing, so that it can be renamed.
	Fields []string
}

// JSON returns every field that some commands can print.
func (source Source) JSON(outputs map[string]Output) Surface {
	s := Surface{}
	for command, output := range outputs {
		if printed := source.typeWith(output.Fields); printed != nil {
			s.addType("json "+command+" "+output.Path, "", printed, nil)
		}
	}
	return s
}

// typeWith returns the struct that has the most of some JSON fields, and lacks at most one.
func (source Source) typeWith(wanted []string) types.Type {
	var best types.Type
	fewestMissing := 2
	for _, p := range source {
		for _, name := range p.Types.Scope().Names() {
			candidate, isType := p.Types.Scope().Lookup(name).(*types.TypeName)
			if !isType {
				continue
			}
			fields := jsonFields(candidate.Type())
			missing := without(wanted, slices.Collect(maps.Keys(fields)))
			if len(missing) < fewestMissing {
				best, fewestMissing = candidate.Type(), len(missing)
			}
		}
	}
	return best
}

type jsonField struct {
	types.Type
	optional bool
}

// jsonFields returns those of a struct, with those of the structs that it embeds.
func jsonFields(t types.Type) map[string]jsonField {
	fields := map[string]jsonField{}
	object, _ := dereference(t).Underlying().(*types.Struct)
	for i := 0; object != nil && i < object.NumFields(); i++ {
		field := object.Field(i)
		name, options, _ := strings.Cut(reflect.StructTag(object.Tag(i)).Get("json"), ",")
		switch {
		case name == "" && field.Embedded():
			maps.Copy(fields, jsonFields(field.Type()))
		case name != "-" && field.Exported():
			fields[cmp.Or(name, field.Name())] = jsonField{field.Type(), strings.Contains(options, "omit")}
		}
	}
	return fields
}

func dereference(t types.Type) types.Type {
	if pointer, ok := t.Underlying().(*types.Pointer); ok {
		return pointer.Elem()
	}
	return t
}

// addType adds the item for a value of some type. enclosing are the types on the way to it, which may have a cycle.
func (s Surface) addType(name, parent string, t types.Type, enclosing []types.Type) *Item {
	t = dereference(t)
	item := s.add(strings.TrimSpace(name), strings.TrimSpace(parent))
	if slices.Contains(enclosing, t) {
		return item
	}
	enclosing = append(slices.Clip(enclosing), t)
	if types.NewMethodSet(types.NewPointer(t)).Lookup(nil, "MarshalJSON") != nil {
		item.offer("the form of %s", types.TypeString(t, func(*types.Package) string { return "" }))
		return item
	}
	switch shape := t.Underlying().(type) {
	case *types.Struct:
		item.offer("the type object")
		for key, field := range jsonFields(t) {
			inner := s.addType(name+"."+key, name, field.Type, enclosing)
			if field.optional {
				inner.demand("may be left out")
			}
		}
	case *types.Map:
		item.offer("the type object")
		s.addType(name+".*", name, shape.Elem(), enclosing)
	case *types.Slice:
		item.offer("the type array")
		s.addType(name+"[]", name, shape.Elem(), enclosing)
	case *types.Basic:
		item.offer("the type %s", basicJSON(shape))
	}
	return item
}

func basicJSON(t *types.Basic) string {
	switch {
	case t.Info()&types.IsString != 0:
		return "string"
	case t.Info()&types.IsBoolean != 0:
		return "boolean"
	}
	return "number"
}
