package leader

import (
	"context"
	"errors"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/converge"
	"atoll.dev/atoll/internal/liveness"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/view"
	"atoll.dev/atoll/internal/wake"
)

// membership keeps each MemberCluster's state, and removes the exports of members that are gone.
type membership struct {
	mu sync.Mutex
	// pulses are what view has seen. A new View starts afresh, so every member gets a full lease.
	pulses map[string]liveness.Pulse
	view   *view.View
}

func setupMembership(mgr manager.Manager, s *store) error {
	byName := wake.By(func(obj client.Object) []reconcile.Request {
		if names.ValidateClusterID(obj.GetName()) != nil {
			return nil
		}
		return wake.Named(obj.GetName())
	})
	return builder.ControllerManagedBy(mgr).Named("membership").WithOptions(wake.Elected(4)).
		WatchesRawSource(s.Watch(&v1alpha1.MemberCluster{}, byName)).
		WatchesRawSource(s.Watch(&coordinationv1.Lease{}, byName)).
		WatchesRawSource(s.Watch(&v1alpha1.ResourceExport{},
			wake.By(func(e *v1alpha1.ResourceExport) []reconcile.Request { return wake.Named(e.Spec.ClusterID) }),
			wake.Appears)).
		WatchesRawSource(s.Watch(&v1alpha1.ClusterSet{}, each(s, allMembers))).
		Complete(s.whileLeading((&membership{}).reconcile))
}

func allMembers(v *view.View, _ *v1alpha1.ClusterSet) (requests []reconcile.Request) {
	for _, member := range v.Members() {
		requests = append(requests, wake.Named(member.Name)...)
	}
	return requests
}

func (m *membership) reconcile(ctx context.Context, l leading, req reconcile.Request) (time.Duration, error) {
	key, settings := l.Key(req.Name), l.set.Spec.Settings
	pulse, err := m.observe(ctx, l, req.Name)
	if err != nil {
		return 0, err
	}

	var was v1alpha1.MemberState
	var validFor time.Duration
	member, err := converge.For[v1alpha1.MemberCluster](l.Cluster, nil).Status(ctx, key, func(member *v1alpha1.MemberCluster) {
		was = member.Status.State
		member.Status, validFor = liveness.Judge(member.Status, pulse, settings)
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

func (m *membership) observe(ctx context.Context, l leading, clusterID string) (liveness.Pulse, error) {
	lease, err := converge.Get[coordinationv1.Lease](ctx, l, l.Key(clusterID))
	if err != nil {
		return liveness.Pulse{}, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.view != l.View {
		m.view, m.pulses = l.View, map[string]liveness.Pulse{}
	}
	m.pulses[clusterID] = m.pulses[clusterID].Observe(lease, time.Now())
	return m.pulses[clusterID], nil
}

func (m *membership) forget(clusterID string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.pulses, clusterID)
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
	for _, export := range l.Exports(view.OfCluster(clusterID)) {
		_, failed := writer.Converge(ctx, client.ObjectKeyFromObject(export), converge.Remove)
		err = errors.Join(err, failed)
	}
	return err
}
