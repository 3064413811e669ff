package endpoints

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"atoll.dev/atoll/internal/export"
)

func ipv4Service(ports ...corev1.ServicePort) *corev1.Service {
	return &corev1.Service{Spec: corev1.ServiceSpec{Ports: ports, IPFamilies: []corev1.IPFamily{corev1.IPv4Protocol}}}
}

// wantedAt returns numbered endpoints, each at its port. Each also has an address in a family that the Service lacks.
func wantedAt(ports map[int]int32) *Wanted {
	w := For(ipv4Service())
	for n, port := range ports {
		endpoint := discoveryv1.Endpoint{TargetRef: &corev1.ObjectReference{Name: strconv.Itoa(n)}}
		for _, address := range []string{fmt.Sprintf("10.0.%d.%d", n/256, n%256), "fd00::1"} {
			w.add(address, []discoveryv1.EndpointPort{slicePort(corev1.ServicePort{}, port)}, endpoint)
		}
	}
	return w
}

// store has slices by name, and counts those that were created.
type store struct {
	slices  map[string]*discoveryv1.EndpointSlice
	created int
}

// pack stores the endpoints of wantedAt, and returns how many writes that took.
func (st *store) pack(ports map[int]int32) (writes int) {
	before := st.slices
	st.slices = map[string]*discoveryv1.EndpointSlice{}
	for _, s := range wantedAt(ports).Pack(before) {
		if s.Name == "" {
			st.created++
			s.Name = strconv.Itoa(st.created)
		}
		next := &discoveryv1.EndpointSlice{AddressType: s.AddressType, Ports: s.Ports, Endpoints: s.Endpoints}
		if !equality.Semantic.DeepEqual(before[s.Name], next) {
			writes++
		}
		if len(s.Endpoints) > 0 {
			st.slices[s.Name] = next
		}
	}
	return writes
}

// places returns the port and the slice of each endpoint, by its number, and how many endpoints the slices list.
func (st *store) places() (ports map[int]int32, slices map[int]string, count int) {
	ports, slices = map[int]int32{}, map[int]string{}
	for name, s := range st.slices {
		for _, e := range s.Endpoints {
			n, _ := strconv.Atoi(e.TargetRef.Name)
			ports[n] = *s.Ports[0].Port
			slices[n] = name
			count++
		}
	}
	return ports, slices, count
}

func TestEveryEndpointHasOnePlaceAndKeepsIt(t *testing.T) {
	g := NewWithT(t)
	random := rand.New(rand.NewPCG(7, 7))
	st := &store{}
	wanted := map[int]int32{}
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
			g.Expect(len(s.Endpoints)).To(BeNumerically("<=", capacity))
		}
		g.Expect(st.pack(wanted)).To(BeZero())
	}
}

func TestWritesAreFewest(t *testing.T) {
	g := NewWithT(t)
	st := &store{}
	wanted := map[int]int32{}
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
	g.Expect(st.created).To(Equal(3))
}

func TestAnEndpointArrivesBeforeItLeaves(t *testing.T) {
	st := &store{}
	st.pack(map[int]int32{1: 80, 2: 80, 3: 80, 4: 81})

	// Of slice 1, one endpoint moves to slice 2 and one to a new slice.
	var writes []export.Write
	for _, s := range wantedAt(map[int]int32{1: 80, 2: 81, 3: 82, 4: 81}).Pack(st.slices) {
		writes = append(writes, s.Write(st.slices[s.Name]))
	}
	made := make(chan string, len(writes))
	export.WriteInOrder(writes, func(w export.Write) (string, error) {
		made <- w.Name
		return "", nil
	})
	g := NewWithT(t)
	g.Expect([]string{<-made, <-made}).To(ConsistOf("", "2"))
	g.Expect(<-made).To(Equal("1"))
}
