package ctl

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"atoll.dev/atoll/apis/v1alpha1"
)

// offerablePaths are what --paths takes, from best to worst.
var offerablePaths = []v1alpha1.Path{v1alpha1.PathTunnel, v1alpha1.PathProxy}

// parsePaths reads --paths, in any letter case and order.
func parsePaths(given []string) ([]v1alpha1.Path, error) {
	var named []v1alpha1.Path
	for name := range strings.FieldsSeq(strings.Join(given, " ")) {
		i := slices.IndexFunc(offerablePaths, func(p v1alpha1.Path) bool { return strings.EqualFold(string(p), name) })
		if i < 0 {
			return nil, fmt.Errorf("--paths has %.64q: use tunnel, proxy or tunnel,proxy", name)
		}
		named = append(named, offerablePaths[i])
	}
	if len(named) == 0 {
		return nil, errors.New("--paths is empty: use tunnel, proxy or tunnel,proxy")
	}
	unnamed := func(p v1alpha1.Path) bool { return !slices.Contains(named, p) }
	return slices.DeleteFunc(slices.Clone(offerablePaths), unnamed), nil
}

// parsePathsOrNone also takes the word none, by itself.
func parsePathsOrNone(given []string) ([]v1alpha1.Path, error) {
	if len(given) == 1 && strings.EqualFold(strings.TrimSpace(given[0]), string(v1alpha1.PathNone)) {
		return nil, nil
	}
	paths, err := parsePaths(given)
	if err != nil {
		return nil, fmt.Errorf("%w, or none by itself", err)
	}
	return paths, nil
}
