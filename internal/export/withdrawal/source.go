package withdrawal

import (
	"strconv"
	"strings"

	"atoll.dev/atoll/apis/v1alpha1"
)

// SourceVersion returns the version of an export's source, as a reader notes it on what it derives.
func SourceVersion(export *v1alpha1.ResourceExport) string {
	return string(export.Spec.SourceUID) + "/" + strconv.FormatInt(export.Spec.SourceGeneration, 10)
}

// Regresses reports whether export could be older than what was derived at the
// version noted. Of two different sources, either may be the later.
func Regresses(export *v1alpha1.ResourceExport, noted string) bool {
	if export == nil || noted == "" {
		return false
	}
	uid, generation, _ := strings.Cut(noted, "/")
	known, _ := strconv.ParseInt(generation, 10, 64) // A damaged note holds nothing back.
	return uid != string(export.Spec.SourceUID) || export.Spec.SourceGeneration < known
}
