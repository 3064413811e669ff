//go:build compat

package surface

import (
	"fmt"
	"io/fs"
	"slices"

	"sigs.k8s.io/yaml"
)

// crd is what users can tell of a CustomResourceDefinition.
type crd struct {
	Spec struct {
		Group, Scope string
		Names        struct {
			Kind, Plural, Singular string
			ShortNames, Categories []string
		}
		Versions []struct {
			Name             string
			Served           bool
			Subresources     map[string]struct{}
			SelectableFields []struct{ JSONPath string }
			Schema           struct{ OpenAPIV3Schema *schema }
		}
	}
}

// CRDs returns the kinds in a checkout's config/crd and config/mcs, and their fields:
// "crd ClusterSet", "crd ClusterSet/v1alpha1.spec.clusterID".
func CRDs(checkout fs.FS) (Surface, error) {
	s := Surface{}
	for _, pattern := range []string{"config/crd/*_*.yaml", "config/mcs/*_*.yaml"} {
		paths, err := fs.Glob(checkout, pattern)
		if err != nil {
			return nil, err
		}
		for _, path := range paths {
			var definition crd
			if err := readYAML(checkout, path, &definition); err != nil {
				return nil, err
			}
			s.addCRD(&definition)
		}
	}
	return s, nil
}

func (s Surface) addCRD(definition *crd) {
	spec, names := definition.Spec, definition.Spec.Names
	name := "crd " + names.Kind
	kind := s.add(name)
	kind.offer("the group %s", spec.Group)
	kind.offer("the scope %s", spec.Scope)
	kind.offer("the plural %s", names.Plural)
	for _, other := range slices.Concat([]string{names.Singular}, names.ShortNames, names.Categories) {
		kind.offer("the name %s", other)
	}
	for _, version := range spec.Versions {
		if !version.Served {
			continue
		}
		root := version.Schema.OpenAPIV3Schema
		s.addSchema(name+"/"+version.Name, name, root, root)
		served := s.add(name+"/"+version.Name, name)
		for subresource := range version.Subresources {
			served.offer("the subresource %s", subresource)
		}
		for _, field := range version.SelectableFields {
			served.offer("the field selector %s", field.JSONPath)
		}
	}
}

func readYAML[T any](checkout fs.FS, path string, into *T) error {
	text, err := fs.ReadFile(checkout, path)
	if err != nil {
		return err
	}
	if err := yaml.Unmarshal(text, into); err != nil {
		return fmt.Errorf("reading %s: %w", path, err)
	}
	return nil
}
