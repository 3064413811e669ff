package plan

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export/withdrawal"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/network/proxy/listeners"
	"atoll.dev/atoll/internal/network/proxy/replicas"
	"atoll.dev/atoll/internal/serviceimport"
	"atoll.dev/atoll/internal/serviceimport/routing"
)

const (
	proxyIP   = "10.2.0.9"
	proxyPort = int32(10000)
)

var (
	cart        = types.NamespacedName{Namespace: "shop", Name: "cart"}
	ready       = v1alpha1.EndpointState{Ready: true, Serving: true}
	terminating = v1alpha1.EndpointState{Serving: true, Terminating: true}
)

// withProxy returns the facts of an IPv4 member with one proxy, about a Service that nobody exports yet.
func withProxy(kind mcs.ServiceImportType, family corev1.IPFamily) *Facts {
	f := &Facts{
		Set: &v1alpha1.ClusterSet{
			Spec: v1alpha1.ClusterSetSpec{ClusterID: "west", Paths: []v1alpha1.Path{v1alpha1.PathProxy}},
		},
		Allowed:    true,
		Connection: 1,
		Published: withdrawal.Published{
			Key: cart,
			Proposal: &v1alpha1.ResourceImport{Spec: v1alpha1.ResourceImportSpec{Service: &v1alpha1.ServiceInfo{
				Type:       kind,
				IPFamilies: []corev1.IPFamily{family},
				Ports:      []mcs.ServicePort{{Name: "http", Port: 80, Protocol: corev1.ProtocolTCP}},
			}}},
			Services: map[string]*v1alpha1.ResourceExport{},
			Shards:   map[string]*v1alpha1.ResourceExport{},
		},
		Unconfirmed: &withdrawal.UnconfirmedCopies{},
		Ways:        map[string]routing.Way{},
		Networks:    serviceimport.NewNetworks(serviceimport.NetworkFacts{}),
		Import:      &mcs.ServiceImport{},
		Now:         time.Unix(1000, 0),
		Proxies: Proxies{
			Serving:  replicas.Replicas{"a": {IPs: []string{proxyIP}, Listening: replicas.PortsOf([]int32{proxyPort})}},
			Families: []corev1.IPFamily{corev1.IPv4Protocol},
			Listeners: listeners.List{
				{Purpose: listeners.Purpose{Port: 80, Protocol: corev1.ProtocolTCP}, ProxyPort: proxyPort},
			},
			Room: func(string) int { return listeners.MaxNamed },
		},
	}
	f.Set.Status.LeaderUID = "leader"
	return f
}

// exports adds a peer that has only the Proxy path, and returns its shard.
func (f *Facts) exports(clusterID string, groups ...v1alpha1.CountedGroup) *v1alpha1.Shard {
	f.Set.Status.Peers = append(f.Set.Status.Peers, v1alpha1.Peer{ClusterID: clusterID, State: v1alpha1.MemberReady})
	slices.SortFunc(f.Set.Status.Peers, func(a, b v1alpha1.Peer) int { return cmp.Compare(a.ClusterID, b.ClusterID) })
	f.Ways[clusterID] = routing.Way{CanProxy: true, AllProxied: true, NoPath: routing.NoPath}
	proposal := &f.Published.Proposal.Spec
	proposal.Clusters = append(proposal.Clusters,
		v1alpha1.Contributor{ClusterID: clusterID, Ports: map[string]string{"http": "http"}})
	f.Published.Services[clusterID] = &v1alpha1.ResourceExport{}

	shard := &v1alpha1.Shard{
		Slice:       "cart",
		AddressType: discoveryv1.AddressType(proposal.Service.IPFamilies[0]),
		Ports:       []discoveryv1.EndpointPort{{Name: new("http"), Port: new(int32(8080))}},
		Counted:     groups,
	}
	name := names.Shard(clusterID, cart, shard.Slice, shard.AddressType)
	f.Published.Shards[name] = &v1alpha1.ResourceExport{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: v1alpha1.ResourceExportSpec{
			Kind: v1alpha1.KindEndpoints, ClusterID: clusterID, ServiceName: v1alpha1.ServiceName(cart),
			Endpoints: shard,
		},
	}
	return shard
}

// reconcile makes the planned writes to f.Copies.
func (f *Facts) reconcile() Slices {
	p := Decide(f)
	planned := p.Slices(p.Slots(f.Copies), nil)
	copies := map[string]*discoveryv1.EndpointSlice{}
	for _, slice := range f.Copies {
		copies[slice.Name] = slice
	}
	for _, w := range planned.Writes {
		copies[w.Name] = after(planned, w)
	}
	f.Recorded, f.Copies = p.Agreement, nil
	for name, slice := range copies {
		if slice != nil {
			if slice.Name == "" {
				slice.Name, slice.CreationTimestamp = name, metav1.NewTime(f.Now)
			}
			slice.Labels[v1alpha1.LabelService] = cart.Name
			f.Copies = append(f.Copies, slice)
		}
	}
	return planned
}

// routed returns the endpoints that get traffic.
func (f *Facts) routed() (endpoints []discoveryv1.Endpoint) {
	for _, slice := range f.Copies {
		if serviceimport.MetaOf(slice).Routed {
			endpoints = append(endpoints, slice.Endpoints...)
		}
	}
	return endpoints
}

func at(address string) OmegaMatcher { return HaveField("Addresses", ConsistOf(address)) }

func one(state v1alpha1.EndpointState, zone string, hostnames ...string) v1alpha1.CountedGroup {
	state.Zone = zone
	return v1alpha1.CountedGroup{EndpointState: state, Count: int32(max(len(hostnames), 1)), Hostnames: hostnames}
}

func TestTheProxiesJoinMembersThatShareNoIPFamily(t *testing.T) {
	g, f := NewWithT(t), withProxy(mcs.ClusterSetIP, corev1.IPv6Protocol)
	f.exports("east", one(ready, ""))
	f.reconcile()
	g.Expect(f.Recorded.Service.IPFamilies).To(ConsistOf(corev1.IPv4Protocol))
	g.Expect(f.Copies).To(ConsistOf(HaveField("AddressType", discoveryv1.AddressTypeIPv4)))
	g.Expect(f.routed()).To(ConsistOf(at(proxyIP)))
}

func TestAListenerIsPublishedOnlyOnceEveryReplicaHasIt(t *testing.T) {
	g, f := NewWithT(t), withProxy(mcs.ClusterSetIP, corev1.IPv4Protocol)
	f.exports("east", one(ready, ""))
	f.Proxies.Serving["b"] = replicas.Report{IPs: []string{"10.2.0.10"}}
	g.Expect(f.reconcile().Needs.Waiting).To(BeTrue())
	g.Expect(f.routed()).To(BeEmpty())

	delete(f.Proxies.Serving, "b")
	g.Expect(f.reconcile().Needs.Waiting).To(BeFalse())
	g.Expect(f.Copies).To(ConsistOf(HaveField("Ports", ConsistOf(HaveField("Port", HaveValue(Equal(proxyPort)))))))
}

func TestWhatIsRetainedIsThePeersFactsAndNotTheProxies(t *testing.T) {
	g, f := NewWithT(t), withProxy(mcs.ClusterSetIP, corev1.IPv4Protocol)
	f.exports("east", one(ready, ""))
	f.reconcile()
	f.Connection, f.Published = 0, withdrawal.Published{Key: cart}
	g.Expect(f.reconcile().Writes).To(BeEmpty())

	f.Proxies.Serving = nil
	f.reconcile()
	g.Expect(f.routed()).To(BeEmpty())
	f.Proxies.Serving = replicas.Replicas{"b": {IPs: []string{"10.2.0.10"}}}
	f.reconcile()
	g.Expect(f.routed()).To(ConsistOf(at("10.2.0.10")))
}

func TestAllSlicesSayTheSameOfAProxy(t *testing.T) {
	g, f := NewWithT(t), withProxy(mcs.ClusterSetIP, corev1.IPv4Protocol)
	f.Published.Proposal.Spec.Service.TrafficDistribution = "PreferClose"
	f.exports("south", one(terminating, "c"))
	f.reconcile()
	g.Expect(f.routed()).To(ConsistOf(HaveField("Conditions", conditionsOf(terminating))))

	f.exports("east", one(ready, "a"))
	f.exports("north", one(ready, "b"))
	f.reconcile()
	g.Expect(f.routed()).To(And(HaveLen(2), HaveEach(And(
		HaveField("Conditions", conditionsOf(ready)),
		HaveField("Hints.ForZones", []discoveryv1.ForZone{{Name: "a"}, {Name: "b"}})))))
}

func TestWhatNoTunnelCarriesGoesByTheProxies(t *testing.T) {
	g, f := NewWithT(t), withProxy(mcs.ClusterSetIP, corev1.IPv4Protocol)
	f.exports("east").Groups = []v1alpha1.EndpointGroup{
		{EndpointState: ready, Addresses: []string{"10.1.0.1", "192.0.2.7"}},
	}
	f.Ways["east"] = routing.Way{CanProxy: true}
	f.Networks = serviceimport.NewNetworks(serviceimport.NetworkFacts{
		Tunnelled: map[string][]string{"east": {"10.1.0.0/16"}},
	})
	g.Expect(f.reconcile().Faults()).To(BeZero())
	g.Expect(f.routed()).To(ConsistOf(at("10.1.0.1"), at(proxyIP)))
}

func TestAddressesKeepTheirTrafficForAMomentWhileTheProxiesGetReady(t *testing.T) {
	g, f := NewWithT(t), withProxy(mcs.Headless, corev1.IPv4Protocol)
	f.exports("east").Groups = []v1alpha1.EndpointGroup{{EndpointState: ready, Addresses: []string{"10.1.0.1"}}}
	proxied := f.Ways["east"]
	f.Ways["east"] = routing.Way{CanProxy: true}
	f.reconcile()

	f.Ways["east"] = proxied
	for range 2 {
		g.Expect(f.reconcile().HandingOver).To(BeTrue())
		g.Expect(f.routed()).To(ConsistOf(at("10.1.0.1")))
	}
	f.Now = f.Now.Add(HandoverFor) // Its address has not come, and what is kept may be dead by now.
	f.reconcile()
	g.Expect(f.routed()).To(BeEmpty())
}

func TestPastTheLimitNewPodsShareAnAddressAndTakeNoName(t *testing.T) {
	g, f := NewWithT(t), withProxy(mcs.Headless, corev1.IPv4Protocol)
	var hostnames []string
	for n := range maxHosts {
		hostnames = append(hostnames, fmt.Sprint("a-", n))
	}
	established := listeners.Host{ClusterID: "north", Hostname: "z"}
	f.Proxies.Listeners[0].Host = established
	f.exports("north", one(ready, "", "z"))
	f.exports("east", one(ready, "", hostnames...))

	needs := f.reconcile().Needs
	g.Expect(needs.Hosts).To(And(
		HaveLen(maxHosts+1),
		ContainElement(HaveField("Host", established)),
		ContainElement(HaveField("Host", listeners.Host{ClusterID: "east"}))))
	g.Expect(needs.Unmet).To(ContainElement(HaveField("Reason", v1alpha1.ReasonTooManyHosts)))
}

func TestAPeerWithNoRoomLeftSharesAnAddress(t *testing.T) {
	g, f := NewWithT(t), withProxy(mcs.Headless, corev1.IPv4Protocol)
	f.Proxies.Room = func(clusterID string) int { return map[string]int{"east": 1, "north": 5}[clusterID] }
	f.exports("east", one(ready, "", "a", "b"))
	f.exports("north", one(ready, "", "a"))
	g.Expect(f.reconcile().Needs.Hosts).To(ConsistOf(
		HaveField("Host", listeners.Host{ClusterID: "east", Hostname: "a"}),
		HaveField("Host", listeners.Host{ClusterID: "east"}),
		HaveField("Host", listeners.Host{ClusterID: "north", Hostname: "a"})))
}
