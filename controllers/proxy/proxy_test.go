package proxy

import (
	"net/netip"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/proxy/dataplane"
	"atoll.dev/atoll/internal/network/proxy/wire"
	"atoll.dev/atoll/internal/serviceimport"
	"atoll.dev/atoll/internal/serviceimport/routing"
)

var (
	isReady       = v1alpha1.EndpointState{Ready: true, Serving: true}
	isTerminating = v1alpha1.EndpointState{Serving: true, Terminating: true}
	isUnready     = v1alpha1.EndpointState{}
)

func sliceOf(hostname, address string, state v1alpha1.EndpointState) *discoveryv1.EndpointSlice {
	return &discoveryv1.EndpointSlice{
		Ports: []discoveryv1.EndpointPort{{Name: new("http"), Port: new(int32(8080))}},
		Endpoints: []discoveryv1.Endpoint{{
			Addresses: []string{address},
			Hostname:  &hostname,
			Conditions: discoveryv1.EndpointConditions{
				Ready: &state.Ready, Serving: &state.Serving, Terminating: &state.Terminating,
			},
		}},
	}
}

func TestEndpointsAreChosenAsKubeProxyWould(t *testing.T) {
	service := &corev1.Service{Spec: corev1.ServiceSpec{
		Ports: []corev1.ServicePort{{Name: "http", Port: 80, Protocol: corev1.ProtocolTCP}},
	}}
	all := []*discoveryv1.EndpointSlice{
		sliceOf("a", "10.0.0.1", isReady),
		sliceOf("a", "fd00::1", isReady),
		sliceOf("b", "10.0.0.2", isTerminating),
		sliceOf("c", "10.0.0.3", isUnready),
	}
	own := []netip.Addr{netip.MustParseAddr("10.0.0.9"), netip.MustParseAddr("fd00::9")}
	tcp := corev1.ProtocolTCP
	for name, c := range map[string]struct {
		request  wire.Request
		from     int
		endpoint string
		refusal  wire.Refusal
	}{
		"a Pod with two addresses counts once": {
			request: wire.Request{Port: 80, Protocol: tcp}, endpoint: "10.0.0.1:8080",
		},
		"a ready one of the other family goes before a terminating one": {
			request: wire.Request{Port: 80, Protocol: tcp}, from: 1, endpoint: "[fd00::1]:8080",
		},
		"a terminating one is the last resort": {
			request: wire.Request{Port: 80, Protocol: tcp}, from: 2, endpoint: "10.0.0.2:8080",
		},
		"one that is not ready gets nothing": {
			request: wire.Request{Port: 80, Protocol: tcp}, from: 3, refusal: wire.NoEndpoint,
		},
		"unless it is asked for by name": {
			request: wire.Request{Port: 80, Protocol: tcp, Hostname: "c"}, endpoint: "10.0.0.3:8080",
		},
		"a port whose number has changed is found by its name": {
			request: wire.Request{Port: 81, Protocol: tcp, PortName: "http"}, endpoint: "10.0.0.1:8080",
		},
		"the target port is not exported": {
			request: wire.Request{Port: 8080, Protocol: tcp}, refusal: wire.NotExported,
		},
		"nor is another protocol": {
			request: wire.Request{Port: 80, Protocol: corev1.ProtocolUDP, PortName: "http"}, refusal: wire.NotExported,
		},
	} {
		g := NewWithT(t)
		chosen, err := chooseEndpoints(c.request, service, all[c.from:], own)
		if c.refusal != "" {
			g.Expect(err).To(MatchError(c.refusal), name)
		} else {
			g.Expect(chosen, err).To(ConsistOf(netip.MustParseAddrPort(c.endpoint)), name)
		}
	}
}

func proxiedSlice(
	clusterID string, family discoveryv1.AddressType, count int32, state v1alpha1.EndpointState, routed bool,
) *discoveryv1.EndpointSlice {
	slice := &discoveryv1.EndpointSlice{
		AddressType: "IPv4",
		Ports:       []discoveryv1.EndpointPort{{Name: new("http"), Port: new(int32(10000))}},
	}
	serviceimport.SliceMeta{
		ClusterID:  clusterID,
		AttachedTo: "cart-clusterset",
		Access:     routing.Access{Routed: routed},
		Closed:     !routed,
		Proxied: &serviceimport.Proxied{
			AddressType: family, Groups: []v1alpha1.CountedGroup{{EndpointState: state, Count: count}},
		},
	}.Put(slice)
	return slice
}

func TestPeersAreWeighedByTheirReadyEndpoints(t *testing.T) {
	g := NewWithT(t)
	copies := []*discoveryv1.EndpointSlice{
		proxiedSlice("east", "IPv4", 2, isReady, true),
		proxiedSlice("east", "IPv4", 1, isReady, true),
		proxiedSlice("east", "IPv6", 3, isReady, true),
		proxiedSlice("west", "IPv4", 1, isReady, true),
		proxiedSlice("north", "IPv4", 5, isTerminating, true),
		proxiedSlice("south", "IPv4", 9, isReady, false),
	}
	g.Expect(peersBehind(10000, "IPv4", copies)).To(Equal(dataplane.Peers{
		"east": dataplane.Behind(3), "west": dataplane.Behind(1),
	}))
	g.Expect(peersBehind(10000, "IPv4", copies[4:])).To(Equal(dataplane.Peers{"north": dataplane.Behind(5)}))
	g.Expect(peersBehind(10001, "IPv4", copies)).To(BeEmpty())
	g.Expect(peersBehind(10000, "IPv6", copies)).To(BeEmpty())
}
