package withdrawal

import (
	"k8s.io/apimachinery/pkg/types"

	"atoll.dev/atoll/apis/v1alpha1"
)

// initialList is what the first list of a connection showed. It does not change afterwards.
type initialList struct {
	exports map[types.UID]exportState
	members map[types.UID]v1alpha1.MemberClusterStatus
}

// exportState is what an export says. A new label or a deletionTimestamp does not change it.
type exportState struct {
	generation         int64
	withdrawn, refused bool
}

func stateOf(export *v1alpha1.ResourceExport) exportState {
	state := exportState{
		generation: export.Generation,
		withdrawn:  export.Spec.Withdrawn,
		refused:    export.Refusal() != nil,
	}
	if export.DeletionTimestamp != nil {
		state.generation-- // Marking it for deletion counted as one.
	}
	return state
}

// hasExport reports whether export, which may be nil, still says what it did in the list.
func (l initialList) hasExport(export *v1alpha1.ResourceExport) bool {
	if export == nil {
		return false
	}
	listed, ok := l.exports[export.UID]
	return ok && listed == stateOf(export)
}

// hasMember reports whether member has been in its state since the list.
func (l initialList) hasMember(member *v1alpha1.MemberCluster) bool {
	listed, ok := l.members[member.UID]
	return ok && listed.State == member.Status.State && listed.Since.Equal(member.Status.Since)
}
