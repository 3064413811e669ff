package withdrawal

import "atoll.dev/atoll/apis/v1alpha1"

// Verdict is what becomes of whatever a reader derives from an export.
type Verdict int

// The values of Verdict.
const (
	// Retain leaves what was derived as it stands, and derives nothing new.
	Retain Verdict = iota
	// Use derives from the export.
	Use
	// Drop removes what was derived.
	Drop
)

// Facts is what a reader sees of one export.
type Facts struct {
	// Export is nil if it is absent.
	Export *v1alpha1.ResourceExport
	// Listed is set if the leader has accepted what the export belongs to.
	Listed bool
	// OwnerGone is set if its owner has Left or is Evicted.
	OwnerGone bool
	// FromInitialList is set if the export is as the first list of this connection showed
	// it. That list may be of a restored backup; an event cannot be.
	FromInitialList bool
	// Regresses is set if what was derived is not from an earlier version of the export's source.
	Regresses bool
}

// OwnerState is what the owner has said since the reader began to doubt: since it saw
// the export absent or, for old news, since it connected.
type OwnerState struct {
	// Confirmed is set once the Doubt is answered. Wants is then what the roster says.
	Confirmed, Wants bool
	// Silent is set once the owner has been silent for a lease.
	Silent bool
}

// Decide returns the verdict. It calls ask only where the owner's word matters.
func Decide(c Facts, ask func() OwnerState) Verdict {
	switch export := c.Export; {
	case c.OwnerGone:
		return Drop
	case export == nil:
		word := ask()
		return dropIf(word.Confirmed && !word.Wants)
	case (export.Spec.Withdrawn || export.Refusal() != nil) && !c.FromInitialList:
		return Drop
	case export.Spec.Withdrawn:
		word := ask()
		return dropIf(word.Confirmed && !word.Wants || word.Silent && !word.Confirmed)
	case export.Refusal() != nil:
		word := ask()
		return dropIf(word.Confirmed || word.Silent)
	case export.DeletionTimestamp != nil || !c.Listed || c.FromInitialList && c.Regresses && !ask().Confirmed:
		return Retain
	}
	return Use
}

// NoAnswer is the ask of a reader that does not listen to owners.
func NoAnswer() OwnerState { return OwnerState{} }

func dropIf(proven bool) Verdict {
	if proven {
		return Drop
	}
	return Retain
}
