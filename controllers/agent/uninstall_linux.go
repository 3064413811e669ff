package agent

import (
	"context"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/names"
)

// shutdownTimeout bounds each step of a shutdown that needs the API server.
const shutdownTimeout = 2 * time.Second

// isUninstalled tells an uninstall from a restart. What cannot be read counts as a restart.
func (a *agent) isUninstalled(ctx context.Context) bool {
	if a.DaemonSet == "" {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, shutdownTimeout)
	defer cancel()
	// The cache has seen the DaemonSet go even if our rights went with it.
	owner, err := kube.Peek[appsv1.DaemonSet](ctx, a.reporter.Cluster, a.key(a.DaemonSet))
	if err == nil && (owner == nil || owner.DeletionTimestamp != nil) {
		return true
	}
	// A Namespace that is deleted ends its Pods first.
	namespace, _ := kube.Get[corev1.Namespace](ctx, a.reporter.Cluster.Live, client.ObjectKey{Name: a.Namespace})
	return namespace != nil && namespace.DeletionTimestamp != nil
}

// removeLeaseAndConditions does so if the agent still has the rights. Nobody would keep them up to date.
func (a *agent) removeLeaseAndConditions(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, shutdownTimeout)
	defer cancel()
	_, err := agentLeases(a.reporter.Cluster).Converge(ctx, a.key(names.AgentLease(a.Node)), converge.Remove)
	if o := a.applied.Load(); o != nil {
		err = errors.Join(err, a.reportTunnels(ctx, &outcome{Facts: o.Facts, tunnels: nil}))
	}
	if err != nil {
		log.Log.Info("Could not take back the Lease and the conditions", "cause", err.Error())
	}
}
