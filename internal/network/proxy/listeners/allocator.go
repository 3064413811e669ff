package listeners

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// MaxPerService is the most listeners of one Service. No more fit into its annotation.
const MaxPerService = 1000

// Allocator gives out the ports of one member. It is safe for concurrent use.
//
// It goes round the range, so a port that is given back is the last to be given out again.
// A stale kube-proxy could otherwise send one Service's traffic to another.
type Allocator struct {
	mu    sync.Mutex
	held  map[types.NamespacedName]List
	taken map[int32]bool
	// last is the port that was last given out.
	last int32
}

// NewAllocator returns one that has given out nothing.
func NewAllocator() *Allocator {
	return &Allocator{held: map[types.NamespacedName]List{}, taken: map[int32]bool{}, last: FirstPort - 1}
}

// Restore gives a Service the listeners that it has stored, except those whose port another has by now.
func (a *Allocator) Restore(service types.NamespacedName, stored List) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, l := range stored {
		if !a.taken[l.ProxyPort] {
			a.held[service] = append(a.held[service], l)
			a.taken[l.ProxyPort], a.last = true, max(a.last, l.ProxyPort)
		}
	}
}

// Held returns the listeners of a Service. They must not be changed.
func (a *Allocator) Held(service types.NamespacedName) List {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.held[service]
}

// Assign gives a Service a listener for each Purpose, as far as there are ports, and takes back its others.
// retired tells of ports that were given back a short while ago, perhaps to an earlier Allocator.
func (a *Allocator) Assign(service types.NamespacedName, wanted []Purpose, retired func(port int32) bool) List {
	a.mu.Lock()
	defer a.mu.Unlock()
	missing := make(map[Purpose]bool, len(wanted))
	for _, purpose := range wanted {
		missing[purpose] = true
	}
	list := slices.DeleteFunc(slices.Clone(a.held[service]), func(l Listener) bool {
		unwanted := !missing[l.Purpose]
		delete(missing, l.Purpose)
		if unwanted {
			delete(a.taken, l.ProxyPort)
		}
		return unwanted
	})
	for _, purpose := range wanted {
		if !missing[purpose] {
			continue
		}
		delete(missing, purpose)
		if len(list) >= MaxPerService || !a.advance(retired) {
			break
		}
		a.taken[a.last] = true
		list = append(list, Listener{Purpose: purpose, ProxyPort: a.last})
	}

	a.held[service] = list
	if len(list) == 0 {
		delete(a.held, service)
	}
	return list
}

// advance moves last to the next free port, and reports whether there is one.
func (a *Allocator) advance(retired func(port int32) bool) bool {
	const size = LastPort - FirstPort + 1
	for range size {
		a.last = FirstPort + (a.last+1-FirstPort)%size
		if !a.taken[a.last] && !retired(a.last) {
			return true
		}
	}
	return false
}
