package leader

import (
	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export/withdrawal"
	"atoll.dev/atoll/internal/kube/converge"
)

func importWriter(l leading) *converge.Writer[v1alpha1.ResourceImport, *v1alpha1.ResourceImport] {
	return converge.For[v1alpha1.ResourceImport](l.Cluster, converge.OwnedBy(v1alpha1.ManagedByLeader))
}

// judge returns the leader's verdict on an export. Either object may be nil.
// listed tells whether the standing ResourceImport names the member.
func judge(export *v1alpha1.ResourceExport, member *v1alpha1.MemberCluster, listed bool) withdrawal.Verdict {
	if export != nil {
		// A refusal is our own verdict, and is about to be reached anew.
		unjudged := *export
		unjudged.Status = v1alpha1.ResourceExportStatus{}
		export = &unjudged
	}
	if member == nil {
		// Without a MemberCluster nothing new is admitted, and what stands lasts as long as its export.
		return withdrawal.Decide(withdrawal.Facts{Export: export, Listed: listed, OwnerGone: export == nil}, withdrawal.NoAnswer)
	}
	return withdrawal.Decide(withdrawal.Facts{Export: export, Listed: listed || member.Status.JoinedAt != nil, OwnerGone: member.Status.State.Gone()}, withdrawal.NoAnswer)
}
