// Package hold decides what a reader does about one ResourceExport. It is pure,
// and every reader uses it.
//
// An export can vanish because its owner meant it, or because someone slipped,
// restored a backup or rebuilt the leader. A reader cannot tell which, so absence
// alone withdraws nothing: the owner says it, on the export or by vouching.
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

// Case is what a reader sees of one export.
type Case struct {
	// Export is nil if it is absent.
	Export *v1alpha1.ResourceExport
	// Listed is set if the leader has accepted what the export belongs to.
	Listed bool
	// OwnerGone is set if its owner has Left or is Evicted.
	OwnerGone bool
	// OldNews is set if the export is as the first list of this connection showed
	// it. That list may be of a restored backup; an event cannot be.
	OldNews bool
	// Regresses is set if what was derived is not from an earlier version of the export's source.
	Regresses bool
}

// Word is what the owner has said since the reader began to doubt: since it saw
// the export absent or, for old news, since it connected.
type Word struct {
	// Vouched is set once the Doubt is answered. Wants is then what the roster says.
	Vouched, Wants bool
	// Silent is set once the owner has been silent for a lease.
	Silent bool
}

// Judge returns the verdict. It calls ask only where the owner's word matters.
func Judge(c Case, ask func() Word) Verdict {
	switch export := c.Export; {
	case c.OwnerGone:
		return Drop
	case export == nil:
		word := ask()
		return dropIf(word.Vouched && !word.Wants)
	case (export.Spec.Withdrawn || export.Refusal() != nil) && !c.OldNews:
		return Drop
	case export.Spec.Withdrawn:
		word := ask()
		return dropIf(word.Vouched && !word.Wants || word.Silent && !word.Vouched)
	case export.Refusal() != nil:
		word := ask()
		return dropIf(word.Vouched || word.Silent)
	case export.DeletionTimestamp != nil || !c.Listed || c.OldNews && c.Regresses && !ask().Vouched:
		return Keep
	}
	return Use
}

// Unasked is the ask of a reader that does not listen to owners.
func Unasked() Word { return Word{} }

func dropIf(proven bool) Verdict {
	if proven {
		return Drop
	}
	return Keep
}
