package simulate

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export/withdrawal"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/membership"
)

// controller is one start of a member's controller. This file stands for controllers/member/link.
type controller struct {
	*member
	importer
	local, remote *informer
	ledger        *withdrawal.Ledger[string]
	// serial and reader are those of the connection to the leader. Without one they are zero.
	serial, connections uint64
	reader              *withdrawal.Reader

	heartbeat, peers *task
	// exporting and importing are by Service.
	exporting, importing map[string]*task
}

// restart kills the controller. The next one starts as soon as its process may run.
func (m *member) restart() {
	if old := m.controller; old != nil {
		old.local.end()
		old.remote.end()
	}
	c := &controller{member: m, ledger: withdrawal.NewLedger[string]()}
	m.controller, m.process.tasks = c, nil
	c.ledger.Expect(func(context.Context) []string { return services })
	c.local = newInformer(m.scheduler, m.process, connection{store: m.store}, c.onLocalEvent,
		&v1alpha1.ClusterSet{}, &mcs.ServiceExport{}, &mcs.ServiceImport{},
		&corev1.Service{}, &discoveryv1.EndpointSlice{}, &coordinationv1.Lease{})
	toLeader := connection{store: m.leader.store, isCut: func() bool { return lasts(m.cutUntil) }}
	c.remote = newInformer(m.scheduler, m.process, toLeader, c.onLeaderEvent,
		&v1alpha1.MemberCluster{}, &v1alpha1.ResourceExport{}, &v1alpha1.ResourceImport{})
	m.process.add(c.start)
}

func (c *controller) start() (time.Duration, error) {
	if err := c.local.list(); err != nil {
		return 0, err
	}
	c.heartbeat, c.peers = c.process.add(c.sendHeartbeat), c.process.add(c.rememberPeers)
	c.process.add(c.pollLeases)
	c.exporting, c.importing = map[string]*task{}, map[string]*task{}
	for _, name := range services {
		c.exporting[name] = c.process.add(func() (time.Duration, error) { return c.export(inShop(name)) })
		c.importing[name] = c.process.add(func() (time.Duration, error) { return c.importService(inShop(name)) })
	}
	return 0, nil
}

// serviceOf returns the name of the Service that an object is about, or "".
func serviceOf(obj client.Object) string {
	switch obj := obj.(type) {
	case *v1alpha1.ResourceExport:
		return obj.Spec.Name
	case *v1alpha1.ResourceImport:
		return obj.Spec.Name
	}
	for _, name := range []string{
		obj.GetLabels()[v1alpha1.LabelService], obj.GetLabels()[discoveryv1.LabelServiceName], obj.GetName(),
	} {
		if obj.GetNamespace() == namespace && name != "" {
			return name
		}
	}
	return ""
}

func (c *controller) onLocalEvent(obj client.Object) {
	if name := serviceOf(obj); name != "" {
		c.exporting[name].Enqueue()
		c.importing[name].Enqueue()
	} else {
		enqueueAll(c.importing)
	}
	// A write whose answer was lost shows only here, and may be outdated by then.
	if _, isSet := obj.(*v1alpha1.ClusterSet); isSet {
		c.peers.Enqueue()
	}
}

func (c *controller) onLeaderEvent(obj client.Object) {
	if serviceOf(obj) == "" {
		c.peers.Enqueue()
	} else {
		c.onLocalEvent(obj)
	}
}

func (c *controller) set() *v1alpha1.ClusterSet {
	return one[*v1alpha1.ClusterSet](c.local.current.objects, memberSetKey)
}

// leaderCache returns nil while the member is not connected.
func (c *controller) leaderCache() *cache {
	if c.reader != nil && c.remote.synced() == nil {
		c.connect(nil)
		c.heartbeat.Enqueue()
	}
	return c.remote.synced()
}

// connect takes a new cache of the leader into use, or nil for none.
func (c *controller) connect(leader *cache) {
	c.serial, c.reader = 0, nil
	if leader != nil {
		c.connections++
		c.serial = c.connections
		c.reader = withdrawal.NewReader(clock.RealClock{},
			every[*v1alpha1.ResourceExport](leader.objects), every[*v1alpha1.MemberCluster](leader.objects))
	}
	c.peers.Enqueue()
	enqueueAll(c.exporting)
	enqueueAll(c.importing)
}

func (c *controller) sendHeartbeat() (time.Duration, error) {
	if c.local.from.down() {
		return 0, errUnreachable
	}
	connected := c.leaderCache() != nil
	err := renew(c.remote.from, c.id, func(lease *coordinationv1.Lease) {
		if !connected {
			return
		}
		if wanted, complete := c.ledger.Roster(ctx, c.serial); complete {
			withdrawal.Confirm(lease, wanted)
		}
	})
	if err != nil {
		c.remote.end()
		c.leaderCache()
		return 0, err
	}
	c.noteHeartbeat()
	if !connected {
		if err := c.remote.list(); err != nil {
			return 0, err
		}
		c.connect(c.remote.current)
	}
	return settings.Heartbeat(), nil
}

func renew(leader connection, name string, more func(*coordinationv1.Lease)) error {
	return converge.Renew(ctx, leader, onLeader(name), func(lease *coordinationv1.Lease) error {
		lease.Spec.HolderIdentity, lease.Spec.RenewTime = &name, new(metav1.NowMicro())
		more(lease)
		return nil
	})
}

func (c *controller) pollLeases() (time.Duration, error) {
	if c.leaderCache() != nil && c.reader.BeforePoll() && !c.remote.from.down() {
		var leases []coordinationv1.Lease
		for _, lease := range every[*coordinationv1.Lease](c.leader.store.objects) {
			leases = append(leases, *lease)
		}
		c.reader.AfterPoll(leases, settings)
	}
	return settings.Heartbeat() / 3, nil
}

func (c *controller) rememberPeers() (time.Duration, error) {
	leader := c.leaderCache()
	if leader == nil {
		return 0, nil
	}
	judge := withdrawal.Judge{Reader: c.reader, Waiter: c.peers}
	_, err := converge.For[v1alpha1.ClusterSet](c.local.current.Cluster, nil).Status(ctx, memberSetKey,
		func(set *v1alpha1.ClusterSet) {
			membership.UpdatePeers(&set.Status, membership.PeerFacts{
				Self:            c.id,
				Leader:          one[*v1alpha1.ClusterSet](leader.objects, leaderSetKey),
				Members:         every[*v1alpha1.MemberCluster](leader.objects),
				Now:             time.Now(),
				FromInitialList: judge.FromInitialList,
				Liveness:        judge.Liveness,
			})
		})
	return 0, err
}
