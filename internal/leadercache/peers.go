package leadercache

import (
	"context"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/membership"
)

// Removals has the members that were Left when their MemberCluster was deleted.
// The two steps can follow so fast that no reconcile sees the first. The zero value is ready.
type Removals struct{ ids sync.Map }

// Handler is enqueue.Singleton for MemberClusters, but notes removals first.
func (r *Removals) Handler() handler.EventHandler {
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, q queue) {
			r.ids.Delete(e.Object.GetName())
			enqueue.Singleton.Create(ctx, e, q)
		},
		UpdateFunc: enqueue.Singleton.Update,
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, q queue) {
			if e.Object.(*v1alpha1.MemberCluster).Status.State == v1alpha1.MemberLeft {
				r.ids.Store(e.Object.GetName(), true)
			}
			enqueue.Singleton.Delete(ctx, e, q)
		},
	}
}

// Peers returns what the Cache shows of the members to a reader, whose own cluster ID is self, if it has one.
func (c *Cache) Peers(
	self string, leader *v1alpha1.ClusterSet, removals *Removals, again enqueue.Callback,
) membership.PeerFacts {
	judge := c.Judge(again)
	return membership.PeerFacts{
		Self:            self,
		Leader:          leader,
		Members:         c.Members(),
		Now:             time.Now(),
		FromInitialList: judge.FromInitialList,
		Liveness:        judge.Liveness,
		Removed: func(id string) bool {
			_, removed := removals.ids.Load(id)
			return removed
		},
	}
}
