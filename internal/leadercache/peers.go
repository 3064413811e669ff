package leadercache

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/membership"
	"atoll.dev/atoll/internal/membership/clusterset"
)

// Removals has the members that were Left when their MemberCluster was deleted, until they are admitted anew.
// The two steps can follow so fast that no reconcile sees the first. The zero value is ready.
type Removals struct {
	mu sync.Mutex
	// leader is the UID of the ClusterSet that byID is about. Another set may have members of the same names.
	leader types.UID
	byID   map[string]v1alpha1.Removal
}

// Handler is enqueue.Singleton for MemberClusters, but notes removals and admissions first.
// current returns the Cache that the events come from, or nil.
func (r *Removals) Handler(current func() *Cache) handler.EventHandler {
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, q queue) {
			r.noteAdmission(e.Object.(*v1alpha1.MemberCluster))
			enqueue.Singleton.Create(ctx, e, q)
		},
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q queue) {
			r.noteAdmission(e.ObjectNew.(*v1alpha1.MemberCluster))
			enqueue.Singleton.Update(ctx, e, q)
		},
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, q queue) {
			r.noteDeletion(ctx, current(), e.Object.(*v1alpha1.MemberCluster))
			enqueue.Singleton.Delete(ctx, e, q)
		},
	}
}

func (r *Removals) noteAdmission(member *v1alpha1.MemberCluster) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if removal, ok := r.byID[member.Name]; ok && !removal.Ends(member.Admission()) {
		delete(r.byID, member.Name)
	}
}

func (r *Removals) noteDeletion(ctx context.Context, c *Cache, member *v1alpha1.MemberCluster) {
	if c == nil || member.Status.State != v1alpha1.MemberLeft {
		return
	}
	leader, _ := clusterset.Leader(ctx, c, c.Namespace) // Without one there is no set to be removed from.
	if leader == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.leader != leader.UID {
		r.leader, r.byID = leader.UID, map[string]v1alpha1.Removal{}
	}
	r.byID[member.Name] = v1alpha1.Removal{
		ClusterID: member.Name, Admission: member.Admission(), RemovedAt: metav1.Now().Rfc3339Copy(),
	}
}

func (r *Removals) from(leader *v1alpha1.ClusterSet) []v1alpha1.Removal {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.leader != leader.UID {
		return nil
	}
	return slices.Collect(maps.Values(r.byID))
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
		Removals:        removals.from(leader),
	}
}
