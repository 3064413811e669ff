package integration

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/network/proxy/listeners"
	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/internal/serviceimport/routing"
	"atoll.dev/atoll/test/harness"
)

// runProxies gives a cluster two replicas for the rest of the container.
func runProxies(c *sandbox.Cluster) {
	GinkgoHelper()
	Expect(set.InstallProxy(ctx, c)).To(Succeed())
	DeferCleanup(func() { ctl(c, "deploy", "member", "--paths", "tunnel") })
	DeferCleanup(func() { c.Proxies = nil })
	for range 2 {
		p := set.AddProxy(c)
		DeferCleanup(p.Kill)
		Expect(p.Start(ctx)).To(Succeed())
	}
}

func offerPaths(c *sandbox.Cluster, paths ...v1alpha1.Path) {
	GinkgoHelper()
	clusterSet(c).edit(func(stored *v1alpha1.ClusterSet) { stored.Spec.Paths = paths })
	Eventually(clusterSet(c).read).Should(HaveField("OfferedPaths()", ConsistOf(paths)))
}

func proxyIPs(c *sandbox.Cluster) []string { return []string{c.Proxies[0].PodIP, c.Proxies[1].PodIP} }

// offerFromNorth exports endpoints whose addresses west's Pods have too.
func (s service) offerFromNorth(endpoints []discoveryv1.Endpoint, changes ...func(*corev1.Service)) {
	GinkgoHelper()
	s.offer(north, 0, changes...)
	s.slice(north, "a").edit(func(slice *discoveryv1.EndpointSlice) { slice.Endpoints = endpoints })
}

func (s service) listeners(c *sandbox.Cluster) listeners.List {
	GinkgoHelper()
	return listeners.Stored(s.imported(c).get().Annotations)
}

// callThrough connects to a listener, and waits for the end. No endpoint can answer in a sandbox.
func callThrough(p sandbox.Proxy, port int32) {
	GinkgoHelper()
	address := netip.AddrPortFrom(netip.MustParseAddrPort(p.Address).Addr(), uint16(port))
	conn, err := net.Dial("tcp", address.String())
	if err == nil {
		defer conn.Close()
		_, err = io.ReadAll(conn)
	}
	Expect(err).To(MatchError(syscall.ECONNRESET))
}

// expectReachesNorth sees that a call to a listener of west's gets as far as north's dial of an endpoint.
func (s service) expectReachesNorth(port int32) {
	GinkgoHelper()
	series := fmt.Sprintf(
		`atoll_proxy_errors_total{direction="outbound",peer="north",reason="DialFailed",service="%s"}`,
		client.ObjectKey(s))
	for _, p := range west.Proxies {
		before, _ := harness.Metric(ctx, p.Process, series) // It is absent at first.
		callThrough(p, port)
		Expect(harness.Metric(ctx, p.Process, series)).To(Equal(before + 1))
	}
}

func beWithheldFor(reason routing.Reason) OmegaMatcher {
	return HaveField("Annotations", HaveKeyWithValue(v1alpha1.AnnotationRoutingReason, string(reason)))
}

// North has west's Pod CIDR, and is outbound only. West offers both paths, and east only tunnels.
var _ = Describe("The Proxy path", Ordered, early, func() {
	BeforeAll(func() {
		runProxies(west)
		runProxies(north)
		clusterSet(west).edit(func(stored *v1alpha1.ClusterSet) {
			stored.Spec.Proxy.Addresses = []string{west.Proxies[0].Address, west.Proxies[1].Address}
		})
		offerPaths(west, v1alpha1.PathTunnel, v1alpha1.PathProxy)
		DeferCleanup(func() {
			clusterSet(west).edit(func(stored *v1alpha1.ClusterSet) { stored.Spec.Proxy.Addresses = nil })
			offerPaths(west, v1alpha1.PathTunnel)
		})
		joinNorth("--paths", "tunnel,proxy", "--pod-cidrs", west.PodCIDR())
	})

	BeforeEach(func() {
		Eventually(gatewayImport(west, "north").read).Should(haveTrue(v1alpha1.ConditionProxyReady))
		Eventually(gatewayImport(north, "west").read).Should(haveTrue(v1alpha1.ConditionProxyReady))
	})

	It("is chosen by both sides of a pair that has no better, and leaves nobody out", func() {
		Eventually(harness.Metric).WithArguments(ctx, west.Controllers[0], "atoll_member_proxy_replicas").
			Should(BeEquivalentTo(len(west.Proxies)))
		Expect(gatewayImport(west, "north").get()).To(And(
			HaveField("Status.Path", v1alpha1.PathProxy),
			HaveField("Status.PathReason", say("not Tunnel", "north")),
			HaveField("Spec.Gateways", BeEmpty()),
		))
		Expect(gatewayImport(north, "west").get()).To(And(
			HaveField("Status.Path", v1alpha1.PathProxy),
			HaveField("Spec.PodCIDRs", BeEmpty()),
		))
		Expect(gatewayImport(west, "east").get().Status.Path).To(Equal(v1alpha1.PathTunnel))
		Eventually(gatewayImport(east, "north").read).
			Should(haveReason(v1alpha1.ConditionPathFound, v1alpha1.ReasonNoPath, "east offers no proxy"))
		Expect(member("north").get()).To(And(
			HaveField("Refusal()", BeNil()),
			haveReason(v1alpha1.ConditionPodCIDRsGranted, v1alpha1.ReasonPodCIDROverlap, "only the Proxy path"),
		))
	})

	It("publishes a count for each address, and leads to it through a listener", func() {
		s := newService()
		s.offerFromNorth(west.Pods(1, 3))
		Eventually(s.routed(west)).Should(ConsistOf(proxyIPs(west)))
		Expect(s.shard(north, "a").get().Spec.Endpoints).To(And(
			HaveField("Groups", BeEmpty()),
			HaveField("Counted", ConsistOf(HaveField("Count", int32(3)))),
		))
		port := s.listeners(west)[0].ProxyPort
		Expect(s.copies(west)()).To(ConsistOf(comeFrom(north, HaveField("Ports", ConsistOf(HaveField("Port", &port))))))
		s.expectReachesNorth(port)

		By("giving a member without a proxy no address")
		Eventually(s.imported(east).read).Should(haveReason(v1alpha1.ConditionFullyImported, routing.NoPath))
		Expect(s.copies(east)()).To(ConsistOf(HaveField("Endpoints", BeEmpty())))

		By("listing the proxies only while the peer has an endpoint")
		s.scale(north, 1, 0)
		Eventually(s.routed(west)).Should(BeEmpty())
	})

	It("keeps a member with the same Pod CIDR from its peer's addresses", func() {
		s := newService()
		s.serve(west, 2)
		Eventually(s.routed(north)).Should(ConsistOf(proxyIPs(north)))
	})

	It("follows preference and exclusion", func() {
		s := newService()
		s.serve(east, 1)
		s.offerFromNorth(west.Pods(1, 1))
		Eventually(s.routed(west)).Should(ConsistOf(append(proxyIPs(west), east.PodIP(1))))
		s.imported(west).edit(func(i *mcs.ServiceImport) { i.Annotations[v1alpha1.AnnotationPrefer] = "north,*" })
		Eventually(s.routed(west)).Should(ConsistOf(proxyIPs(west)))

		ctl(west, "exclude", "north")
		DeferCleanup(func() { ctl(west, "include", "north") })
		Eventually(s.routed(west)).Should(ConsistOf(east.PodIP(1)))
	})

	It("follows its own proxies with the leader away", func() {
		s := newService()
		s.offerFromNorth(west.Pods(1, 1))
		Eventually(s.routed(west)).Should(ConsistOf(proxyIPs(west)))
		allowSlowRestarts()
		cut(west)
		Eventually(clusterSet(west).read).ShouldNot(haveTrue(v1alpha1.ConditionConnected))

		By("dropping one that is killed, well before its Lease runs out")
		restart := kill(west.Proxies[0].Process)
		Eventually(s.routed(west), 10*time.Second).Should(ConsistOf(west.Proxies[1].PodIP))
		restart()
		Eventually(s.routed(west)).Should(ConsistOf(proxyIPs(west)))

		By("having one that is stopped listen until it has left the slices")
		leaving := west.Proxies[1]
		DeferCleanup(leaving.Start, ctx)
		leaving.Signal(os.Interrupt)
		Eventually(s.routed(west)).Should(ConsistOf(west.Proxies[0].PodIP))
		callThrough(leaving, s.listeners(west)[0].ProxyPort)
		Eventually(leaving.Pid).Should(BeZero())
		Expect(own[coordinationv1.Lease](west, names.ProxyLease(leaving.Name())).read()).To(BeNil())
	})

	It("withholds a peer to which it has no link", func() {
		s := newService()
		s.offerFromNorth(west.Pods(1, 1))
		Eventually(s.routed(west)).Should(ConsistOf(proxyIPs(west)))

		restart := kill(north.Proxies[0].Process, north.Proxies[1].Process)
		Eventually(s.copies(west)).Should(ConsistOf(beWithheldFor(routing.LinkDown)))
		Expect(s.routed(west)()).To(BeEmpty())
		Expect(gatewayImport(west, "north").read()).
			To(haveReason(v1alpha1.ConditionProxyReady, v1alpha1.ReasonLinkDown, "outbound only"))
		restart()
		Eventually(s.routed(west)).Should(ConsistOf(proxyIPs(west)))
	})

	It("tells of a wrong address while the old links still stand", func() {
		right := clusterSet(west).get().Spec.Proxy.Addresses
		closed := netip.AddrPortFrom(netip.MustParseAddrPort(right[0]).Addr(), 1)
		editSet(west, func(spec *v1alpha1.ClusterSetSpec) { spec.Proxy.Addresses = []string{closed.String()} })
		Eventually(gatewayImport(north, "west").read).Should(And(
			haveTrue(v1alpha1.ConditionProxyReady),
			haveReason(v1alpha1.ConditionProxyAddressReached, v1alpha1.ReasonAddressUnreachable, closed.String())))

		clusterSet(west).edit(func(stored *v1alpha1.ClusterSet) { stored.Spec.Proxy.Addresses = right })
		Eventually(gatewayImport(north, "west").read).Should(HaveField("Status.Conditions",
			Not(ContainElement(HaveField("Type", v1alpha1.ConditionProxyAddressReached)))))
	})

	It("finds out that its last proxy is dead", slow, func() {
		s := newService()
		s.serve(west, 1)
		Eventually(s.routed(north)).Should(ConsistOf(proxyIPs(north)))
		kill(north.Proxies[0].Process, north.Proxies[1].Process)
		Eventually(s.copies(north)).Should(ConsistOf(beWithheldFor(routing.NoLocalProxy)))
		Expect(clusterSet(north).read()).To(haveReason(v1alpha1.ConditionProxyRunning, v1alpha1.ReasonNoLocalProxy))
	})

	It("keeps a listener's port over a restart, and gives a freed one to nobody else", func() {
		kept, freed, later := newService(), newService(), newService()
		for _, s := range []service{kept, freed} {
			s.offerFromNorth(west.Pods(1, 1))
			Eventually(s.routed(west)).Should(ConsistOf(proxyIPs(west)))
		}
		before, freedPort := kept.listeners(west), freed.listeners(west)[0].ProxyPort
		freed.export(north).remove()
		freed.expectGone(west)

		allowSlowRestarts()
		history := kept.history(west)
		kill(west.Controllers...)()
		later.offerFromNorth(west.Pods(1, 1))
		Eventually(later.routed(west)).Should(ConsistOf(proxyIPs(west)))
		Expect(later.listeners(west)[0].ProxyPort).NotTo(BeElementOf(freedPort, before[0].ProxyPort))
		Expect(kept.listeners(west)).To(Equal(before))
		Expect(history()).To(HaveEach(ConsistOf(proxyIPs(west))))
	})

	It("gives each named Pod of a headless Service an address, and the rest one to share", func() {
		s := newService()
		endpoints := west.Pods(1, 4)
		endpoints[0].Hostname, endpoints[1].Hostname = new("db-0"), new("db-1")
		s.offerFromNorth(endpoints, headless)
		addressOf := func(hostname string) OmegaMatcher {
			host := in[corev1.Service](west, s.Namespace, names.HostService(s.Name, "north", hostname)).get()
			Expect(host.Spec.Ports).To(ConsistOf(HaveField("Port", int32(8080))))
			return HaveField("Addresses", ConsistOf(host.Spec.ClusterIP))
		}
		Eventually(s.copies(west)).Should(ConsistOf(HaveField("Endpoints", ConsistOf(
			And(addressOf("db-0"), HaveField("Hostname", HaveValue(Equal("db-0")))),
			And(addressOf("db-1"), HaveField("Hostname", HaveValue(Equal("db-1")))),
			And(addressOf(""), HaveField("Hostname", BeNil())),
		))))
		Expect(s.listeners(west)).To(HaveLen(3))
		s.expectReachesNorth(s.listeners(west)[2].ProxyPort)

		s.export(north).remove()
		s.expectGone(west)
		Eventually(func() ([]corev1.Service, error) {
			var hosts corev1.ServiceList
			err := west.Client.List(ctx, &hosts, client.MatchingLabels{v1alpha1.LabelHeadlessService: s.Name})
			return hosts.Items, err
		}).Should(BeEmpty())
	})

	It("says why a remote Pod gets no address, and gives it one once that is over", func() {
		s := newService()
		inTheWay := in[corev1.Service](west, s.Namespace, names.HostService(s.Name, "north", ""))
		inTheWay.create(sandbox.Service("", ""))
		s.offerFromNorth(west.Pods(1, 1), headless)
		Eventually(s.imported(west).read).
			Should(haveReason(v1alpha1.ConditionFullyImported, v1alpha1.ReasonRejected, "gets no address"))
		inTheWay.remove()
		Eventually(s.routed(west)).Should(HaveLen(1))
	})

	It("tells of what the proxies cannot carry", func() {
		withSCTP, portless := newService(), newService()
		withSCTP.offerFromNorth(west.Pods(1, 1), func(source *corev1.Service) {
			source.Spec.Ports = append(source.Spec.Ports, corev1.ServicePort{
				Name: "signal", Protocol: corev1.ProtocolSCTP, Port: 9, TargetPort: intstr.FromInt32(9),
			})
		})
		withSCTP.slice(north, "a").edit(func(slice *discoveryv1.EndpointSlice) {
			slice.Ports = append(slice.Ports,
				discoveryv1.EndpointPort{Name: new("signal"), Protocol: new(corev1.ProtocolSCTP), Port: new(int32(9))})
		})
		portless.offerFromNorth(west.Pods(1, 1), headless, func(source *corev1.Service) { source.Spec.Ports = nil })

		for s, reason := range map[service]string{
			withSCTP: v1alpha1.ReasonProtocolNotProxied, portless: v1alpha1.ReasonNoPorts,
		} {
			Eventually(s.imported(west).read).Should(haveReason(v1alpha1.ConditionFullyImported, reason))
			Eventually(s.export(north).read).Should(haveReason(v1alpha1.ConditionFullyExported, reason))
		}
		Eventually(withSCTP.routed(west)).Should(ConsistOf(proxyIPs(west)))
	})

	It("rotates the key of either side, and withholds nothing", func() {
		s := newService()
		s.offerFromNorth(west.Pods(1, 1))
		Eventually(s.routed(west)).Should(ConsistOf(proxyIPs(west)))
		history := s.history(west)
		for c, peer := range map[*sandbox.Cluster]*sandbox.Cluster{west: north, north: west} {
			old := gatewayImport(peer, c.Name).get().Spec.Proxy.PublicKeys
			ctl(c, "rotate", "proxy-key")
			Eventually(gatewayImport(peer, c.Name).read).
				Should(HaveField("Spec.Proxy.PublicKeys", And(HaveLen(1), Not(Equal(old)))))
			s.expectReachesNorth(s.listeners(west)[0].ProxyPort)
		}
		Expect(history()).NotTo(ContainElement(BeEmpty()))
	})

	It("gives no traffic to a replica that has no key", func() {
		s := newService()
		s.offerFromNorth(west.Pods(1, 1))
		Eventually(s.routed(west)).Should(ConsistOf(proxyIPs(west)))
		secret := own[corev1.Secret](west, names.ProxySecret)
		good := secret.get().Data
		mend := func() { secret.edit(func(stored *corev1.Secret) { stored.Data = good }) }
		secret.edit(func(stored *corev1.Secret) { stored.Data = nil })
		DeferCleanup(mend)
		Eventually(clusterSet(west).read).Should(haveReason(v1alpha1.ConditionProxyRunning, v1alpha1.ReasonInvalidKey))

		keyless := west.Proxies[0]
		keyless.Kill()
		Eventually(s.routed(west)).Should(ConsistOf(west.Proxies[1].PodIP))
		keyless.Launch()
		Eventually(harness.Scrape).WithArguments(ctx, keyless.Process).ShouldNot(BeEmpty())
		Consistently(s.routed(west), 2*time.Second).Should(ConsistOf(west.Proxies[1].PodIP))
		mend()
		Eventually(s.routed(west)).Should(ConsistOf(proxyIPs(west)))
	})

	It("keeps a proxy from other Leases and Secrets", func() {
		config := rest.CopyConfig(west.Config)
		config.Impersonate.UserName = "system:serviceaccount:atoll-system:" + names.Proxy
		asProxy, err := client.New(config, client.Options{})
		Expect(err).NotTo(HaveOccurred())
		election := own[coordinationv1.Lease](west, names.MemberElection).get()
		Expect(asProxy.Delete(ctx, election)).To(MatchError(apierrors.IsForbidden, "IsForbidden"))
		Expect(asProxy.List(ctx, &corev1.SecretList{}, client.InNamespace(v1alpha1.DefaultMemberNamespace))).
			To(MatchError(apierrors.IsForbidden, "IsForbidden"))
	})

	It("moves a pair to tunnels and back, and never leaves a Service without an endpoint", func() {
		s, db := newService(), newService()
		s.offerFromNorth(north.Pods(1, 2))
		db.offerFromNorth(north.Pods(1, 1), headless)
		Eventually(s.routed(west)).Should(ConsistOf(proxyIPs(west)))
		Eventually(db.routed(west)).Should(HaveLen(1))
		histories := []func() [][]string{s.history(west), db.history(west)}

		clusterSet(north).edit(func(stored *v1alpha1.ClusterSet) { stored.Spec.PodCIDRs = nil })
		Eventually(s.routed(west)).Should(ConsistOf(pods(north, 1, 2)))
		Eventually(db.routed(west)).Should(ConsistOf(pods(north, 1, 1)))
		Eventually(s.routed(east)).Should(ConsistOf(pods(north, 1, 2)))
		Eventually(gatewayImport(north, "west").read).Should(HaveField("Status.Path", v1alpha1.PathTunnel))

		By("counting an address that lies in another member's Pod CIDRs, and reaching it by the proxies")
		s.addSlice(north, "b", east.Pods(7, 1))
		Eventually(s.routed(west)).Should(ConsistOf(append(pods(north, 1, 2), proxyIPs(west)...)))
		Expect(s.shard(north, "b").get().Spec.Endpoints.Groups).To(BeEmpty())
		s.slice(north, "b").remove()

		offerPaths(north, v1alpha1.PathProxy)
		Eventually(s.routed(west)).Should(ConsistOf(proxyIPs(west)))
		Eventually(db.routed(west)).Should(ConsistOf(HavePrefix("10.96.")))
		Eventually(s.routed(east)).Should(BeEmpty())
		Eventually(clusterSet(north).read).Should(HaveField("Status.Conditions",
			Not(ContainElement(HaveField("Type", v1alpha1.ConditionGatewayReady)))))
		for _, history := range histories {
			Expect(history()).NotTo(ContainElement(BeEmpty()))
		}
	})
})
