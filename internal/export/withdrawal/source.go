package withdrawal

import (
	"strconv"
	"strings"

	"atoll.dev/atoll/apis/v1alpha1"
)

// SourceVersion returns the version of an export's source, as a reader notes it on its copy.
func SourceVersion(export *v1alpha1.ResourceExport) string {
	return string(export.Spec.SourceUID) + "/" + strconv.FormatInt(export.Spec.SourceGeneration, 10)
}

// Regresses reports whether export could be older than a copy with the
// version noted. Of two different sources, either may be the later.
func Regresses(export *v1alpha1.ResourceExport, noted string) bool {
	if export == nil || noted == "" {
		return false
	}
	uid, generation, _ := strings.Cut(noted, "/")
	known, _ := strconv.ParseInt(generation, 10, 64) // A damaged note delays nothing.
	return uid != string(export.Spec.SourceUID) || export.Spec.SourceGeneration < known
}
