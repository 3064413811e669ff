package status

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/kube/report"
	"atoll.dev/atoll/internal/serviceimport/routing"
)

func (s *Set) gatherMember(ctx context.Context, reader client.Reader, stored *v1alpha1.ClusterSet) error {
	s.Leader, s.Connected = stored.Spec.Leader.Server, meta.IsStatusConditionTrue(stored.Status.Conditions, v1alpha1.ConditionConnected)
	if slices.Contains(stored.Spec.ExcludedClusters, s.ClusterID) {
		s.note(stored, "SelfExcluded", "this cluster sends no imported traffic to its own endpoints: undo that with `atollctl include "+s.ClusterID+"`")
	}
	s.Drained = stored.Status.Drained
	if meta.FindStatusCondition(stored.Status.Conditions, v1alpha1.ConditionConnected) == nil {
		s.note(stored, "Connecting", "the controller has not heard from the leader yet: look again in a moment")
	}

	gateway, err := kube.Get[v1alpha1.ClusterGateway](ctx, reader, client.ObjectKey{Namespace: s.Namespace, Name: v1alpha1.ActiveGatewayName})
	if err != nil {
		return err
	}
	var tunnels map[string]*Tunnel
	if gateway != nil {
		s.Gateway = &gateway.Spec
		s.noteBad(gateway, gateway.Status.Conditions)
		if tunnels, err = Tunnels(ctx, reader, gateway); err != nil {
			return err
		}
	}

	var imports v1alpha1.ClusterInfoImportList
	if err := reader.List(ctx, &imports, client.InNamespace(s.Namespace)); err != nil {
		return err
	}
	gateways := map[string]*v1alpha1.ClusterInfo{}
	for i := range imports.Items {
		gateways[imports.Items[i].Name] = &imports.Items[i].Spec.ClusterInfo
		s.noteBad(&imports.Items[i], imports.Items[i].Status.Conditions)
	}
	for _, id := range routing.Stranded(stored, gateway, imports.Items) {
		s.Problems = append(s.Problems, Problem{Object: "MemberCluster " + id, Reason: "NoGateway",
			Message: id + " has published no gateway, so its endpoints are withheld: run `atollctl status` there"})
	}
	for _, peer := range stored.Status.Peers {
		s.addMember(Member{
			ClusterID: peer.ClusterID, State: peer.State, Drained: peer.Drained, HeldUntil: peer.HeldUntil,
			Excluded: slices.Contains(stored.Spec.ExcludedClusters, peer.ClusterID), Tunnel: tunnels[peer.ClusterID],
		}, gateways[peer.ClusterID])
	}
	return errors.Join(s.gatherAgents(ctx, reader), s.gatherServices(ctx, reader))
}

func (s *Set) gatherServices(ctx context.Context, reader client.Reader) error {
	var exported mcs.ServiceExportList
	var imported mcs.ServiceImportList
	err := listAll(
		lister(ctx, reader, &exported, cached()),
		lister(ctx, reader, &imported, client.MatchingLabels(converge.OwnedBy(v1alpha1.ManagedByMember)), cached()),
	)
	s.Services = ServiceCounts{Exported: len(exported.Items), Imported: len(imported.Items)}
	for i := range exported.Items {
		export := &exported.Items[i]
		conditions := export.Status.Conditions
		if valid := meta.FindStatusCondition(conditions, string(mcs.ServiceExportConditionValid)); valid != nil && report.Bad(*valid) {
			conditions = []metav1.Condition{*valid} // The others follow from it.
		}
		s.noteBad(export, conditions)
	}
	for i := range imported.Items {
		// A conflict is its exporters' to settle, and a missing IP family takes nothing away.
		s.noteBad(&imported.Items[i], slices.DeleteFunc(imported.Items[i].Status.Conditions, func(c metav1.Condition) bool {
			return c.Type == string(mcs.ServiceExportConditionConflict) || c.Type == v1alpha1.ConditionAllIPFamilies
		}))
	}
	return err
}
