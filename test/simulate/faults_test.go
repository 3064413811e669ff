package simulate

import (
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
)

// longestFault is long enough for a member to become Unreachable.
const longestFault = 3 * lease / 2

// fault is one kind of thing that goes wrong.
type fault struct {
	what string
	// fits may be nil, for a fault of every round.
	fits  func(*world) bool
	start func(m *member, until time.Time)
}

func isForgetful(w *world) bool { return w.forgetful }

// hasMemory is for the faults that the docs name as a limit beside a loss of data.
func hasMemory(w *world) bool { return !w.forgetful }

var faults = []fault{
	{what: "its controller is killed", start: func(m *member, until time.Time) {
		m.restart()
		m.process.frozenUntil = until
	}},
	{what: "its controller restarts", start: func(m *member, _ time.Time) { m.restart() }},
	{what: "its controller is frozen", start: func(m *member, until time.Time) { m.process.frozenUntil = until }},
	{what: "its link goes silent", start: func(m *member, until time.Time) { m.cutUntil = until }},
	{what: "its link is cut", start: func(m *member, until time.Time) {
		m.cutUntil = until
		m.controller.remote.end()
	}},
	{what: "its API server is down", start: func(m *member, until time.Time) { m.store.downUntil = until }},
	{what: "its API server is flaky", start: func(m *member, until time.Time) { m.store.flakyUntil = until }},
	{what: "it refuses creates", start: func(m *member, _ time.Time) { m.store.refusingUntil = forever }},
	{what: "a watch of its own stalls", start: func(m *member, until time.Time) { m.controller.local.stall(until) }},
	{what: "a watch of the leader stalls", start: func(m *member, until time.Time) {
		m.controller.remote.stall(until)
	}},
	{
		what: "a proxy is killed", fits: func(w *world) bool { return w.proxied },
		start: func(m *member, _ time.Time) { m.proxies.killOne() },
	},

	{what: "the leader's controller is killed", start: func(m *member, until time.Time) {
		m.leader.restart()
		m.leader.process.frozenUntil = until
	}},
	{what: "the leader's controller is frozen", start: func(m *member, until time.Time) {
		m.leader.process.frozenUntil = until
	}},
	{what: "a watch on the leader stalls", start: func(m *member, until time.Time) { m.leader.informer.stall(until) }},
	{what: "the leader's API server is down", start: func(m *member, until time.Time) { m.stopLeader(until) }},
	{what: "the leader's API server is flaky", start: func(m *member, until time.Time) {
		m.leader.store.flakyUntil = until
	}},
	{what: "the leader refuses creates", fits: hasMemory, start: func(m *member, _ time.Time) {
		m.leader.store.refusingUntil = forever
	}},
	{what: "a faulty member claims a Service", fits: hasMemory, start: func(m *member, _ time.Time) {
		m.faulty.claim(pick(m.Rand, services))
	}},

	{what: "an export is deleted", fits: isForgetful, start: deleteOnLeader[*v1alpha1.ResourceExport]},
	{what: "an import is deleted", fits: isForgetful, start: deleteOnLeader[*v1alpha1.ResourceImport]},
	{what: "a Lease is deleted", fits: isForgetful, start: deleteOnLeader[*coordinationv1.Lease]},
	{what: "the leader is restored", fits: isForgetful, start: func(m *member, until time.Time) {
		m.stopLeader(until)
		m.leader.store.objects, m.leader.store.revision = m.backup.objects.clone(), m.backup.revision
		m.restored = true
	}},
	{what: "the leader is rebuilt", fits: isForgetful, start: func(m *member, until time.Time) {
		m.stopLeader(until)
		m.leader.store.objects, m.leader.store.revision = objects{}, 0
		m.leader.admitAll()
		m.backup = m.leader.store.backUp()
	}},
}

// forever lasts until the round ends it.
var forever = time.Date(3000, 1, 1, 0, 0, 0, 0, time.UTC)

type backup struct {
	objects  objects
	revision int
}

func (s *store) backUp() *backup { return &backup{objects: s.objects.clone(), revision: s.revision} }

func deleteOnLeader[T client.Object](m *member, _ time.Time) {
	if all := every[T](m.leader.store.objects); len(all) > 0 {
		m.leader.store.remove(pick(m.Rand, all))
	}
}

// stopLeader ends every cache of the leader, as the restart of an API server does.
func (w *world) stopLeader(until time.Time) {
	w.leader.store.downUntil = later(until, w.leader.store.downUntil)
	for _, c := range w.leader.store.caches {
		c.ended = true
	}
	for _, m := range w.members {
		m.noteHeartbeat()
		m.heardAt = w.leader.store.downUntil
	}
}

// spoil starts one fault, in a member or on the leader.
func (w *world) spoil() {
	f := pick(w.Rand, faults)
	for f.fits != nil && !f.fits(w) {
		f = pick(w.Rand, faults)
	}
	m, lasting := pick(w.Rand, w.members), w.upTo(longestFault)
	w.tell("%s, for %v: %s", m.id, lasting.Round(time.Millisecond), f.what)
	until := time.Now().Add(lasting)
	w.faultsEnd = later(w.faultsEnd, until)
	f.start(m, until)
}

func (w *world) stores() []*store {
	all := []*store{w.leader.store}
	for _, m := range w.members {
		all = append(all, m.store)
	}
	return all
}
