package listeners

import (
	"net/netip"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// MaxPerService is the most listeners of one Service. No more fit into its annotation.
const MaxPerService = 1000

// MaxNamed is the most listeners that named Pods may have together. The rest of the ports are for ClusterSet IPs.
const MaxNamed = (LastPort - FirstPort + 1) / 2

// NamedBudget returns how many they may have in a cluster. Each Pod takes
// a Service IP too, and three quarters of those stay for the cluster's own.
func NamedBudget(serviceCIDRs []string) int {
	const hugeBits = 20
	addresses := map[bool]int{} // By whether they are IPv4.
	for _, cidr := range serviceCIDRs {
		if prefix, err := netip.ParsePrefix(cidr); err == nil {
			addresses[prefix.Addr().Is4()] += 1 << min(prefix.Addr().BitLen()-prefix.Bits(), hugeBits)
		}
	}
	budget := MaxNamed
	for _, count := range addresses {
		budget = min(budget, count/4)
	}
	return budget
}

// Supply is what an Allocator must be told of its cluster.
type Supply struct {
	// Retired tells of ports that were given back a short while ago, perhaps to an earlier Allocator.
	Retired func(port int32) bool
	// Named is the NamedBudget. One peer may have three quarters.
	Named int
}

// Allocator gives out the ports of one member. It is safe for concurrent use.
//
// It goes round the range, so a port that is given back is the last to be given out again.
// A stale kube-proxy could otherwise send one Service's traffic to another.
type Allocator struct {
	mu    sync.Mutex
	held  map[types.NamespacedName]List
	taken map[int32]bool
	// named counts the listeners of named Pods, by their cluster. allNamed is the sum.
	named    map[string]int
	allNamed int
	// last is the port that was last given out.
	last int32
}

// NewAllocator returns one that has given out nothing.
func NewAllocator() *Allocator {
	return &Allocator{
		held:  map[types.NamespacedName]List{},
		taken: map[int32]bool{},
		named: map[string]int{},
		last:  FirstPort - 1,
	}
}

// Restore gives a Service the listeners that it has stored, except those whose port another has by now.
func (a *Allocator) Restore(service types.NamespacedName, stored List) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, l := range stored {
		if !a.taken[l.ProxyPort] {
			a.held[service] = append(a.held[service], l)
			a.taken[l.ProxyPort], a.last = true, max(a.last, l.ProxyPort)
			a.count(l.Host, 1)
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
func (a *Allocator) Assign(service types.NamespacedName, wanted []Purpose, supply Supply) List {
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
			a.count(l.Host, -1)
		}
		return unwanted
	})
	for _, purpose := range wanted {
		if !missing[purpose] || purpose.Hostname != "" && a.room(purpose.ClusterID, supply) < 1 {
			continue
		}
		delete(missing, purpose)
		if len(list) >= MaxPerService || !a.advance(supply.Retired) {
			break
		}
		a.taken[a.last] = true
		a.count(purpose.Host, 1)
		list = append(list, Listener{Purpose: purpose, ProxyPort: a.last})
	}

	a.held[service] = list
	if len(list) == 0 {
		delete(a.held, service)
	}
	return list
}

// Room returns how many more listeners the named Pods of a peer may have.
func (a *Allocator) Room(clusterID string, supply Supply) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.room(clusterID, supply)
}

func (a *Allocator) room(clusterID string, supply Supply) int {
	return min(supply.Named-a.allNamed, supply.Named*3/4-a.named[clusterID])
}

func (a *Allocator) count(host Host, change int) {
	if host.Hostname != "" {
		a.named[host.ClusterID] += change
		a.allNamed += change
	}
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
