//go:build compat

package surface

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"regexp"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
)

// Source is a module's Go packages with their types, by directory.
type Source map[string]*packages.Package

// Load reads the packages that match some patterns in the module at dir, and all of that module that they import.
// A pattern that matches nothing is no error: what users lose by that is reported as a break.
func Load(dir string, patterns ...string) (Source, error) {
	const graph = packages.NeedName | packages.NeedImports | packages.NeedDeps | packages.NeedModule
	roots, err := packages.Load(&packages.Config{Dir: dir, Mode: graph}, patterns...)
	if err != nil {
		return nil, err
	}
	var own []string
	for p := range packages.Postorder(roots) {
		if p.Module != nil && p.Module.Main {
			own = append(own, p.PkgPath)
		}
	}
	// Without NeedDeps the types of other modules come from the build cache, which is many times faster.
	loaded, err := packages.Load(&packages.Config{Dir: dir, Mode: packages.LoadSyntax | packages.NeedModule}, own...)
	if err != nil {
		return nil, err
	}
	source := Source{}
	for _, p := range loaded {
		if len(p.Errors) > 0 {
			return nil, fmt.Errorf("loading %s in %s: %w", p.PkgPath, dir, p.Errors[0])
		}
		source[strings.TrimPrefix(p.PkgPath, p.Module.Path+"/")] = p
	}
	return source, nil
}

// CompareGo returns the breaks in the exported API of the package in a directory: "go registrar.Config.Token".
func CompareGo(released, later Source, dir string) []Break {
	was, is := released[dir], later[dir]
	if was == nil {
		return nil
	}
	if is == nil || is.PkgPath != was.PkgPath {
		return []Break{{"go " + dir, "is gone"}}
	}
	var breaks []Break
	if is.Name != was.Name {
		breaks = append(breaks, Break{"go " + dir, "has lost the name " + was.Name})
	}
	for _, change := range apidiff.Changes(was.Types, is.Types).Changes {
		if !change.Compatible {
			object, how, _ := strings.Cut(change.Message, ": ")
			breaks = append(breaks, Break{"go " + dir + "." + object, "is incompatible: " + how})
		}
	}
	return breaks
}

var (
	wholeKey = regexp.MustCompile(`^atoll\.dev/[a-z0-9-]+$`)
	// Neither the API group multicluster.atoll.dev nor the import path atoll.dev/atoll/... is a key.
	keyInText = regexp.MustCompile(`[^.\w](atoll\.dev/[a-z0-9-]+/?)`)
)

// Keys returns the atoll.dev/ labels and annotations that the code uses: "key atoll.dev/prefer".
// Only those that docs name are promised. A constant that nothing uses does not count.
func (source Source) Keys(docs string) Surface {
	s := Surface{}
	for _, p := range source {
		for _, file := range p.Syntax {
			for _, text := range usedStrings(file, p.TypesInfo) {
				if wholeKey.MatchString(text) {
					s.add("key " + text).Undocumented = true
				}
			}
		}
	}
	for _, match := range keyInText.FindAllStringSubmatch(docs, -1) {
		if key := s["key "+match[1]]; key != nil {
			key.Undocumented = false
		}
	}
	return s
}

func usedStrings(file *ast.File, info *types.Info) []string {
	var used []string
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.GenDecl:
			return node.Tok != token.CONST
		case ast.Expr:
			if value := info.Types[node].Value; value != nil && value.Kind() == constant.String {
				used = append(used, constant.StringVal(value))
			}
		}
		return true
	})
	return used
}
