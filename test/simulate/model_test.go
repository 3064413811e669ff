package simulate

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/internal/sandbox"
)

const (
	servicePort     = 80
	slicesOfService = 2
	podsInSlice     = 3
)

// offer is what one member has of one Service. No address is used twice, so one that has left is dead for good.
type offer struct {
	exported bool
	slices   [slicesOfService][]string
	// settled are the addresses that have been exported in every state since the set last converged.
	settled sets.Set[string]
	// senior is set if the Service has been exported for as long.
	senior bool
}

// live returns the addresses that importers should have.
func (o *offer) live() []string {
	if !o.exported {
		return nil
	}
	return slices.Concat(o.slices[:]...)
}

func newService(name string) *corev1.Service {
	service := sandbox.Service(namespace, name)
	service.Spec.Ports[0].Protocol = corev1.ProtocolTCP
	service.Spec.IPFamilies = []corev1.IPFamily{corev1.IPv4Protocol}
	return service
}

// stock gives a member each Service, exported with one Pod.
func (m *member) stock() {
	m.offers = map[string]*offer{}
	for _, name := range services {
		m.offers[name] = &offer{}
		m.store.put(newService(name))
		m.addPod(name, 0)
		m.toggleExport(name)
	}
}

// act does one thing that a user, or Kubernetes, does.
func (m *member) act() {
	name, slice := pick(m.Rand, services), m.IntN(slicesOfService)
	o := m.offers[name]
	switch choice, pods := m.IntN(10), len(o.slices[slice]); {
	case choice == 0 || choice < 4 && !o.exported:
		m.toggleExport(name)
	case pods == 0 || choice < 4 && pods < podsInSlice:
		m.addPod(name, slice)
	case choice < 6 && !m.forgetful: // The docs name a move beside a loss of data as a limit.
		m.movePod(name, slice)
	default:
		m.removePod(name, slice)
	}
}

func (m *member) toggleExport(name string) {
	o := m.offers[name]
	o.exported, o.settled, o.senior = !o.exported, nil, false
	m.tell("%s exports %s: %t", m.id, name, o.exported)
	if o.exported {
		m.store.put(&mcs.ServiceExport{ObjectMeta: metaOf(inShop(name))})
	} else {
		m.store.remove(one[*mcs.ServiceExport](m.store.objects, inShop(name)))
	}
}

func (m *member) addPod(name string, slice int) {
	m.pods++
	address := fmt.Sprintf("10.%d.%d.%d", m.number, m.pods/250, 1+m.pods%250)
	m.tell("%s adds %s to %s-%d", m.id, address, name, slice)
	m.setSlice(name, slice, append(m.offers[name].slices[slice], address))
}

func (m *member) removePod(name string, slice int) {
	o := m.offers[name]
	m.tell("%s removes %s from %s-%d", m.id, o.slices[slice][0], name, slice)
	o.settled.Delete(o.slices[slice][0])
	m.setSlice(name, slice, o.slices[slice][1:])
}

// movePod adds before it removes, as Kubernetes does.
func (m *member) movePod(name string, from int) {
	o, to := m.offers[name], (from+1)%slicesOfService
	m.tell("%s moves %s from %s-%d", m.id, o.slices[from][0], name, from)
	if m.proxied { // The docs name a move that nobody can see as a limit.
		o.settled.Delete(o.slices[from][0])
	}
	m.setSlice(name, to, append(o.slices[to], o.slices[from][0]))
	m.setSlice(name, from, o.slices[from][1:])
}

// setSlice deletes a slice that has no address left.
func (m *member) setSlice(name string, n int, addresses []string) {
	m.offers[name].slices[n] = addresses
	slice := sandbox.Slice(namespace, name, fmt.Sprint(name, "-", n), nil)
	slice.Ports[0].Protocol = new(corev1.ProtocolTCP)
	if stored := one[*discoveryv1.EndpointSlice](m.store.objects, inShop(slice.Name)); stored != nil {
		slice.ObjectMeta = *stored.ObjectMeta.DeepCopy()
		slice.Generation++
	}
	for _, address := range addresses {
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{Addresses: []string{address}})
	}
	if len(addresses) == 0 {
		m.store.remove(slice)
	} else {
		m.store.put(slice)
	}
}
