package agent

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/kube/report"
	"atoll.dev/atoll/internal/network/datapath"
	"atoll.dev/atoll/internal/problem"
)

// setupConditions gives the conditions a controller of their own, so that a slow API server never holds up the kernel.
func (a *agent) setupConditions(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).
		Named("tunnels").
		WithOptions(enqueue.EveryReplicaOptions()).
		Watches(&v1alpha1.ClusterInfoImport{}, enqueue.Singleton).
		WatchesRawSource(source.Channel(a.prober.changes, enqueue.SingletonOnMessage)).
		Complete(reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			return reconcile.Result{}, a.reportTunnels(ctx, a.applied.Load())
		}))
}

// reportTunnels sets TunnelReady and the GatewayMove on each ClusterInfoImport, if this Node is the gateway.
func (a *agent) reportTunnels(ctx context.Context, o *outcome) (err error) {
	if o == nil || !o.IsGateway() {
		return nil
	}
	for _, peer := range o.Imports {
		err = errors.Join(err, a.reportTunnel(ctx, o, &peer))
	}
	return err
}

// reportTunnel removes the condition from a peer to which no tunnel is planned.
func (a *agent) reportTunnel(ctx context.Context, o *outcome, peer *v1alpha1.ClusterInfoImport) error {
	return report.Status(ctx, a.reporter, peer, func(stored *v1alpha1.ClusterInfoImport) []metav1.Condition {
		tunnel, planned := o.tunnels[peer.Name]
		if !planned || len(stored.Spec.Gateways) == 0 { // Its tunnel may only linger.
			meta.RemoveStatusCondition(stored.Conditions(), v1alpha1.ConditionTunnelReady)
			stored.Status.GatewayMove = nil
			return nil
		}
		stored.Status.GatewayMove = a.gatewayMove(peer.Name, tunnel)
		if tunnel.Problem == nil {
			switch probes := a.prober.tunnel(peer.Name); {
			case probes.Lost:
				tunnel.Problem = problem.New(v1alpha1.ReasonProbeFailed,
					"the gateway of %s does not answer through the tunnel, so its endpoints are withheld: "+
						"see that it is up, and that UDP to %s is open from this cluster's gateway",
					peer.Name, tunnel.Endpoint)
			case !probes.Answered:
				return nil // A gateway that has just begun leaves the condition as its predecessor set it.
			case !probes.Settled() && !stored.TunnelUp() && !stored.TunnelDown():
				return nil
			}
		}
		return report.Set(stored.Conditions(), peer.Generation,
			problem.Condition(v1alpha1.ConditionTunnelReady, tunnel.Problem))
	})
}

// gatewayMove returns nil while a peer's gateway is the one that it has published. A move is stored,
// so that the standbys follow it too, and so that it outlasts this agent.
func (a *agent) gatewayMove(clusterID string, tunnel datapath.Tunnel) *v1alpha1.GatewayMove {
	endpoint := a.prober.gateway(clusterID)
	if !endpoint.IsValid() || endpoint == tunnel.Published {
		return nil
	}
	return &v1alpha1.GatewayMove{From: tunnel.Published.String(), To: endpoint.String()}
}
