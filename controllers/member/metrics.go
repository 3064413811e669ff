package member

import (
	"context"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/member/link"
	"atoll.dev/atoll/internal/ctl/status"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/membership/join"
	"atoll.dev/atoll/internal/serviceimport"
)

// gauges are those that any replica can count from its caches. A cluster that has joined no set has none.
type gauges struct{ *link.Link }

// +kubebuilder:rbac:groups=authentication.k8s.io,resources=tokenreviews,verbs=create
// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create

func registerMetrics(l *link.Link) {
	g := gauges{l}
	gauge := func(name, help, label string, count func(context.Context, link.State) (kube.GaugeValues, error)) {
		kube.RegisterGauge(name, help, label, func(ctx context.Context) kube.GaugeValues {
			if state, _ := l.State(ctx); state.Set != nil { // Without a Set the error does not matter.
				if counts, err := count(ctx, state); err == nil {
					return counts
				}
			}
			return nil
		})
	}
	gauge("atoll_member_link_up", "1 while this replica is connected to the leader.", "", func(_ context.Context, state link.State) (kube.GaugeValues, error) {
		return kube.GaugeValues{"": kube.OneIf(state.Leader != nil)}, nil
	})
	gauge("atoll_member_gateway_ready", "1 while the member has a gateway that is ready.", "", func(_ context.Context, state link.State) (kube.GaugeValues, error) {
		return kube.GaugeValues{"": kube.OneIf(meta.IsStatusConditionTrue(state.Set.Status.Conditions, v1alpha1.ConditionGatewayReady))}, nil
	})
	gauge("atoll_member_credential_expiry_timestamp_seconds", "When the token, and the leader's CA, run out.", "credential", g.expiries)
	gauge("atoll_member_peers", "Other members, as this one last knew them.", "state", g.peers)
	gauge("atoll_member_service_exports", "ServiceExports.", "state", g.exports)
	gauge("atoll_member_service_imports", "ServiceImports.", "state", g.imports)
	gauge("atoll_member_slices", "Imported EndpointSlices, by the traffic that they get.", "traffic", g.slices)
	gauge("atoll_member_tunnel_up", "1 while the tunnel to a peer answers its probes.", "peer", g.tunnels(func(t *status.Tunnel) (float64, bool) { return kube.OneIf(t.Up), true }))
	gauge("atoll_member_tunnel_round_trip_seconds", "The latest round trip through the tunnel to a peer.", "peer", g.tunnels(func(t *status.Tunnel) (float64, bool) {
		return kube.OrNew(t.RoundTrip).Seconds(), t.RoundTrip != nil
	}))
}

func (g gauges) expiries(ctx context.Context, state link.State) (kube.GaugeValues, error) {
	credentials, err := join.LoadCredentials(ctx, g.Local, state.Set)
	counts := kube.GaugeValues{}
	for name, end := range map[string]time.Time{"token": credentials.Expiry(), "ca": credentials.CAExpiry()} {
		if !end.IsZero() {
			counts[name] = float64(end.Unix())
		}
	}
	return counts, err
}

func (gauges) peers(_ context.Context, state link.State) (kube.GaugeValues, error) {
	counts := kube.ZeroFor(v1alpha1.MemberPending, v1alpha1.MemberReady, v1alpha1.MemberUnreachable, v1alpha1.MemberEvicted, v1alpha1.MemberLeft)
	for _, peer := range state.Set.Status.Peers {
		counts[string(peer.State)]++
	}
	return counts, nil
}

// The states of a ServiceExport or a ServiceImport.
const ready, notReady, conflict = "ready", "not_ready", "conflict"

// stateOf goes by the conditions that the two kinds share.
func stateOf(conditions []metav1.Condition) string {
	switch {
	case !meta.IsStatusConditionTrue(conditions, string(mcs.ServiceExportConditionReady)):
		return notReady
	case meta.IsStatusConditionTrue(conditions, string(mcs.ServiceExportConditionConflict)):
		return conflict
	}
	return ready
}

func (g gauges) exports(ctx context.Context, _ link.State) (kube.GaugeValues, error) {
	var list mcs.ServiceExportList
	counts, err := kube.ZeroFor(ready, notReady, conflict), g.Local.List(ctx, &list, client.UnsafeDisableDeepCopy)
	for i := range list.Items {
		counts[stateOf(list.Items[i].Status.Conditions)]++
	}
	return counts, err
}

var ours = client.MatchingLabels(converge.OwnedBy(v1alpha1.ManagedByMember))

func (g gauges) imports(ctx context.Context, _ link.State) (kube.GaugeValues, error) {
	var list mcs.ServiceImportList
	counts, err := kube.ZeroFor(ready, notReady, conflict), g.Local.List(ctx, &list, ours, client.UnsafeDisableDeepCopy)
	for i := range list.Items {
		counts[stateOf(list.Items[i].Status.Conditions)]++
	}
	return counts, err
}

func (g gauges) slices(ctx context.Context, _ link.State) (kube.GaugeValues, error) {
	var list discoveryv1.EndpointSliceList
	counts, err := kube.ZeroFor("all", "dns_only", "withheld"), g.Local.List(ctx, &list, ours, client.UnsafeDisableDeepCopy)
	for i := range list.Items {
		switch marks := serviceimport.MetaOf(&list.Items[i]); {
		case marks.Routed:
			counts["all"]++
		case marks.Named:
			counts["dns_only"]++
		default:
			counts["withheld"]++
		}
	}
	return counts, err
}

// tunnels has a series for each peer that is probed, so the size of the set bounds their number.
func (g gauges) tunnels(measure func(*status.Tunnel) (float64, bool)) func(context.Context, link.State) (kube.GaugeValues, error) {
	return func(ctx context.Context, _ link.State) (kube.GaugeValues, error) {
		gateway, err := kube.Peek[v1alpha1.ClusterGateway](ctx, g.Local, client.ObjectKey{Namespace: g.Namespace, Name: v1alpha1.ActiveGatewayName})
		if gateway == nil {
			return nil, err
		}
		tunnels, err := status.Tunnels(ctx, g.Local, gateway)
		counts := kube.GaugeValues{}
		for peer, tunnel := range tunnels {
			if value, ok := measure(tunnel); ok {
				counts[peer] = value
			}
		}
		return counts, err
	}
}
