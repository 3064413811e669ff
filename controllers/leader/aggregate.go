package leader

import (
	"context"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export/withdrawal"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/problem"
)

// verdictOn says whether an export goes into its ResourceImport. Either object may be nil.
// listed tells whether the existing ResourceImport names the member.
func verdictOn(export *v1alpha1.ResourceExport, member *v1alpha1.MemberCluster, listed bool) withdrawal.Verdict {
	if export != nil {
		// The status is left out: a refusal there is our own, and is about to be decided anew.
		export = &v1alpha1.ResourceExport{ObjectMeta: export.ObjectMeta, Spec: export.Spec}
	}
	// Without a MemberCluster nothing new is admitted, and what is imported lasts as long as its export.
	facts := withdrawal.Facts{Export: export, Listed: listed, OwnerGone: export == nil}
	if member != nil {
		facts.Listed, facts.OwnerGone = listed || member.Status.JoinedAt != nil, member.Status.State.Gone()
	}
	return withdrawal.Decide(facts, withdrawal.NoAnswer)
}

// writeImport gives a ResourceImport a spec, or deletes it if the spec has no payload.
// The Problem says why the import cannot be written.
func (l leading) writeImport(
	ctx context.Context, name string, spec v1alpha1.ResourceImportSpec,
) (*problem.Problem, error) {
	writer := converge.For[v1alpha1.ResourceImport](l.Cluster, converge.OwnedBy(v1alpha1.ManagedByLeader))
	_, err := writer.Converge(ctx, l.Key(name), func(current *v1alpha1.ResourceImport) *v1alpha1.ResourceImport {
		if spec.Service == nil && spec.ClusterInfo == nil && spec.WithoutGateway == nil {
			return nil
		}
		wanted := kube.OrNew(current)
		wanted.Spec = *spec.DeepCopy()
		return wanted
	})
	return problem.Split(err)
}
