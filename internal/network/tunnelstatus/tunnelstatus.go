// Package tunnelstatus reads whether a member's tunnels are up, for its metrics and for atollctl alike.
// It may import a client, and only reads.
package tunnelstatus

import (
	"context"
	"errors"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/network/election"
)

// Tunnel is the state of the tunnel to a peer. It is part of the JSON of `atollctl status`.
type Tunnel struct {
	Up        bool             `json:"up"`
	RoundTrip *metav1.Duration `json:"roundTrip,omitempty"`
}

// Read returns the tunnels that the gateway's agent probes, by the peer's cluster ID.
func Read(ctx context.Context, reader client.Reader, gateway *v1alpha1.ClusterGateway) (map[string]*Tunnel, error) {
	lease, leaseErr := kube.Get[coordinationv1.Lease](ctx, reader,
		client.ObjectKey{Namespace: gateway.Namespace, Name: names.AgentLease(gateway.Spec.NodeName)})
	var peers v1alpha1.ClusterInfoImportList
	peersErr := reader.List(ctx, &peers, client.InNamespace(gateway.Namespace))
	roundTrips := election.RoundTrips(kube.OrNew(lease))
	tunnels := map[string]*Tunnel{}
	for _, peer := range peers.Items {
		if meta.FindStatusCondition(peer.Status.Conditions, v1alpha1.ConditionTunnelReady) != nil {
			tunnels[peer.Name] = &Tunnel{Up: !peer.TunnelDown()}
			if roundTrip, measured := roundTrips[peer.Name]; measured && !peer.TunnelDown() {
				tunnels[peer.Name].RoundTrip = &metav1.Duration{Duration: roundTrip}
			}
		}
	}
	return tunnels, errors.Join(leaseErr, peersErr)
}
