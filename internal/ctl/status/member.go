package status

import (
	"context"
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/keys"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/kube/report"
	"atoll.dev/atoll/internal/membership"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/network/tunnelstatus"
	"atoll.dev/atoll/internal/serviceimport/routing"
)

func (s *Set) gatherMember(ctx context.Context, reader client.Reader, stored *v1alpha1.ClusterSet) error {
	s.Role = manifests.Member
	s.Leader = stored.Spec.Leader.Server
	s.Drained = stored.Status.Drained
	s.Ingress = stored.Spec.Ingress
	s.Paths = stored.OfferedPaths()
	if slices.Contains(stored.Spec.ExcludedClusters, s.ClusterID) {
		s.addProblem(stored, "SelfExcluded",
			"this cluster sends no imported traffic to its own endpoints: undo that with `atollctl include %s`",
			s.ClusterID)
	}
	if meta.FindStatusCondition(stored.Status.Conditions, v1alpha1.ConditionConnected) == nil {
		s.addProblem(stored, "Connecting", "the controller has not heard from the leader yet: look again in a moment")
	}
	if err := s.gatherPeers(ctx, reader, stored); err != nil {
		return err
	}
	return errors.Join(
		s.gatherAgents(ctx, reader),
		s.gatherProxy(ctx, reader, stored),
		s.gatherLeftOut(ctx, reader, stored),
		s.gatherServices(ctx, reader),
		s.gatherLeased(ctx, reader),
		s.gatherMistakes(ctx, reader),
	)
}

// toldElsewhere are the faults for which a Set has a problem already, from a condition or a peer's state.
var toldElsewhere = []routing.Reason{
	routing.Unreachable, routing.Retained, routing.TunnelDown, routing.NoLocalGateway, routing.NameTaken,
	routing.NoPath, routing.NoLocalProxy, routing.LinkDown,
}

// gatherLeftOut adds one problem for each peer and fault, however many Services it touches.
func (s *Set) gatherLeftOut(ctx context.Context, reader client.Reader, stored *v1alpha1.ClusterSet) error {
	leftOut, err := LeftOut(ctx, reader, stored)
	s.LeftOut.Add(leftOut...)
	for _, l := range s.LeftOut {
		if l.Reason.IsFault() && !slices.Contains(toldElsewhere, l.Reason) {
			s.addProblem(stored, string(l.Reason), "%s", l.Explain().Message)
		}
	}
	return err
}

// gatherPeers adds the member's own gateway, and a row for each peer with the path to it, and that path's health.
func (s *Set) gatherPeers(ctx context.Context, reader client.Reader, stored *v1alpha1.ClusterSet) error {
	gateway, err := kube.Get[v1alpha1.ClusterGateway](ctx, reader,
		client.ObjectKey{Namespace: s.Namespace, Name: v1alpha1.ActiveGatewayName})
	if err != nil {
		return err
	}
	var tunnels map[string]*tunnelstatus.Tunnel
	if gateway != nil {
		s.Gateway = &gateway.Spec
		s.addBadConditions(gateway, gateway.Status.Conditions)
		tunnels, err = tunnelstatus.Read(ctx, reader, gateway)
		if err != nil {
			return err
		}
	}

	var imports v1alpha1.ClusterInfoImportList
	if err := reader.List(ctx, &imports, client.InNamespace(s.Namespace)); err != nil {
		return err
	}
	importOf := map[string]*v1alpha1.ClusterInfoImport{}
	for _, imported := range imports.Items {
		importOf[imported.Name] = &imported
		s.addBadConditions(&imported, imported.Status.Conditions)
	}
	for id, reason := range routing.PeersWithoutPath(stored, imports.Items) {
		// No condition tells of this one, and it matters before the peer exports anything.
		if reason == routing.NoGateway && membership.FindPeer(&stored.Status, id).State == v1alpha1.MemberReady {
			s.LeftOut.Add(routing.LeftOut{ClusterID: id, Reason: reason})
		}
	}
	for _, peer := range stored.Status.Peers {
		imported := kube.OrNew(importOf[peer.ClusterID])
		s.addMember(Member{
			ClusterID:  peer.ClusterID,
			State:      peer.State,
			Drained:    peer.Drained,
			HeldUntil:  peer.HeldUntil,
			Excluded:   slices.Contains(stored.Spec.ExcludedClusters, peer.ClusterID),
			Tunnel:     tunnels[peer.ClusterID],
			Path:       PathTo(stored, importOf[peer.ClusterID]),
			PathReason: imported.Status.PathReason,
			Link:       LinkTo(imported),
		}, &imported.Spec.ClusterInfo)
	}
	return nil
}

func (s *Set) gatherAgents(ctx context.Context, reader client.Reader) error {
	agents, err := kube.Get[appsv1.DaemonSet](ctx, reader, client.ObjectKey{Namespace: s.Namespace, Name: names.Agent})
	if agents != nil && agents.Status.NumberUnavailable > 0 {
		s.addProblem(agents, "AgentNotReady",
			"%d of %d Nodes have no ready agent, and may not reach peers: "+
				"see `kubectl -n %s get pods -o wide`, and their logs",
			agents.Status.NumberUnavailable, agents.Status.DesiredNumberScheduled, s.Namespace)
	}
	return err
}

func (s *Set) gatherServices(ctx context.Context, reader client.Reader) error {
	var (
		exports mcs.ServiceExportList
		imports mcs.ServiceImportList
	)
	err := lists{
		&exports: {fromWatchCache()},
		&imports: {client.MatchingLabels(converge.OwnedBy(v1alpha1.ManagedByMember)), fromWatchCache()},
	}.read(ctx, reader)
	s.Services = ServiceCounts{Exported: len(exports.Items), Imported: len(imports.Items)}
	for _, export := range exports.Items {
		s.addBadConditions(&export, rootCauses(export.Status.Conditions))
		s.addMistake(&export, keys.Mistakes(keys.ServiceExport, &export))
	}
	for _, imported := range imports.Items {
		s.addBadConditions(&imported, slices.DeleteFunc(imported.Status.Conditions, needsNoProblem))
		s.addMistake(&imported, keys.Mistakes(keys.ServiceImport, &imported))
	}
	return err
}

// rootCauses returns the conditions of a ServiceExport. If it is not valid, the others follow, and are left out.
func rootCauses(conditions []metav1.Condition) []metav1.Condition {
	valid := meta.FindStatusCondition(conditions, string(mcs.ServiceExportConditionValid))
	if valid != nil && report.Bad(*valid) {
		return []metav1.Condition{*valid}
	}
	// That a rule is only advice follows from the network that was chosen. `get access` shows it.
	return slices.DeleteFunc(conditions, func(c metav1.Condition) bool {
		return c.Type == v1alpha1.ConditionAccessEnforced
	})
}

// needsNoProblem is true of a conflict, which is its exporters' to settle, of a missing IP
// family, which takes nothing away, and of endpoints that are left out, which gatherLeftOut sums up.
func needsNoProblem(c metav1.Condition) bool {
	leftOut := c.Type == v1alpha1.ConditionFullyImported && c.Reason != v1alpha1.ReasonFieldRefused &&
		c.Reason != v1alpha1.ReasonWeightsNotFollowed && !LacksListener(c)
	return c.Type == string(mcs.ServiceExportConditionConflict) || c.Type == v1alpha1.ConditionAllIPFamilies || leftOut
}
