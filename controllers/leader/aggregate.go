package leader

import (
	"context"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/problem"
)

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
