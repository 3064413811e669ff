package ingress

import (
	"net/netip"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"

	"atoll.dev/atoll/apis/v1alpha1"
)

var a, b = types.NamespacedName{Name: "a"}, types.NamespacedName{Name: "b"}

// sliceOf has the port 80, and a port with no number.
func sliceOf(node string, addresses ...string) *discoveryv1.EndpointSlice {
	slice := &discoveryv1.EndpointSlice{Ports: []discoveryv1.EndpointPort{{Port: new(int32(80))}, {Name: new("all")}}}
	for _, address := range addresses {
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{Addresses: []string{address}, NodeName: &node})
	}
	return slice
}

func http(address string) Opening {
	return Opening{netip.AddrPortFrom(netip.MustParseAddr(address), 80), corev1.ProtocolTCP}
}

func TestAnOpeningLastsUntilAWhileAfterItsLastSlice(t *testing.T) {
	g, table, start := NewWithT(t), NewTable("n"), time.Now()
	g.Expect(table.Set(a, sliceOf("n", "10.0.0.1", "10.0.0.2"), nil, start)).
		To(ConsistOf(http("10.0.0.1"), http("10.0.0.2")))
	g.Expect(table.Set(b, sliceOf("n", "10.0.0.2"), nil, start)).To(BeEmpty())
	g.Expect(table.Set(a, nil, nil, start)).To(BeEmpty())
	g.Expect(table.Expire(start.Add(CloseAfter - 1))).To(BeEmpty())
	g.Expect(table.Expire(start.Add(CloseAfter))).To(ConsistOf(http("10.0.0.1")))

	table.Set(b, nil, nil, start)
	g.Expect(table.Set(a, sliceOf("n", "10.0.0.1", "10.0.0.2"), nil, start)).To(ConsistOf(http("10.0.0.1")))
	g.Expect(table.Expire(start.Add(time.Hour))).To(BeEmpty(), "it has moved")
}

func TestAnEndpointWaitsForItsNodesReceipt(t *testing.T) {
	g, table := NewWithT(t), NewTable("n")
	table.Set(a, sliceOf("n", "10.0.0.1"), nil, time.Now())
	grown := sliceOf("n", "10.0.0.2", "10.0.0.1")
	grown.Endpoints = append(grown.Endpoints, sliceOf("does-not-filter", "10.0.1.1").Endpoints...)
	unopened := func() map[string]v1alpha1.Unopened {
		offered := func(address string) bool { return address == "10.0.0.1" }
		return Unopened(grown, map[string]string{"n": table.Receipts()}, offered)
	}

	g.Expect(unopened()).To(Equal(map[string]v1alpha1.Unopened{"10.0.0.2": {Node: "n"}}))
	table.Set(a, sliceOf("n", "10.0.0.1", "10.0.0.2"), nil, time.Now())
	g.Expect(unopened()).To(BeEmpty(), "neither the order matters, nor other Nodes")
}

// An agent and a controller of different releases must agree.
func TestAReceiptNeverChanges(t *testing.T) {
	NewWithT(t).Expect(receipt(sliceOf("n", "10.0.0.1"), "n")).To(Equal("6RvDCEu9"))
}
