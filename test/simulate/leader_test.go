package simulate

import (
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/export/withdrawal"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/membership"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/serviceimport"
)

// electionRenewal is longer than the real one, which would take most of a run's time.
const electionRenewal = 5 * time.Second

// leader stands for controllers/leader, and has the leader's store.
type leader struct {
	*world
	store   *store
	process *process

	// The rest is made anew at each restart.
	informer *informer
	monitor  *membership.Monitor
	// judging is by member, and merging by Service.
	judging, merging map[string]*task
}

func newLeader(w *world) *leader {
	l := &leader{world: w, store: newStore("leader"), process: w.newProcess()}
	l.store.written = w.afterWriteOnLeader
	l.admitAll()
	l.restart()
	return l
}

// admitAll does what `atollctl init` and `create membertoken` do.
func (l *leader) admitAll() {
	l.store.put(&v1alpha1.ClusterSet{ObjectMeta: metaOf(leaderSetKey)})
	for _, id := range append([]string{faultyID}, memberIDs...) {
		l.store.put(&v1alpha1.MemberCluster{ObjectMeta: metaOf(onLeader(id))})
	}
}

func (l *leader) restart() {
	if l.informer != nil {
		l.informer.end()
	}
	l.process.tasks = nil
	l.informer = newInformer(l.scheduler, l.process, connection{store: l.store}, l.onEvent,
		&coordinationv1.Lease{}, &v1alpha1.MemberCluster{}, &v1alpha1.ResourceExport{}, &v1alpha1.ResourceImport{})
	l.process.add(l.stayElected)
	l.judging, l.merging = map[string]*task{}, map[string]*task{}
	for _, id := range append([]string{faultyID, names.LeaderElection}, memberIDs...) {
		l.judging[id] = l.process.add(func() (time.Duration, error) { return l.judge(id) })
	}
	for _, name := range services {
		l.merging[name] = l.process.add(func() (time.Duration, error) { return 0, l.merge(inShop(name)) })
	}
}

// stayElected renews the election Lease, and lists the store afresh after an outage.
func (l *leader) stayElected() (time.Duration, error) {
	if err := renew(l.informer.from, names.LeaderElection, func(*coordinationv1.Lease) {}); err != nil {
		return 0, err
	}
	if l.informer.synced() == nil {
		if err := l.informer.list(); err != nil {
			return 0, err
		}
		l.monitor = membership.NewMonitor(electionRenewal)
		enqueueAll(l.judging)
		enqueueAll(l.merging)
	}
	return electionRenewal, nil
}

func (l *leader) onEvent(obj client.Object) {
	if name := serviceOf(obj); name != "" {
		l.merging[name].Enqueue()
		return
	}
	l.judging[obj.GetName()].Enqueue()
	if _, isMember := obj.(*v1alpha1.MemberCluster); isMember {
		enqueueAll(l.merging)
	}
}

func (l *leader) judge(id string) (validFor time.Duration, err error) {
	c := l.informer.synced()
	if c == nil {
		return 0, nil
	}
	l.monitor.ObserveOwn(one[*coordinationv1.Lease](c.objects, onLeader(names.LeaderElection)), settings, time.Now())
	if id == names.LeaderElection {
		return 0, nil
	}
	all := func() []*v1alpha1.MemberCluster { return every[*v1alpha1.MemberCluster](c.objects) }
	liveness := l.monitor.Observe(id, one[*coordinationv1.Lease](c.objects, onLeader(id)), all, settings, time.Now())
	_, err = converge.For[v1alpha1.MemberCluster](c.Cluster, nil).Status(ctx, onLeader(id),
		func(member *v1alpha1.MemberCluster) {
			member.Status, validFor = membership.NextStatus(member.Status, liveness, settings)
		})
	return validFor, err
}

func (l *leader) merge(service client.ObjectKey) error {
	c := l.informer.synced()
	if c == nil {
		return nil
	}
	key := onLeader(names.ServiceImport(service))
	imports := converge.For[v1alpha1.ResourceImport](c.Cluster, converge.OwnedBy(v1alpha1.ManagedByLeader))
	existing, err := imports.Read(ctx, key)
	if err != nil {
		return err
	}
	var accepted []*v1alpha1.ResourceExport
	for _, e := range exportsOf(c.objects, service) {
		member := one[*v1alpha1.MemberCluster](c.objects, onLeader(e.Spec.ClusterID))
		verdict := withdrawal.OnLeader(e, member, existing.Contributor(e.Spec.ClusterID) != nil)
		if e.Spec.Kind == v1alpha1.KindService && verdict == withdrawal.Use && export.Validate(e) == nil {
			accepted = append(accepted, e)
		}
	}
	_, err = imports.Converge(ctx, key, func(current *v1alpha1.ResourceImport) *v1alpha1.ResourceImport {
		if len(accepted) == 0 {
			return nil
		}
		wanted := kube.OrNew(current)
		wanted.Spec = serviceimport.Merge(accepted, existing)
		return wanted
	})
	return err
}
