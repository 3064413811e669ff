package overview

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/names"
)

func (s *Set) gatherLeader(ctx context.Context, reader client.Reader, _ *v1alpha1.ClusterSet) error {
	var members v1alpha1.MemberClusterList
	var imports v1alpha1.ResourceImportList
	own := client.InNamespace(s.Namespace)
	if err := errors.Join(reader.List(ctx, &members, own), reader.List(ctx, &imports, own)); err != nil {
		return err
	}
	gateways := map[string]*v1alpha1.ClusterInfo{}
	for i := range imports.Items {
		gateways[imports.Items[i].Name] = imports.Items[i].Spec.ClusterInfo
	}
	for i := range members.Items {
		member := &members.Items[i]
		s.addMember(member.Name, member.Status.State, gateways[names.ClusterInfoImport(member.Name)])
		s.noteFalse(member, member.Status.Conditions)
	}
	return nil
}
