package status

import (
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/network/election"
)

// Tunnel is how the tunnel to a peer stands.
type Tunnel struct {
	Up        bool             `json:"up"`
	RoundTrip *metav1.Duration `json:"roundTrip,omitempty"`
}

// Tunnels returns those of a gateway that are probed, by the peer's cluster ID.
func Tunnels(ctx context.Context, reader client.Reader, gateway *v1alpha1.ClusterGateway) (map[string]*Tunnel, error) {
	var imports v1alpha1.ClusterInfoImportList
	lease, err := kube.Get[coordinationv1.Lease](ctx, reader, client.ObjectKey{Namespace: gateway.Namespace, Name: names.AgentLease(gateway.Spec.NodeName)})
	err = errors.Join(err, reader.List(ctx, &imports, client.InNamespace(gateway.Namespace)))
	tunnels, trips := map[string]*Tunnel{}, election.RoundTrips(kube.OrNew(lease))
	for i := range imports.Items {
		peer := &imports.Items[i]
		if meta.FindStatusCondition(peer.Status.Conditions, v1alpha1.ConditionTunnelReady) == nil {
			continue
		}
		tunnels[peer.Name] = &Tunnel{Up: !peer.TunnelDown()}
		if trip, ok := trips[peer.Name]; ok && !peer.TunnelDown() {
			tunnels[peer.Name].RoundTrip = &metav1.Duration{Duration: trip}
		}
	}
	return tunnels, err
}

func (s *Set) gatherAgents(ctx context.Context, reader client.Reader) error {
	agents, err := kube.Get[appsv1.DaemonSet](ctx, reader, client.ObjectKey{Namespace: s.Namespace, Name: names.Agent})
	if agents != nil && agents.Status.NumberUnavailable > 0 {
		s.note(agents, "AgentNotReady", fmt.Sprintf("%d of %d Nodes have no ready agent, and may not reach peers: see `kubectl -n %s get pods -o wide`, and their logs",
			agents.Status.NumberUnavailable, agents.Status.DesiredNumberScheduled, s.Namespace))
	}
	return err
}
