package consul

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"atoll.dev/atoll/internal/consul/catalog"
	"atoll.dev/atoll/internal/consul/remote"
	"atoll.dev/atoll/internal/kube/enqueue"
)

// mirror is the catalog as it was last read, with our own changes since.
type mirror struct {
	// Catalog is nil while nothing is known.
	*catalog.Catalog
	set        string
	clusterIDs []string
	// stale is set if anyone may have changed it. Our own writes count too, so it is not read again before nextRead.
	stale    atomic.Bool
	nextRead time.Time
	// reread is nil unless one is under way.
	reread *reread
}

// reread reads the catalog while the sync goes on. With 50,000 instances that takes seconds.
type reread struct {
	// meanwhile are our own changes since it began, which it may have missed.
	meanwhile []catalog.Change
	// The rest is set when done is closed.
	done  chan struct{}
	found *catalog.Catalog
	err   error
	next  time.Time
}

func (m *mirror) markStale() { m.stale.Store(true) }

// forget makes the next plan wait for a read.
func (m *mirror) forget() { m.Catalog, m.reread = nil, nil }

// load reads the catalog unless the last read was of a set, and asked about the nodes of some clusters.
func (m *mirror) load(ctx context.Context, consul *remote.Client, set string, clusterIDs []string) (err error) {
	m.clusterIDs = clusterIDs
	covered := m.Catalog != nil && m.set == set && !slices.ContainsFunc(clusterIDs, func(id string) bool {
		_, asked := m.Nodes[catalog.NodeName(set, id)]
		return !asked
	})
	if covered {
		return nil
	}
	began := time.Now()
	m.stale.Store(false)
	m.set, m.reread = set, nil
	m.Catalog, err = consul.Read(ctx, set, clusterIDs...)
	m.nextRead = nextRead(began)
	return err
}

// nextRead sees to it that reading takes at most a fifth of the time, however large the catalog.
func nextRead(began time.Time) time.Time { return began.Add(max(remote.Pace, 5*time.Since(began))) }

// wrote takes in the changes that Consul has taken. Apply has noted them in Catalog.
func (m *mirror) wrote(changes []catalog.Change) {
	if m.reread != nil {
		m.reread.meanwhile = append(m.reread.meanwhile, changes...)
	}
}

// rereadIfDue starts a reread, which calls done when it ends. It returns how long until one is due, or zero.
func (m *mirror) rereadIfDue(ctx context.Context, consul *remote.Client, done enqueue.Callback) time.Duration {
	if !m.stale.Load() || m.Catalog == nil || m.reread != nil {
		return 0
	}
	if wait := time.Until(m.nextRead); wait > 0 {
		return wait
	}
	m.stale.Store(false)
	r, set, clusterIDs := &reread{done: make(chan struct{})}, m.set, m.clusterIDs
	m.reread = r
	go func() {
		began := time.Now()
		r.found, r.err = consul.Read(ctx, set, clusterIDs...)
		if r.err == nil {
			r.found.CountOwn() // That makes its index, which no change should have to wait for.
		}
		r.next = nextRead(began)
		close(r.done)
		done.Enqueue()
	}()
	return 0
}

// takeReread takes what a reread has found, if one has ended. It reports whether that is any news.
func (m *mirror) takeReread() (news bool) {
	r := m.reread
	if r == nil {
		return false
	}
	select {
	case <-r.done:
	default:
		return false
	}
	if r.err != nil {
		m.forget() // The next plan tries again, and tells of the cause.
		return true
	}
	for _, change := range r.meanwhile {
		r.found.Note(change)
	}
	news = !m.Same(r.found)
	m.Catalog, m.nextRead, m.reread = r.found, r.next, nil
	return news
}
