package overview

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/converge"
)

func (s *Set) gatherMember(ctx context.Context, reader client.Reader, stored *v1alpha1.ClusterSet) error {
	s.Leader, s.Connected = stored.Spec.Leader.Server, meta.IsStatusConditionTrue(stored.Status.Conditions, v1alpha1.ConditionConnected)
	if meta.FindStatusCondition(stored.Status.Conditions, v1alpha1.ConditionConnected) == nil {
		s.note(stored, "Connecting", "the controller has not heard from the leader yet: look again in a moment")
	}

	gateway, err := converge.Get[v1alpha1.ClusterGateway](ctx, reader, client.ObjectKey{Namespace: s.Namespace, Name: v1alpha1.ActiveGatewayName})
	if err != nil {
		return err
	}
	if gateway != nil {
		s.Gateway = &gateway.Spec
		s.noteFalse(gateway, gateway.Status.Conditions)
	}

	var imports v1alpha1.ClusterInfoImportList
	if err := reader.List(ctx, &imports, client.InNamespace(s.Namespace)); err != nil {
		return err
	}
	gateways := map[string]*v1alpha1.ClusterInfo{}
	for i := range imports.Items {
		gateways[imports.Items[i].Name] = &imports.Items[i].Spec.ClusterInfo
	}
	for _, peer := range stored.Status.Peers {
		s.addMember(peer.ClusterID, peer.State, gateways[peer.ClusterID])
	}
	return nil
}
