package endpoints

import (
	"fmt"
	"math/rand/v2"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/equality"
)

// store has slices, and counts the writes to them.
type store struct {
	slices []*discoveryv1.EndpointSlice
	made   int
}

// pack takes the port of each endpoint, by its number.
func (st *store) pack(ports map[int]int32) (writes int) {
	w := For(&corev1.Service{Spec: corev1.ServiceSpec{IPFamilies: []corev1.IPFamily{corev1.IPv4Protocol}}})
	for n, port := range ports {
		for _, address := range []string{fmt.Sprintf("10.0.%d.%d", n/256, n%256), "fd00::1"} {
			w.Add(address, []discoveryv1.EndpointPort{Port(corev1.ServicePort{}, port)}, discoveryv1.Endpoint{TargetRef: &corev1.ObjectReference{Name: fmt.Sprint(n)}})
		}
	}
	before := map[string]*discoveryv1.EndpointSlice{}
	for _, s := range st.slices {
		before[s.Name] = s
	}
	packed := w.Pack(st.slices)
	st.slices = nil
	for _, s := range packed {
		next := &discoveryv1.EndpointSlice{AddressType: s.AddressType, Ports: s.Ports, Endpoints: s.Endpoints}
		if next.Name = s.Name; s.Name == "" {
			st.made++
			next.Name = fmt.Sprint(st.made)
		}
		if !equality.Semantic.DeepEqual(before[s.Name], next) {
			writes++
		}
		if len(s.Endpoints) > 0 {
			st.slices = append(st.slices, next)
		}
	}
	return writes
}

func (st *store) places() (ports map[int]int32, slices map[int]string, count int) {
	ports, slices = map[int]int32{}, map[int]string{}
	for _, s := range st.slices {
		for _, e := range s.Endpoints {
			var n int
			_, _ = fmt.Sscan(e.TargetRef.Name, &n)
			ports[n], slices[n], count = *s.Ports[0].Port, s.Name, count+1
		}
	}
	return ports, slices, count
}

func TestEveryEndpointHasOnePlaceAndKeepsIt(t *testing.T) {
	g, random, st, wanted := NewWithT(t), rand.New(rand.NewPCG(7, 7)), &store{}, map[int]int32{}
	for range 200 {
		oldPorts, oldSlices, _ := st.places()
		for range random.IntN(1 + random.IntN(300)) {
			if n := random.IntN(600); random.IntN(3) == 0 {
				delete(wanted, n)
			} else {
				wanted[n] = int32(80 + random.IntN(2))
			}
		}
		st.pack(wanted)
		ports, slices, count := st.places()
		g.Expect(ports).To(Equal(wanted))
		g.Expect(count).To(Equal(len(wanted)))
		for n := range ports {
			g.Expect(ports[n] != oldPorts[n] || slices[n] == oldSlices[n]).To(BeTrue(), "%d moved", n)
		}
		for _, s := range st.slices {
			g.Expect(len(s.Endpoints)).To(BeNumerically("<=", Capacity))
		}
		g.Expect(st.pack(wanted)).To(BeZero())
	}
}

func TestWritesAreFewest(t *testing.T) {
	g, st, wanted := NewWithT(t), &store{}, map[int]int32{}
	for n := range 250 {
		wanted[n] = 80
	}
	g.Expect(st.pack(wanted)).To(Equal(3))
	wanted[1000] = 80
	g.Expect(st.pack(wanted)).To(Equal(1), "one more")
	delete(wanted, 0)
	wanted[1001] = 80
	g.Expect(st.pack(wanted)).To(Equal(1), "one replaces another")
	for n := range wanted {
		wanted[n] = 81
	}
	g.Expect(st.pack(wanted)).To(Equal(3), "a new port")
	g.Expect(st.made).To(Equal(3))
}
