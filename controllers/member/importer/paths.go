package importer

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/member/link"
	"atoll.dev/atoll/internal/export/withdrawal"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/kube/report"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/network"
	"atoll.dev/atoll/internal/problem"
)

// This file chooses the path to each peer, and writes its ClusterInfoImport with what that path needs.

// ownSide returns this member as its peers see it. It is zero while the leader is away, when no import is made.
func (g *gateways) ownSide(ctx context.Context, state link.State) (network.Side, error) {
	leader, set := state.Leader, state.Set
	if leader == nil {
		return network.Side{}, nil
	}
	own := network.Side{ClusterID: set.Spec.ClusterID, ClusterInfo: v1alpha1.ClusterInfo{Network: set.Spec.Network}}
	if !set.Offers(v1alpha1.PathProxy) {
		own.NoPaths = set.TunnelRuledOut()
		return own, nil
	}
	own.Proxy = &v1alpha1.ProxyInfo{Addresses: kube.OrNew(set.Status.Proxy).Addresses, Only: set.ProxyOnly()}

	self, err := kube.Peek[v1alpha1.MemberCluster](ctx, leader, leader.Key(own.ClusterID))
	if err != nil || kube.OrNew(self).RefusedGateway() != nil || !set.Offers(v1alpha1.PathTunnel) {
		return own, err
	}
	active, err := kube.Peek[v1alpha1.ClusterGateway](ctx, g.Local, g.key(v1alpha1.ActiveGatewayName))
	if active != nil || err != nil {
		own.Gateways = []v1alpha1.Gateway{kube.OrNew(active).Spec.Gateway}
		return own, err
	}
	// One that was deleted stays published while the election restores it.
	published, err := kube.Peek[v1alpha1.ResourceExport](ctx, leader,
		leader.Key(names.ClusterInfoExport(own.ClusterID)))
	own.Gateways = kube.OrNew(kube.OrNew(published).Spec.ClusterInfo).Gateways
	return own, err
}

func (g *gateways) write(ctx context.Context, own network.Side, id string, peer *peerGateway) error {
	if peer.verdict == withdrawal.Retain {
		return nil
	}
	if peer.verdict == withdrawal.Drop {
		_, err := g.writer().Converge(ctx, g.key(id), converge.Remove)
		return err
	}

	other := network.Side{ClusterID: id, ClusterInfo: *peer.info}
	other.NoPaths = len(other.Gateways) == 0 && other.Proxy == nil
	choice := network.ChoosePath(own, other)
	written, err := g.writer().Converge(ctx, g.key(id),
		func(current *v1alpha1.ClusterInfoImport) *v1alpha1.ClusterInfoImport {
			current = kube.OrNew(current)
			source := withdrawal.SourceVersion(peer.published)
			metav1.SetMetaDataAnnotation(&current.ObjectMeta, v1alpha1.AnnotationSource, source)
			current.Spec = v1alpha1.ClusterInfoImportSpec{ClusterID: id, ClusterInfo: choice.Usable(own, other)}
			return current
		})
	if err != nil {
		return err
	}
	return g.reportPath(ctx, written, choice)
}

func (g *gateways) reportPath(ctx context.Context, peer *v1alpha1.ClusterInfoImport, choice network.Choice) error {
	var conditions []metav1.Condition
	if choice.Path == v1alpha1.PathNone {
		none := problem.New(v1alpha1.ReasonNoPath, "no path leads to %s: %s", peer.Name, choice.Reason)
		conditions = append(conditions, problem.Condition(v1alpha1.ConditionPathFound, none))
	}
	return report.Status(ctx, g.Reporter, peer, func(stored *v1alpha1.ClusterInfoImport) []metav1.Condition {
		stored.Status.Path, stored.Status.PathReason = choice.Path, choice.Reason
		report.Retire(stored.Conditions(), conditions, v1alpha1.ConditionPathFound)
		if len(stored.Spec.Gateways) == 0 { // No agent may be left to take it away.
			report.Retire(stored.Conditions(), nil, v1alpha1.ConditionTunnelReady)
		}
		return report.Set(stored.Conditions(), peer.Generation, conditions...)
	})
}
