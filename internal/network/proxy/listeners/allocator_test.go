package listeners

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
)

var cart, db = types.NamespacedName{Name: "cart"}, types.NamespacedName{Name: "db"}

func tcp(ports ...int32) (purposes []Purpose) {
	for _, port := range ports {
		purposes = append(purposes, Purpose{Port: port, Protocol: "TCP"})
	}
	return purposes
}

// none has no retired port.
var none = Supply{Retired: func(int32) bool { return false }}

func atPorts(ports ...int32) OmegaMatcher {
	var all []OmegaMatcher
	for _, port := range ports {
		all = append(all, HaveField("ProxyPort", port))
	}
	return HaveExactElements(all)
}

func TestAListenerKeepsItsPortAndAFreedOneComesLast(t *testing.T) {
	g, a := NewWithT(t), NewAllocator()
	g.Expect(a.Assign(cart, tcp(80, 443, 80), none)).To(atPorts(10000, 10001))
	g.Expect(a.Assign(cart, tcp(8080, 443), none)).To(atPorts(10001, 10002))
	g.Expect(a.Assign(db, tcp(5432), none)).To(atPorts(10003))
}

func TestStoredListenersOutlastARestartAndNoTwoShareAPort(t *testing.T) {
	g, annotations := NewWithT(t), map[string]string{}
	NewAllocator().Assign(cart, tcp(80), none).Put(annotations)

	a := NewAllocator()
	a.Restore(cart, Stored(annotations))
	a.Restore(db, Stored(annotations))
	retired := Supply{Retired: func(port int32) bool { return port == 10001 }}
	g.Expect(a.Assign(db, tcp(80), retired)).To(atPorts(10002))
	g.Expect(a.Assign(cart, tcp(80), retired)).To(atPorts(10000))
}

func TestThePortsRunOut(t *testing.T) {
	g, a := NewWithT(t), NewAllocator()
	var many []int32
	for port := range int32(MaxPerService + 1) {
		many = append(many, port+1)
	}
	g.Expect(a.Assign(cart, tcp(many...), none)).To(HaveLen(MaxPerService))
	for n := range 22 {
		a.Assign(types.NamespacedName{Name: fmt.Sprint(n)}, tcp(many...), none)
	}
	g.Expect(a.Assign(db, tcp(80), none)).To(BeEmpty())
	a.Assign(cart, nil, none)
	g.Expect(a.Assign(db, tcp(80), none)).To(HaveLen(1))
}

func TestNoPeersPodsTakeAllServiceIPs(t *testing.T) {
	g, a, supply := NewWithT(t), NewAllocator(), none
	g.Expect(NamedBudget(nil)).To(Equal(MaxNamed))
	supply.Named = NamedBudget([]string{"10.96.0.0/27", "fd00:96::/108"})
	podsOf := func(clusterID string) (purposes []Purpose) {
		for n := range 100 {
			purposes = append(purposes, Purpose{Host: Host{ClusterID: clusterID, Hostname: fmt.Sprint(n)}})
		}
		return purposes
	}
	g.Expect(a.Assign(cart, podsOf("east"), supply)).To(HaveLen(6))
	g.Expect(a.Assign(db, podsOf("north"), supply)).To(HaveLen(2))
	a.Assign(cart, nil, supply)
	g.Expect(a.Room("north", supply)).To(Equal(4))
}
