package proxies

import (
	"context"
	"errors"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/member/link"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/kube/report"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/network/proxy/keys"
	"atoll.dev/atoll/internal/network/proxy/replicas"
	"atoll.dev/atoll/internal/problem"
)

// +kubebuilder:rbac:namespace=atoll-system,groups=multicluster.atoll.dev,resources=clusterinfoimports/status,verbs=update

// health writes ProxyRunning and each peer's ProxyReady, and deletes the Leases that are no longer renewed.
type health struct {
	*link.Link
	expiry expiry
}

func setupHealth(mgr manager.Manager, l *link.Link) error {
	return builder.ControllerManagedBy(mgr).Named("proxy-health").WithOptions(enqueue.ElectedOptions(1)).
		Watches(&v1alpha1.ClusterSet{}, enqueue.Singleton).
		Watches(&v1alpha1.ClusterInfoImport{}, enqueue.Singleton).
		Watches(&corev1.Secret{}, enqueue.Singleton).
		Watches(&coordinationv1.Lease{}, enqueue.Singleton, builder.WithPredicates(TheirLeases)).
		Complete(&health{Link: l, expiry: expiry{local: l.Local, now: time.Now}})
}

func (h *health) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	state, err := h.State(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	all, err := leases(ctx, h.Link)
	if err != nil {
		return reconcile.Result{}, err
	}
	var requeue enqueue.Soonest
	err = h.expiry.look(ctx, all, &requeue)
	if state.Set != nil {
		alive := replicas.Read(all).Alive()
		err = errors.Join(err, h.reportPeers(ctx, alive), h.reportRunning(ctx, state.Set, alive))
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: requeue.After()}, nil
}

func (h *health) reportPeers(ctx context.Context, alive replicas.Replicas) (failures error) {
	var peers v1alpha1.ClusterInfoImportList
	if err := h.Local.List(ctx, &peers, client.InNamespace(h.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	for i := range peers.Items {
		peer := &peers.Items[i]
		down, known := alive.Reach(peer.Name)
		var conditions []metav1.Condition
		if bad := alive.BadAddress(peer.Name); bad != nil {
			conditions = append(conditions, problem.Condition(v1alpha1.ConditionProxyAddressReached, bad))
		}
		if known {
			conditions = append(conditions, problem.Condition(v1alpha1.ConditionProxyReady, down))
		}
		err := report.Status(ctx, h.Reporter, peer, func(stored *v1alpha1.ClusterInfoImport) []metav1.Condition {
			if stored.Spec.Proxy == nil || len(alive) == 0 {
				report.Retire(stored.Conditions(), nil,
					v1alpha1.ConditionProxyReady, v1alpha1.ConditionProxyAddressReached)
				return nil
			}
			report.Retire(stored.Conditions(), conditions, v1alpha1.ConditionProxyAddressReached)
			return report.Set(stored.Conditions(), peer.Generation, conditions...)
		})
		failures = errors.Join(failures, err)
	}
	return failures
}

func (h *health) reportRunning(ctx context.Context, set *v1alpha1.ClusterSet, alive replicas.Replicas) error {
	secret, err := kube.Peek[corev1.Secret](ctx, h.Local, secretKey(h.Link))
	if err != nil {
		return err
	}
	var conditions []metav1.Condition
	if set.Offers(v1alpha1.PathProxy) {
		running := problem.Condition(v1alpha1.ConditionProxyRunning, h.whyNotRunning(alive, secret))
		conditions = append(conditions, running)
	}
	return report.Status(ctx, h.Reporter, set, func(stored *v1alpha1.ClusterSet) []metav1.Condition {
		report.Retire(stored.Conditions(), conditions, v1alpha1.ConditionProxyRunning)
		return report.Set(stored.Conditions(), set.Generation, conditions...)
	})
}

// whyNotRunning takes nil for a Secret that is absent. That is no fault, since it is about to be made.
func (h *health) whyNotRunning(alive replicas.Replicas, secret *corev1.Secret) *problem.Problem {
	if _, invalid := keys.Read(kube.OrNew(secret)); secret != nil && invalid != nil {
		return invalid
	}
	if len(alive) == 0 {
		return problem.New(v1alpha1.ReasonNoLocalProxy,
			"no replica of the proxy runs: see `kubectl -n %s describe deployment %s`; "+
				"if there is none, run `atollctl deploy member` with proxy among its --paths", h.Namespace, names.Proxy)
	}
	return nil
}
