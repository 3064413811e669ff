package leader

import (
	"context"
	"errors"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/leadercache"
	"atoll.dev/atoll/internal/membership"
	"atoll.dev/atoll/internal/names"
)

// memberMonitor keeps each MemberCluster's state, and removes the exports of members that are gone.
type memberMonitor struct {
	renewal time.Duration

	mu sync.Mutex
	// panel is what was seen of one set through one View. Another of either starts afresh, so every member gets a full lease.
	panel *membership.Monitor
	view  uint64
	set   types.UID
}

func setupMembership(mgr manager.Manager, s *store, renewal time.Duration) error {
	byName := enqueue.By(func(obj client.Object) []reconcile.Request {
		if names.ValidateClusterID(obj.GetName()) != nil && obj.GetName() != names.LeaderElection {
			return nil
		}
		return enqueue.Named(obj.GetName())
	})
	return builder.ControllerManagedBy(mgr).Named("membership").WithOptions(enqueue.ElectedOptions(4)).
		WatchesRawSource(s.Watch(&v1alpha1.MemberCluster{}, byName)).
		WatchesRawSource(s.Watch(&coordinationv1.Lease{}, byName)).
		WatchesRawSource(s.Watch(&v1alpha1.ResourceExport{},
			enqueue.By(func(e *v1alpha1.ResourceExport) []reconcile.Request { return enqueue.Named(e.Spec.ClusterID) }),
			enqueue.OnCreateOrDelete)).
		WatchesRawSource(s.Watch(&v1alpha1.ClusterSet{}, each(s, allMembers))).
		Complete(s.whileLeading((&memberMonitor{renewal: renewal}).reconcile))
}

func allMembers(v *leadercache.Cache, _ *v1alpha1.ClusterSet) (requests []reconcile.Request) {
	for _, member := range v.Members() {
		requests = append(requests, enqueue.Named(member.Name)...)
	}
	return requests
}

func (m *memberMonitor) reconcile(ctx context.Context, l leading, req reconcile.Request) (time.Duration, error) {
	key, settings := l.Key(req.Name), l.set.Spec.Settings
	pulse, err := m.observe(ctx, l, req.Name)
	if err != nil || req.Name == names.LeaderElection {
		return 0, err
	}

	seen, err := kube.Peek[v1alpha1.MemberCluster](ctx, l, key)
	if err != nil {
		return 0, err
	}
	if pulse.Released {
		// The cache may still show the Lease of a removed member beside the new MemberCluster of its successor.
		var live coordinationv1.LeaseList
		if err := l.Direct.List(ctx, &live, client.InNamespace(key.Namespace), client.MatchingFields{metav1.ObjectNameField: key.Name}); err != nil || len(live.Items) == 0 {
			return 0, err
		}
	}

	var was v1alpha1.MemberState
	var validFor time.Duration
	member, err := converge.For[v1alpha1.MemberCluster](l.Cluster, nil).Status(ctx, key, func(member *v1alpha1.MemberCluster) {
		if was = member.Status.State; member.UID == kube.OrNew(seen).UID { // Another has an event of its own.
			member.Status, validFor = membership.NextStatus(member.Status, pulse, settings)
		}
	})
	switch {
	case err != nil:
		return 0, err
	case member == nil && !pulse.Silent(settings):
		// The MemberCluster may have been deleted by mistake.
		return pulse.Remaining(settings), nil
	case member == nil:
		m.forget(req.Name)
		return 0, purge(ctx, l, req.Name)
	}
	if member.Status.State != was {
		announce(ctx, l, member)
	}
	if member.Status.State.Gone() {
		return 0, purge(ctx, l, req.Name)
	}
	return validFor, nil
}

// observe looks at the judge's own Lease, and then at a member's unless the name is that of the former.
func (m *memberMonitor) observe(ctx context.Context, l leading, name string) (membership.Liveness, error) {
	// The reads are under the lock too, or two workers could show the panel an older Lease after a newer.
	m.mu.Lock()
	defer m.mu.Unlock()
	own, noOwn := kube.Peek[coordinationv1.Lease](ctx, l, l.Key(names.LeaderElection))
	lease, noLease := kube.Peek[coordinationv1.Lease](ctx, l, l.Key(name))
	if err := errors.Join(noOwn, noLease); err != nil {
		return membership.Liveness{}, err
	}
	if m.view != l.Serial || m.set != l.set.UID {
		m.view, m.set, m.panel = l.Serial, l.set.UID, &membership.Monitor{Renewal: m.renewal}
	}
	if m.panel.SeeOwn(own, l.set.Spec.Settings, time.Now()); name == names.LeaderElection {
		return membership.Liveness{}, nil
	}
	return m.panel.See(name, lease, func() (ready []string) {
		for _, member := range l.Members() {
			if member.Status.State == v1alpha1.MemberReady {
				ready = append(ready, member.Name)
			}
		}
		return ready
	}, l.set.Spec.Settings, time.Now()), nil
}

func (m *memberMonitor) forget(clusterID string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.panel.Forget(clusterID)
}

func announce(ctx context.Context, l leading, member *v1alpha1.MemberCluster) {
	state, kind := member.Status.State, corev1.EventTypeNormal
	if state == v1alpha1.MemberUnreachable || state == v1alpha1.MemberEvicted {
		kind = corev1.EventTypeWarning
	}
	log.FromContext(ctx).Info("Member changed state", "clusterID", member.Name, "state", state)
	l.reporter.Events.Eventf(member, nil, kind, string(state), "Judge", "Member %s is %s", member.Name, state)
}

// purge deletes all that a member exported.
func purge(ctx context.Context, l leading, clusterID string) (err error) {
	writer := converge.For[v1alpha1.ResourceExport](l.Cluster, nil)
	for _, export := range l.Exports(leadercache.OfCluster(clusterID)) {
		_, failed := writer.Converge(ctx, client.ObjectKeyFromObject(export), converge.Remove)
		err = errors.Join(err, failed)
	}
	return err
}
