package agent

import (
	"context"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/names"
)

const lastWords = 2 * time.Second

// uninstalled tells an end for good from a restart. What cannot be read counts as a restart.
func (a *agent) uninstalled(ctx context.Context) bool {
	if a.DaemonSet == "" {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, lastWords)
	defer cancel()
	// The cache has seen the DaemonSet go even if our rights went with it.
	if owner, err := kube.Peek[appsv1.DaemonSet](ctx, a.reporter.Cluster, a.key(a.DaemonSet)); err == nil && (owner == nil || owner.DeletionTimestamp != nil) {
		return true
	}
	// A Namespace that is deleted ends its Pods first.
	namespace, _ := kube.Get[corev1.Namespace](ctx, a.reporter.Cluster.Live, client.ObjectKey{Name: a.Namespace})
	return namespace != nil && namespace.DeletionTimestamp != nil
}

// retract takes back what the agent has said, if it still may. Nobody would bring it up to date.
func (a *agent) retract(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lastWords)
	defer cancel()
	_, err := converge.For[coordinationv1.Lease](a.reporter.Cluster, converge.OwnedBy(v1alpha1.ManagedByAgent)).Converge(ctx, a.key(names.AgentLease(a.Node)), converge.Remove)
	if o := a.applied.Load(); o != nil {
		err = errors.Join(err, a.reportTunnels(ctx, &outcome{Facts: o.Facts}))
	}
	if err != nil {
		log.Log.Info("Could not take back the Lease and the conditions", "cause", err.Error())
	}
}
