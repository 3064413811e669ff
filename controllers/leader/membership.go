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
	// monitor is what was seen of one set through one leader cache.
	// Another of either starts it afresh, so every member gets a full lease.
	monitor     *membership.Monitor
	cacheSerial uint64
	setUID      types.UID
}

func setupMembership(mgr manager.Manager, s *store, renewal time.Duration) error {
	return builder.ControllerManagedBy(mgr).Named("membership").WithOptions(enqueue.ElectedOptions(4)).
		WatchesRawSource(s.Watch(&v1alpha1.MemberCluster{}, enqueue.By(memberOrElection))).
		WatchesRawSource(s.Watch(&coordinationv1.Lease{}, enqueue.By(memberOrElection))).
		WatchesRawSource(s.Watch(&v1alpha1.ResourceExport{}, enqueue.By(ownerOf), enqueue.OnCreateOrDelete)).
		WatchesRawSource(s.Watch(&v1alpha1.ClusterSet{}, each(s, allMembers))).
		Complete(s.whileLeading((&memberMonitor{renewal: renewal}).reconcile))
}

// memberOrElection queues an object's name, if that is a cluster ID or the name of the leader's election Lease.
func memberOrElection(obj client.Object) []reconcile.Request {
	if names.ValidateClusterID(obj.GetName()) != nil && obj.GetName() != names.LeaderElection {
		return nil
	}
	return enqueue.Named(obj.GetName())
}

func ownerOf(export *v1alpha1.ResourceExport) []reconcile.Request {
	return enqueue.Named(export.Spec.ClusterID)
}

func allMembers(cache *leadercache.Cache, _ *v1alpha1.ClusterSet) []reconcile.Request {
	return byName(cache.Members())
}

func (m *memberMonitor) reconcile(ctx context.Context, l leading, req reconcile.Request) (time.Duration, error) {
	key, settings := l.Key(req.Name), l.set.Spec.Settings
	liveness, err := m.observe(ctx, l, req.Name)
	if err != nil || req.Name == names.LeaderElection {
		return 0, err
	}
	cached, err := kube.Peek[v1alpha1.MemberCluster](ctx, l, key)
	if err != nil {
		return 0, err
	}
	if liveness.Released {
		// The cache may still show the Lease of a removed member beside the new MemberCluster of its successor.
		if exists, err := leaseExists(ctx, l.Direct, key); !exists {
			return 0, err
		}
	}

	var (
		before   v1alpha1.MemberState
		validFor time.Duration
		writer   = converge.For[v1alpha1.MemberCluster](l.Cluster, nil)
	)
	member, err := writer.Status(ctx, key, func(member *v1alpha1.MemberCluster) {
		before = member.Status.State
		if member.UID == kube.OrNew(cached).UID { // Another of that name has an event of its own.
			member.Status, validFor = membership.NextStatus(member.Status, liveness, settings)
		}
	})
	switch {
	case err != nil:
		return 0, err
	case member == nil && !liveness.Silent(settings):
		// The MemberCluster may have been deleted by mistake.
		return liveness.Remaining(settings), nil
	case member == nil:
		m.forget(req.Name)
	case member.Status.State != before:
		announce(ctx, l, member)
	}
	if member == nil || member.Status.State.Gone() {
		return 0, deleteExports(ctx, l, req.Name)
	}
	return validFor, nil
}

// leaseExists lists, since the leader's Role lets it get no Lease but its own.
func leaseExists(ctx context.Context, reader client.Reader, key client.ObjectKey) (bool, error) {
	var leases coordinationv1.LeaseList
	err := reader.List(ctx, &leases,
		client.InNamespace(key.Namespace), client.MatchingFields{metav1.ObjectNameField: key.Name})
	return len(leases.Items) > 0, err
}

// observe shows the monitor the leader's election Lease, and then the named one if that is a member's.
func (m *memberMonitor) observe(ctx context.Context, l leading, name string) (membership.Liveness, error) {
	// The reads are under the lock too, or two workers could show the monitor an older Lease after a newer.
	m.mu.Lock()
	defer m.mu.Unlock()
	own, ownErr := kube.Peek[coordinationv1.Lease](ctx, l, l.Key(names.LeaderElection))
	lease, leaseErr := kube.Peek[coordinationv1.Lease](ctx, l, l.Key(name))
	if err := errors.Join(ownErr, leaseErr); err != nil {
		return membership.Liveness{}, err
	}
	if m.cacheSerial != l.Serial || m.setUID != l.set.UID {
		m.cacheSerial, m.setUID = l.Serial, l.set.UID
		m.monitor = membership.NewMonitor(m.renewal)
	}
	m.monitor.ObserveGap(l.LastGap())
	m.monitor.ObserveOwn(own, l.set.Spec.Settings, time.Now())
	if name == names.LeaderElection {
		return membership.Liveness{}, nil
	}
	return m.monitor.Observe(name, lease, l.Members, l.set.Spec.Settings, time.Now()), nil
}

func (m *memberMonitor) forget(clusterID string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.monitor.Forget(clusterID)
}

// announce logs a member's new state, and raises an Event.
func announce(ctx context.Context, l leading, member *v1alpha1.MemberCluster) {
	state, eventType := member.Status.State, corev1.EventTypeNormal
	if state == v1alpha1.MemberUnreachable || state == v1alpha1.MemberEvicted {
		eventType = corev1.EventTypeWarning
	}
	log.FromContext(ctx).Info("Member changed state", "clusterID", member.Name, "state", state)
	l.reporter.Events.Eventf(member, nil, eventType, string(state), "Judge", "Member %s is %s", member.Name, state)
}

// deleteExports deletes all that a member exported. One that fails holds up no other.
func deleteExports(ctx context.Context, l leading, clusterID string) (failures error) {
	writer := converge.For[v1alpha1.ResourceExport](l.Cluster, nil)
	for _, export := range l.Exports(leadercache.OfCluster(clusterID)) {
		_, err := writer.Converge(ctx, client.ObjectKeyFromObject(export), converge.Remove)
		failures = errors.Join(failures, err)
	}
	return failures
}
