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
	"atoll.dev/atoll/controllers/member/proxies"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/membership/join"
	"atoll.dev/atoll/internal/network/tunnelstatus"
	"atoll.dev/atoll/internal/serviceimport"
)

// gauges are those that any replica can count from its caches. A cluster that has joined no set has none.
type gauges struct{ *link.Link }

// +kubebuilder:rbac:groups=authentication.k8s.io,resources=tokenreviews,verbs=create
// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create

// counter returns the values of one gauge, on a member that has joined a set.
type counter func(context.Context, link.State) (kube.GaugeValues, error)

func registerMetrics(l *link.Link) {
	g := gauges{l}
	for _, gauge := range []struct {
		name, label string
		count       counter
		help        string
	}{
		{"atoll_member_link_up", "", g.linkUp, "1 while this replica is connected to the leader."},
		{"atoll_member_gateway_ready", "", g.gatewayReady, "1 while the member has a gateway that is ready."},
		{"atoll_member_tunnel_ruled_out", "", g.tunnelRuledOut,
			"1 while the member is to offer tunnels, and none can work with its CNI."},
		{"atoll_member_proxy_replicas", "", g.proxyReplicas, "Replicas of the proxy that are alive."},
		{"atoll_member_credential_expiry_timestamp_seconds", "credential", g.expiries,
			"When the token, and the leader's CA, run out."},
		{"atoll_member_token_renewal_timestamp_seconds", "", g.renewal,
			"When the token is due to be renewed: at half of the life that the leader has granted."},
		{"atoll_member_peers", "state", g.peers, "Other members, as this one last knew them."},
		{"atoll_member_excluded", "member", g.excluded, "1 while this member excludes that one, which may be itself."},
		{"atoll_member_service_exports", "state", g.exports, "ServiceExports."},
		{"atoll_member_service_imports", "state", g.imports, "ServiceImports."},
		{"atoll_member_import_unserved", "service", g.unserved,
			"1 for an import with no ready endpoint that gets traffic. Any other has no series."},
		{"atoll_member_slices", "traffic", g.slices, "Imported EndpointSlices, by the traffic that they get."},
		{"atoll_member_tunnel_up", "peer", g.tunnelsUp, "1 while the tunnel to a peer answers its probes."},
		{"atoll_member_tunnel_round_trip_seconds", "peer", g.roundTrips,
			"The latest round trip through the tunnel to a peer."},
	} {
		kube.RegisterGauge(gauge.name, gauge.help, gauge.label, func(ctx context.Context) kube.GaugeValues {
			if state, _ := l.State(ctx); state.Set != nil { // Without a Set the error does not matter.
				if counts, err := gauge.count(ctx, state); err == nil {
					return counts
				}
			}
			return nil
		})
	}
}

func (gauges) linkUp(_ context.Context, state link.State) (kube.GaugeValues, error) {
	return kube.GaugeValues{"": kube.OneIf(state.Leader != nil)}, nil
}

func (gauges) gatewayReady(_ context.Context, state link.State) (kube.GaugeValues, error) {
	if !state.Set.Offers(v1alpha1.PathTunnel) {
		return nil, nil
	}
	return kube.GaugeValues{
		"": kube.OneIf(meta.IsStatusConditionTrue(state.Set.Status.Conditions, v1alpha1.ConditionGatewayReady)),
	}, nil
}

func (gauges) tunnelRuledOut(_ context.Context, state link.State) (kube.GaugeValues, error) {
	return kube.GaugeValues{"": kube.OneIf(state.Set.TunnelRuledOut())}, nil
}

func (g gauges) proxyReplicas(ctx context.Context, state link.State) (kube.GaugeValues, error) {
	if !state.Set.Offers(v1alpha1.PathProxy) {
		return nil, nil
	}
	all, err := proxies.Replicas(ctx, g.Link)
	return kube.GaugeValues{"": float64(len(all.Alive()))}, err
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

func (g gauges) renewal(ctx context.Context, state link.State) (kube.GaugeValues, error) {
	credentials, err := join.LoadCredentials(ctx, g.Local, state.Set)
	if due, expires := credentials.RenewalDue(); expires {
		return kube.GaugeValues{"": float64(due.Unix())}, err
	}
	return nil, err
}

func (gauges) peers(_ context.Context, state link.State) (kube.GaugeValues, error) {
	counts := kube.ZeroFor(
		v1alpha1.MemberPending, v1alpha1.MemberReady, v1alpha1.MemberUnreachable,
		v1alpha1.MemberEvicted, v1alpha1.MemberLeft,
	)
	for _, peer := range state.Set.Status.Peers {
		counts[string(peer.State)]++
	}
	return counts, nil
}

// excluded has a series for each member of the set, and for any other ID that is still excluded.
func (gauges) excluded(_ context.Context, state link.State) (kube.GaugeValues, error) {
	values := kube.ZeroFor(state.Set.Spec.ClusterID)
	for _, peer := range state.Set.Status.Peers {
		values[peer.ClusterID] = 0
	}
	for _, id := range state.Set.Spec.ExcludedClusters {
		values[id] = 1
	}
	return values, nil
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
	err := g.Local.List(ctx, &list, client.UnsafeDisableDeepCopy)
	counts := kube.ZeroFor(ready, notReady, conflict)
	for i := range list.Items {
		counts[stateOf(list.Items[i].Status.Conditions)]++
	}
	return counts, err
}

var ours = client.MatchingLabels(converge.OwnedBy(v1alpha1.ManagedByMember))

func (g gauges) imports(ctx context.Context, _ link.State) (kube.GaugeValues, error) {
	var list mcs.ServiceImportList
	err := g.Local.List(ctx, &list, ours, client.UnsafeDisableDeepCopy)
	counts := kube.ZeroFor(ready, notReady, conflict)
	for i := range list.Items {
		counts[stateOf(list.Items[i].Status.Conditions)]++
	}
	return counts, err
}

// unserved has no series for an import that is served, so that thousands of Services cost nothing while all is well.
func (g gauges) unserved(ctx context.Context, _ link.State) (kube.GaugeValues, error) {
	var imports mcs.ServiceImportList
	if err := g.Local.List(ctx, &imports, ours, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	var copies discoveryv1.EndpointSliceList
	if err := g.Local.List(ctx, &copies, ours, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	byService := map[client.ObjectKey][]*discoveryv1.EndpointSlice{}
	for i := range copies.Items {
		slice := &copies.Items[i]
		key := client.ObjectKey{Namespace: slice.Namespace, Name: slice.Labels[v1alpha1.LabelService]}
		byService[key] = append(byService[key], slice)
	}
	values := kube.GaugeValues{}
	for i := range imports.Items {
		key := client.ObjectKeyFromObject(&imports.Items[i])
		if serviceimport.Unserved(&imports.Items[i].Spec, byService[key]) {
			values[key.String()] = 1
		}
	}
	return values, nil
}

func (g gauges) slices(ctx context.Context, _ link.State) (kube.GaugeValues, error) {
	var list discoveryv1.EndpointSliceList
	err := g.Local.List(ctx, &list, ours, client.UnsafeDisableDeepCopy)
	counts := kube.ZeroFor("all", "dns_only", "withheld")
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

func (g gauges) tunnelsUp(ctx context.Context, _ link.State) (kube.GaugeValues, error) {
	tunnels, err := g.tunnels(ctx)
	up := kube.GaugeValues{}
	for peer, tunnel := range tunnels {
		up[peer] = kube.OneIf(tunnel.Up)
	}
	return up, err
}

func (g gauges) roundTrips(ctx context.Context, _ link.State) (kube.GaugeValues, error) {
	tunnels, err := g.tunnels(ctx)
	seconds := kube.GaugeValues{}
	for peer, tunnel := range tunnels {
		if tunnel.RoundTrip != nil {
			seconds[peer] = tunnel.RoundTrip.Seconds()
		}
	}
	return seconds, err
}

// tunnels has one entry for each peer that is probed, so the size of the set bounds the number of series.
func (g gauges) tunnels(ctx context.Context) (map[string]*tunnelstatus.Tunnel, error) {
	gateway, err := kube.Peek[v1alpha1.ClusterGateway](ctx, g.Local,
		client.ObjectKey{Namespace: g.Namespace, Name: v1alpha1.ActiveGatewayName})
	if gateway == nil {
		return nil, err
	}
	return tunnelstatus.Read(ctx, g.Local, gateway)
}
