package gateway

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/member/link"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/kube/report"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/network"
	"atoll.dev/atoll/internal/network/proxy/keys"
	"atoll.dev/atoll/internal/problem"
)

// declaration is what a member's ClusterSet says of its networks and its paths. Every controller works from that.
type declaration struct {
	localFacts
	connected bool
	agents    agents
	// service and secret are the proxy's. self is the member's MemberCluster. Each may be nil.
	service *corev1.Service
	secret  *corev1.Secret
	self    *v1alpha1.MemberCluster
}

// declare writes the declaration, all in one write, so that no reader sees a path without what it needs.
func (p *publisher) declare(ctx context.Context, state link.State, facts localFacts, requeue *enqueue.Soonest) error {
	d, err := p.gatherDeclaration(ctx, state, facts)
	if err != nil {
		return err
	}
	return report.Status(ctx, p.Reporter, state.Set, func(stored *v1alpha1.ClusterSet) []metav1.Condition {
		changed := d.ruleOutTunnel(stored, state.Set.Generation)
		offer := network.NextOffer(stored, d.connected, time.Now())
		requeue.Within(offer.ChangesIn)
		d.copyKnownCIDRs(&stored.Status.PodCIDRs, &stored.Status.ServiceCIDRs)
		stored.Status.Proxy = d.proxy(stored, offer.Paths)
		stored.Status.Paths, stored.Status.PathAddedAt = offer.Paths, offer.AddedAt
		if !slices.Contains(offer.Paths, v1alpha1.PathProxy) {
			stored.Status.Paths = nil // That is the default, and an upgrade then writes nothing.
		}

		var conditions []metav1.Condition
		if !slices.Equal(offer.Paths, []v1alpha1.Path{v1alpha1.PathProxy}) || stored.Spec.Network != "" {
			conditions = append(conditions, problem.Condition(v1alpha1.ConditionCIDRsKnown, d.unknownCIDRs))
		}
		report.Retire(stored.Conditions(), conditions, v1alpha1.ConditionCIDRsKnown)
		return append(changed, report.Set(stored.Conditions(), state.Set.Generation, conditions...)...)
	})
}

// ruleOutTunnel keeps the condition TunnelPossible, which is there only while it is false. It returns what changed.
func (d declaration) ruleOutTunnel(set *v1alpha1.ClusterSet, generation int64) []metav1.Condition {
	why := d.agents.whyNoTunnel(set)
	if why == nil {
		report.Retire(set.Conditions(), nil, v1alpha1.ConditionTunnelPossible)
		return nil
	}
	return report.Set(set.Conditions(), generation, problem.Condition(v1alpha1.ConditionTunnelPossible, why))
}

func (p *publisher) gatherDeclaration(
	ctx context.Context, state link.State, facts localFacts,
) (d declaration, err error) {
	d = declaration{localFacts: facts, connected: state.Leader != nil}
	d.agents, err = readAgents(ctx, p.Link)
	if err != nil {
		return d, err
	}
	d.service, err = kube.Peek[corev1.Service](ctx, p.Local,
		client.ObjectKey{Namespace: p.Namespace, Name: names.Proxy})
	if err != nil {
		return d, err
	}
	d.secret, err = kube.Peek[corev1.Secret](ctx, p.Local,
		client.ObjectKey{Namespace: p.Namespace, Name: names.ProxySecret})
	if err != nil || !d.connected {
		return d, err
	}
	d.self, err = kube.Peek[v1alpha1.MemberCluster](ctx, state.Leader, state.Leader.Key(state.Set.Spec.ClusterID))
	return d, err
}

// proxy returns what the member is to say of its proxy, or nil if it offers none. set has what it said before.
func (d declaration) proxy(set *v1alpha1.ClusterSet, paths []v1alpha1.Path) *v1alpha1.ProxyInfo {
	if !slices.Contains(paths, v1alpha1.PathProxy) {
		return nil
	}
	self := kube.OrNew(d.self)
	addressing := network.Addressing{
		HasGateway:    slices.Contains(paths, v1alpha1.PathTunnel) && (d.gateway != nil || d.hasCandidates),
		HasNetwork:    set.Spec.Network != "",
		KnowsPodCIDRs: len(set.Status.PodCIDRs) > 0,
		Granted:       len(self.Status.Grant.PodCIDRs) > 0,
		Refused:       self.WithoutPodCIDRs(),
	}
	info := &v1alpha1.ProxyInfo{
		Addresses: network.ProxyAddresses(set, d.service, d.nodes),
		// The proxies keep their keys while the Secret is absent or spoilt, so peers must too.
		PublicKeys: kube.OrNew(set.Status.Proxy).PublicKeys,
		Only:       addressing.ProxyOnly(set.ProxyOnly()),
	}
	if own, _ := keys.Read(kube.OrNew(d.secret)); len(own) > 0 {
		info.PublicKeys = keys.Public(own)
	}
	return info
}
