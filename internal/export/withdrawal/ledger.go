package withdrawal

import (
	"context"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Ledger has the exports that an owner wants on the leader, grouped by the request K that publishes them.
//
// The owner may confirm only once it has tried every request through its current connection. Before that, the roster
// could lack a wanted export, and the leader could still hold an older version of one.
type Ledger[K comparable] struct {
	// publishers return every request that has exports to try.
	publishers []func(context.Context) []K

	mu     sync.Mutex
	wanted map[K][]string

	// connection is the serial number of the newest connection. tried and untried are about that one.
	connection uint64
	// tried collects the requests until the first call of Roster, which fills untried with the rest.
	tried, untried sets.Set[K]
}

// NewLedger returns an empty Ledger.
func NewLedger[K comparable]() *Ledger[K] { return &Ledger[K]{wanted: map[K][]string{}} }

// Expect adds a publisher's requests to those that must be tried. It is called during set-up.
func (l *Ledger[K]) Expect(requests func(context.Context) []K) {
	l.publishers = append(l.publishers, requests)
}

// Want replaces the exports of a request. Call it before they are written, or
// a reader could see an export that the next roster lacks.
func (l *Ledger[K]) Want(request K, names []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.wanted, request)
	if len(names) > 0 {
		l.wanted[request] = names
	}
}

// Tried notes an attempt to publish, however it went: a refused or stuck export must not hold up the others.
func (l *Ledger[K]) Tried(connection uint64, request K) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.follow(connection) {
		return
	}
	if l.untried == nil {
		l.tried.Insert(request)
	}
	l.untried.Delete(request)
}

// Roster returns every wanted export, and whether the owner may confirm them yet.
// A request that appears after a connection's first call is not waited for, so churn delays nothing.
func (l *Ledger[K]) Roster(ctx context.Context, connection uint64) (names []string, complete bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	current := l.follow(connection)
	if current && l.untried == nil {
		l.untried = l.expected(ctx).Difference(l.tried)
		l.tried = nil
	} else if current && len(l.untried) > 0 {
		// A request that has gone meanwhile, as while the owner could not publish, would never be tried.
		l.untried = l.untried.Intersection(l.expected(ctx))
	}
	return slices.Concat(slices.Collect(maps.Values(l.wanted))...), current && len(l.untried) == 0
}

func (l *Ledger[K]) expected(ctx context.Context) sets.Set[K] {
	all := sets.New[K]()
	for _, requests := range l.publishers {
		all.Insert(requests(ctx)...)
	}
	return all
}

// follow starts afresh for a newer connection. It reports whether connection is the newest.
func (l *Ledger[K]) follow(connection uint64) bool {
	if connection > l.connection {
		l.connection = connection
		l.tried, l.untried = sets.New[K](), nil
	}
	return connection == l.connection
}
