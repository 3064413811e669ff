package proxy

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/access"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/membership/clusterset"
)

// setupAccess has the connections that stand judged again whenever a rule could have narrowed.
func (r *Replica) setupAccess(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).Named("proxy-access").WithOptions(enqueue.EveryReplicaOptions()).
		Watches(&mcs.ServiceExport{}, enqueue.Singleton, builder.WithPredicates(enqueue.When(access.RuleChanged))).
		Watches(&v1alpha1.ClusterSet{}, enqueue.Singleton, builder.WithPredicates(enqueue.When(access.PeersChanged))).
		Complete(reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) {
			r.plane.Readmit()
			return reconcile.Result{}, nil
		}))
}

// admits reports whether a member may call a Service. One that is no longer
// exported has no rule, so that the connections which stand may finish.
func (r *Replica) admits(caller string, service types.NamespacedName) bool {
	ctx := context.Background() // No link is accepted before the cache has synced, so no read waits.
	set, err := clusterset.Member(ctx, r.cached, r.Namespace)
	if set == nil || err != nil {
		return false
	}
	export, err := kube.Peek[mcs.ServiceExport](ctx, r.cached, service)
	rule, _ := access.Of(export) // The member's controller tells of a mistake.
	return err == nil && rule.Admits(set, caller)
}
