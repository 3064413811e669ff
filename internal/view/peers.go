package view

import (
	"context"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/liveness"
	"atoll.dev/atoll/internal/peers"
	"atoll.dev/atoll/internal/wake"
)

// Removals has the members that were Left when their MemberCluster was deleted.
// The two steps can follow so fast that no reconcile sees the first. The zero value is ready.
type Removals struct{ ids sync.Map }

// Handler is wake.Always for MemberClusters, and takes note of removals first.
func (r *Removals) Handler() handler.EventHandler {
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, q queue) {
			r.ids.Delete(e.Object.GetName())
			wake.Always.Create(ctx, e, q)
		},
		UpdateFunc: wake.Always.Update,
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, q queue) {
			if e.Object.(*v1alpha1.MemberCluster).Status.State == v1alpha1.MemberLeft {
				r.ids.Store(e.Object.GetName(), true)
			}
			wake.Always.Delete(ctx, e, q)
		},
	}
}

// Peers returns what the View shows of the members to a reader, whose own cluster ID is self, if it has one.
func (v *View) Peers(self string, leader *v1alpha1.ClusterSet, removals *Removals, call wake.Call) peers.Facts {
	return peers.Facts{
		Self: self, Leader: leader, Members: v.Members(), Now: time.Now(), OldVerdict: v.OldVerdict,
		Pulse: func(id string) liveness.Pulse { return v.Pulse(id, call) },
		Removed: func(id string) bool {
			_, removed := removals.ids.Load(id)
			return removed
		},
	}
}
