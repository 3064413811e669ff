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

// setupTunnels adds a controller of its own for the conditions, so that a slow API server never holds up the kernel.
func (a *agent) setupTunnels(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).Named("tunnels").WithOptions(enqueue.EveryReplicaOptions()).
		Watches(&v1alpha1.ClusterInfoImport{}, enqueue.Singleton).
		WatchesRawSource(source.Channel(a.prober.news, enqueue.SingletonOnMessage)).
		Complete(reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			return reconcile.Result{}, a.reportTunnels(ctx, a.applied.Load())
		}))
}

// reportTunnels is the gateway's job. A peer to which there is no tunnel loses its condition.
func (a *agent) reportTunnels(ctx context.Context, o *outcome) (err error) {
	if o == nil || !o.IsGateway() {
		return nil
	}
	for i := range o.Imports {
		peer := &o.Imports[i]
		err = errors.Join(err, report.Status(ctx, a.reporter, peer, func(stored *v1alpha1.ClusterInfoImport) []metav1.Condition {
			tunnel, ok := o.tunnels[peer.Name]
			if !ok {
				meta.RemoveStatusCondition(stored.Conditions(), v1alpha1.ConditionTunnelReady)
				return nil
			}
			obstacle, known := a.judge(peer.Name, tunnel)
			if !known {
				return nil // A gateway that has just begun leaves its predecessor's verdict.
			}
			return report.Set(stored.Conditions(), peer.Generation, problem.Condition(v1alpha1.ConditionTunnelReady, obstacle))
		}))
	}
	return err
}

func (a *agent) judge(id string, tunnel datapath.Tunnel) (_ *problem.Problem, known bool) {
	if tunnel.Obstacle != nil {
		return tunnel.Obstacle, true
	}
	state := a.prober.state(id)
	if state == unanswered {
		return problem.New(v1alpha1.ReasonProbeFailed,
			"the gateway of %s does not answer through the tunnel, so its endpoints are withheld: see that it is up, and that UDP to %s is open from this cluster's gateway", id, tunnel.Endpoint), true
	}
	return nil, state == answered
}
