package withdrawal

import "atoll.dev/atoll/apis/v1alpha1"

// Verdict is what becomes of a reader's copy of an export.
type Verdict int

// The values of Verdict.
const (
	// Retain leaves the copy as it is, and makes no new one.
	Retain Verdict = iota
	// Use makes the copy from the export.
	Use
	// Drop removes the copy.
	Drop
)

// Facts are what a reader sees of one export.
type Facts struct {
	// Export is nil if it is absent.
	Export *v1alpha1.ResourceExport
	// Listed is set if the leader has accepted what the export belongs to.
	Listed bool
	// OwnerGone is set if its owner has Left or is Evicted. Readers check that before they ask.
	OwnerGone bool
	// FromInitialList is set if the export is as the initial list of this connection showed it.
	// That list may be of a restored backup. An event cannot be.
	FromInitialList bool
	// Regresses is set if the export may be older than the reader's copy.
	Regresses bool
	// NotAdmitted is set if the export does not let the reader call.
	NotAdmitted bool
}

// refused reports whether the leader refuses the export, or the export refuses the reader.
func (f Facts) refused() bool { return f.Export.Refusal() != nil || f.NotAdmitted }

// OwnerState is what the reader has seen of the owner since it began to wait:
// since it saw the export absent or, for one from the initial list, since it connected.
type OwnerState struct {
	// Confirmed is set once the wait is over. Wants is then what the roster says.
	Confirmed, Wants bool
	// Silent is set once the owner has sent no heartbeat for a lease.
	Silent bool
}

// disowns reports whether the owner has confirmed that it does not want the export.
func (o OwnerState) disowns() bool { return o.Confirmed && !o.Wants }

// Decide returns the verdict on one export. It calls ask only where the owner's state matters.
func Decide(f Facts, ask func() OwnerState) Verdict {
	switch {
	case f.OwnerGone:
		return Drop

	case f.Export == nil:
		// It has vanished, perhaps by mistake. Only its owner can tell.
		return dropIf(ask().disowns())

	case f.FromInitialList && f.Export.Spec.Withdrawn:
		// A backup may have brought back an old withdrawal. It is believed if the owner stays silent.
		owner := ask()
		return dropIf(owner.disowns() || owner.Silent && !owner.Confirmed)

	case f.FromInitialList && f.refused():
		// Or an old refusal. An owner that has confirmed has also published again.
		owner := ask()
		return dropIf(owner.Confirmed || owner.Silent)

	case f.Export.Spec.Withdrawn, f.refused():
		return Drop

	case f.Export.DeletionTimestamp != nil, !f.Listed:
		return Retain

	case f.FromInitialList && f.Regresses && !ask().Confirmed:
		// Or an old version.
		return Retain
	}
	return Use
}

// OnLeader says whether an export goes into its ResourceImport. Either object may be nil.
// listed tells whether the existing ResourceImport names the member.
func OnLeader(export *v1alpha1.ResourceExport, member *v1alpha1.MemberCluster, listed bool) Verdict {
	if export != nil {
		// The status is left out: a refusal there is our own, and is about to be decided anew.
		export = &v1alpha1.ResourceExport{ObjectMeta: export.ObjectMeta, Spec: export.Spec}
	}
	// Without a MemberCluster nothing new is admitted, and what is imported lasts as long as its export.
	facts := Facts{Export: export, Listed: listed, OwnerGone: export == nil}
	if member != nil {
		facts.Listed, facts.OwnerGone = listed || member.Status.JoinedAt != nil, member.Status.State.Gone()
	}
	return Decide(facts, NoAnswer)
}

// NoAnswer is the ask of a reader that polls no Leases.
func NoAnswer() OwnerState { return OwnerState{} }

func dropIf(certain bool) Verdict {
	if certain {
		return Drop
	}
	return Retain
}
