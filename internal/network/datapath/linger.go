package datapath

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
)

// LingerFor is how long a way outlasts its end. Endpoints are withdrawn at the same moment, but it
// takes a while until no proxy on either side sends to them, and until the last requests are answered.
const LingerFor = 10 * time.Second

// Linger keeps in the Facts, for a while, the membership, the gateway and the peers that have gone.
// The zero value is ready.
type Linger struct {
	set     lingering[v1alpha1.ClusterSet]
	gateway lingering[v1alpha1.ClusterGateway]
	imports map[string]*lingering[v1alpha1.ClusterInfoImport]
}

type lingering[T any] struct {
	last *T
	// gone is when it was first missed.
	gone time.Time
}

// or returns current or, if that is nil, what was there until a moment ago.
func (l *lingering[T]) or(current *T, now time.Time) *T {
	if current != nil {
		*l = lingering[T]{last: current}
		return current
	}
	l.gone = cmp.Or(l.gone, now)
	if now.Sub(l.gone) >= LingerFor {
		l.last = nil
	}
	return l.last
}

// Extend returns f with what lingers.
func (l *Linger) Extend(f Facts, now time.Time) Facts {
	f.Set, f.Gateway = l.set.or(f.Set, now), l.gateway.or(f.Gateway, now)

	gone := l.imports
	l.imports = map[string]*lingering[v1alpha1.ClusterInfoImport]{}
	for _, imported := range f.Imports {
		if len(imported.Spec.Gateways) > 0 { // A peer that moves to another path is gone, as far as tunnels go.
			l.imports[imported.Name] = &lingering[v1alpha1.ClusterInfoImport]{last: &imported}
			delete(gone, imported.Name)
		}
	}
	f.Imports = slices.Clone(f.Imports)
	for name, peer := range gone {
		if last := peer.or(nil, now); last != nil {
			l.imports[name] = peer
			// As the youngest, it keeps nothing from a peer that has taken over its addresses or its key.
			last.CreationTimestamp = metav1.NewTime(now.AddDate(1, 0, 0))
			sameName := func(i v1alpha1.ClusterInfoImport) bool { return i.Name == name }
			f.Imports = append(slices.DeleteFunc(f.Imports, sameName), *last)
		}
	}
	return f
}
