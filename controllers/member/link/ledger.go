package link

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/internal/leadercache"
)

// Ledger has the exports that this replica wants on the leader. The heartbeat
// vouches for them, once each has been tried through the current connection.
// They are grouped by the request that publishes them.
type Ledger struct {
	// expected return every request that has exports to try. They are added during set-up.
	expected []func(context.Context) []reconcile.Request

	mu     sync.Mutex
	wanted map[types.NamespacedName][]string
	// What follows is about the View with this serial. untried is nil until the first vouch is due.
	serial         uint64
	tried, untried map[types.NamespacedName]bool
}

// Expect adds a publisher's requests to those that must be tried before the first vouch.
func (l *Ledger) Expect(requests func(context.Context) []reconcile.Request) {
	l.expected = append(l.expected, requests)
}

// Want replaces the exports of a request. It comes before they are written, or
// a reader could see one that the next vouch disowns.
func (l *Ledger) Want(req reconcile.Request, names []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.wanted == nil {
		l.wanted = map[types.NamespacedName][]string{}
	}
	if l.wanted[req.NamespacedName] = names; len(names) == 0 {
		delete(l.wanted, req.NamespacedName)
	}
}

// Tried notes an attempt to publish, however it went: a refused or stuck export must not silence the others.
func (l *Ledger) Tried(v *leadercache.Cache, req reconcile.Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.follow(v); l.serial == v.Serial && l.untried == nil {
		l.tried[req.NamespacedName] = true
	} else if l.serial == v.Serial {
		delete(l.untried, req.NamespacedName)
	}
}

// roster returns every wanted export, or false if it is too early to vouch.
// What appears after the first call is not waited for, so churn delays nothing.
func (l *Ledger) roster(ctx context.Context, v *leadercache.Cache) (names []string, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.follow(v); l.untried == nil {
		l.untried = map[types.NamespacedName]bool{}
		for _, requests := range l.expected {
			for _, req := range requests(ctx) {
				if !l.tried[req.NamespacedName] {
					l.untried[req.NamespacedName] = true
				}
			}
		}
		l.tried = nil
	}
	for _, group := range l.wanted {
		names = append(names, group...)
	}
	return names, len(l.untried) == 0
}

func (l *Ledger) follow(v *leadercache.Cache) {
	if v.Serial > l.serial {
		l.serial, l.tried, l.untried = v.Serial, map[types.NamespacedName]bool{}, nil
	}
}
