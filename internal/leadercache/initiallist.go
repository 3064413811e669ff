package leadercache

import (
	"k8s.io/apimachinery/pkg/types"

	"atoll.dev/atoll/apis/v1alpha1"
)

// firstList is what a View's first list showed. It does not change afterwards.
type firstList struct {
	exports map[types.UID]exportNews
	// members has each MemberCluster's status.
	members map[types.UID]v1alpha1.MemberClusterStatus
}

// exportNews is what an export says. A new label or a deletionTimestamp is not news.
type exportNews struct {
	generation         int64
	withdrawn, refused bool
}

func newsOf(export *v1alpha1.ResourceExport) exportNews {
	news := exportNews{generation: export.Generation, withdrawn: export.Spec.Withdrawn, refused: export.Refusal() != nil}
	if export.DeletionTimestamp != nil {
		news.generation-- // Marking it for deletion counted as one.
	}
	return news
}

func (v *Cache) noteFirstList() {
	v.first = firstList{map[types.UID]exportNews{}, map[types.UID]v1alpha1.MemberClusterStatus{}}
	for _, export := range v.AllExports() {
		v.first.exports[export.UID] = newsOf(export)
	}
	for _, member := range v.Members() {
		v.first.members[member.UID] = member.Status
	}
}

// OldNews reports whether export, which may be nil, says what it did in the View's first list.
func (v *Cache) OldNews(export *v1alpha1.ResourceExport) bool {
	if export == nil {
		return false
	}
	listed, ok := v.first.exports[export.UID]
	return ok && listed == newsOf(export)
}

// OldVerdict reports whether member has been in its state since the View's first list.
func (v *Cache) OldVerdict(member *v1alpha1.MemberCluster) bool {
	listed, ok := v.first.members[member.UID]
	return ok && listed.State == member.Status.State && listed.Since.Equal(member.Status.Since)
}
