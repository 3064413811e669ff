// Package hold decides what a reader does about one ResourceExport. It is pure.
//
// An export can vanish because its owner meant it, or because someone slipped.
// A reader cannot tell which, so absence alone withdraws nothing.
package hold

import "atoll.dev/atoll/apis/v1alpha1"

// Verdict is what becomes of whatever a reader derives from an export.
type Verdict int

// The values of Verdict.
const (
	// Keep leaves what was derived as it stands, and derives nothing new.
	Keep Verdict = iota
	// Use derives from the export.
	Use
	// Drop removes what was derived.
	Drop
)

// Judge returns the verdict on export, which is nil if it is absent. listed
// tells whether its ResourceImport names its owner.
func Judge(export *v1alpha1.ResourceExport, listed, ownerGone bool) Verdict {
	switch {
	case ownerGone:
		return Drop
	case export == nil:
		return Keep
	case export.Spec.Withdrawn || export.Refusal() != nil:
		return Drop
	case export.DeletionTimestamp != nil || !listed:
		return Keep
	}
	return Use
}
