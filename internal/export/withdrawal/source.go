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

// OfAnotherSource reports whether export was made from another object than a copy with the version noted.
func OfAnotherSource(export *v1alpha1.ResourceExport, noted string) bool {
	uid, _, _ := strings.Cut(noted, "/")
	return export != nil && noted != "" && uid != string(export.Spec.SourceUID)
}

// Regresses reports whether export could be older than a copy with the
// version noted. Of two different sources, either may be the later.
func Regresses(export *v1alpha1.ResourceExport, noted string) bool {
	if export == nil || noted == "" {
		return false
	}
	_, generation, _ := strings.Cut(noted, "/")
	known, _ := strconv.ParseInt(generation, 10, 64) // A damaged note delays nothing.
	return OfAnotherSource(export, noted) || export.Spec.SourceGeneration < known
}
