package serviceimport

import (
	"strings"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/serviceimport/routing"
)

// setting is what the oldest export decides for the set, and a ServiceImport may override in one member.
type setting interface {
	routing.Preference | routing.Weights
}

// Overridden returns the setting under a key of a ServiceImport's annotations, or else the exported one.
// It tells of any that is mistyped.
func Overridden[T setting](
	read func(annotations map[string]string, key string, set *v1alpha1.ClusterSet) (T, *problem.Problem),
	set *v1alpha1.ClusterSet, annotations map[string]string, key, exported string,
) (T, *problem.Problem) {
	override, badOverride := read(annotations, key, set)
	if len(override) > 0 || exported == "" {
		return override, badOverride
	}
	shownAs := v1alpha1.Prefix + "exported-" + strings.TrimPrefix(key, v1alpha1.Prefix)
	value, badExport := read(map[string]string{shownAs: exported}, shownAs, set)
	return value, problem.Join(badOverride, badExport)
}
