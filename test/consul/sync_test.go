package consul

import (
	"context"
	"fmt"
	"net"
	"strings"

	"github.com/hashicorp/consul/api"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/harness"
)

var _ = Describe("The sync", func() {
	BeforeEach(func() { expectSettled(0) })

	It("registers each endpoint on its cluster's node, and DNS has both clusters", func() {
		export(east, "dns", "cart", east.Pods(1, 2))
		export(west, "dns", "cart", west.Pods(1, 1))
		Eventually(instances("cart-dns")).Should(ConsistOf(
			at(east, 1, "passing"),
			at(east, 2, "passing"),
			at(west, 1, "passing"),
		))
		Expect(entries("cart-dns")()).To(ContainElement(And(
			HaveField("Node.Node", "atoll.sandbox.west"),
			HaveField("Service.Meta", And(
				HaveKeyWithValue("external-source", "kubernetes"),
				HaveKeyWithValue("external-k8s-ns", "dns"),
				HaveKeyWithValue("port-http", "8080"),
			)),
		)))

		resolver := &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return (&net.Dialer{}).DialContext(ctx, "tcp", set.Catalog.DNS)
		}}
		_, records, err := resolver.LookupSRV(ctx, "", "", "cart-dns.service.consul.")
		Expect(err).NotTo(HaveOccurred())
		var answers []string
		for _, record := range records {
			answers = append(answers, fmt.Sprint(must(resolver.LookupIP(ctx, "ip4", record.Target)), record.Port))
		}
		Expect(answers).To(ConsistOf("[10.101.0.1] 8080", "[10.101.0.2] 8080", "[10.102.0.1] 8080"))
		Expect(metric("sync_lag_seconds_count")()).To(BeNumerically(">", 0))
		page := string(must(harness.Scrape(ctx, syncer)))
		for _, name := range must(harness.Cited("../..", "atoll_consul_")) {
			Expect(page).To(ContainSubstring("\n" + name))
		}
	})

	It("registers no endpoint that lies in another member's Pod CIDRs, and says so", func() {
		cart := export(east, "foreign", "cart", append(east.Pods(1, 1), west.Pods(7, 1)...))
		Eventually(condition).Should(And(HavePrefix("ForeignAddress: east"), ContainSubstring(west.PodIP(7))))
		Expect(instances("cart-foreign")()).To(ConsistOf(at(east, 1, "passing")))
		cart.scale(east.Pods(1, 2))
		expectSettled(2)
	})

	It("follows an endpoint's three conditions, and rewrites no neighbour", func() {
		endpoints := east.Pods(1, 3)
		cart := export(east, "ready", "cart", endpoints)
		expectSettled(3)
		writes := must(metric(`operations_total{operation="register"}`)())
		endpoints[0].Conditions = discoveryv1.EndpointConditions{Ready: new(false), Serving: new(false)}
		endpoints[1].Conditions = discoveryv1.EndpointConditions{
			Ready:       new(false),
			Serving:     new(true),
			Terminating: new(true),
		}
		cart.scale(endpoints)
		Eventually(instances("cart-ready")).Should(ConsistOf(
			at(east, 1, "critical"),
			at(east, 2, "critical"),
			at(east, 3, "passing"),
		))
		terminating := HaveKeyWithValue("atoll-conditions", "serving,terminating")
		Expect(entries("cart-ready")()).To(ContainElement(HaveField("Service.Meta", terminating)))
		cart.scale(endpoints[:2])
		Eventually(instances("cart-ready")).Should(ConsistOf(at(east, 1, "critical"), at(east, 2, "warning")))
		Expect(metric(`operations_total{operation="register"}`)()).To(Equal(writes + 2))
	})

	It("fails the checks of a drained or Unreachable member, except as a last resort", func() {
		export(east, "route", "cart", east.Pods(1, 1))
		export(west, "route", "cart", west.Pods(1, 1))
		export(east, "route", "only", east.Pods(2, 1))
		expectSettled(3)
		expectEast := func(status string) {
			GinkgoHelper()
			Eventually(instances("cart-route")).Should(ConsistOf(at(east, 1, status), at(west, 1, "passing")))
		}
		fewest, alone := watch("cart-route"), watch("only-route")
		Expect(set.Leader.Admin().Drain(ctx, "east")).To(Succeed())
		expectEast("critical")
		Expect(set.Leader.Admin().Undrain(ctx, "east")).To(Succeed())
		expectEast("passing")
		set.Links["east"].Cut()
		DeferCleanup(set.Links["east"].Mend)
		expectEast("critical")
		set.Links["east"].Mend()
		expectEast("passing")
		Expect([]int{fewest(), alone()}).To(HaveEach(1))
	})

	It("never leaves a service without a passing instance while 450 Pods replace 450 others", func() {
		cart := export(east, "roll", "cart", east.Pods(1, 450))
		expectSettled(450)
		fewest := watch("cart-roll")
		cart.scale(east.Pods(451, 450))
		Eventually(instances("cart-roll")).Should(And(
			HaveLen(450),
			ContainElement(at(east, 900, "passing")),
			Not(ContainElement(at(east, 450, "passing"))),
		))
		Expect(fewest()).To(Equal(450))
	})

	It("reads consul-k8s's annotations", func() {
		cart := export(east, "notes", "cart", east.Pods(1, 1),
			"service-name= Basket ", `service-tags=v1, a\,b ,,`, "service-meta-team=<shop>",
			"service-weight=7", "service-port=9000")
		Eventually(entries("Basket")).Should(ConsistOf(HaveField("Service", And(
			HaveField("Port", 9000),
			HaveField("Tags", []string{"v1", "a,b"}),
			HaveField("Weights.Passing", 7),
			HaveField("Meta", HaveKeyWithValue("team", "<shop>")),
		))))
		cart.annotate("service-port=80")
		Eventually(instances("cart-notes")).Should(ConsistOf(at(east, 1, "passing")))
		Eventually(instances("Basket")).Should(BeEmpty())
		cart.annotate("service-sync=False")
		Eventually(instances("cart-notes")).Should(BeEmpty())
	})

	It("follows a name that changes only in case, and the endpoint after it", func() {
		endpoints := east.Pods(1, 1)
		cart := export(east, "case", "cart", endpoints, "service-name=Billing")
		expectSettled(1)
		cart.annotate("service-name=billing")
		Eventually(entries("billing")).Should(ConsistOf(HaveField("Service.Service", "billing")))
		endpoints[0].Conditions.Ready = new(false)
		cart.scale(endpoints)
		Eventually(instances("billing")).Should(ConsistOf(at(east, 1, "critical")))
		expectSettled(1)
	})

	It("keeps out the endpoints of a cluster that says so anywhere, and reads the Service's annotations", func() {
		older := export(east, "private", "cart", east.Pods(1, 1))
		expectSettled(1)
		younger := export(west, "private", "cart", west.Pods(1, 1))
		onService := func(o offer, annotations ...string) {
			annotate := func(s *corev1.Service) { s.Annotations = annotated(annotations) }
			Expect(harness.In[corev1.Service](o.Cluster, o.namespace, o.name).Edit(ctx, annotate)).To(Succeed())
		}
		onExport := func(o offer, annotations ...string) {
			annotate := func(e *mcs.ServiceExport) { e.Annotations = annotated(annotations) }
			Expect(o.export().Edit(ctx, annotate)).To(Succeed())
		}
		for _, annotate := range []func(offer, ...string){onService, onExport, offer.annotate} {
			Eventually(instances("cart-private")).Should(HaveLen(2))
			annotate(younger, "service-sync=false")
			Eventually(instances("cart-private")).Should(ConsistOf(at(east, 1, "passing")))
			annotate(younger)
		}

		onService(older, "service-name=basket", "service-sync=flase")
		Eventually(condition).Should(ContainSubstring("mistyped consul.hashicorp.com/service-sync in east"))
		Eventually(instances("basket")).Should(HaveLen(2))
		onService(older, "service-name=basket", "service-sync= FALSE", "service-meta-x="+strings.Repeat("x", 5000))
		older.annotate("service-sync=true")
		Eventually(instances("basket")).Should(ConsistOf(at(west, 1, "passing")))
	})

	It("is a caller that an export with a rule must admit", func() {
		export(east, "guarded", "cart", east.Pods(1, 1))
		guarded := export(west, "guarded", "cart", west.Pods(1, 1))
		admit := func(key, value string) {
			annotate := func(e *mcs.ServiceExport) { e.Annotations = map[string]string{key: value} }
			Expect(guarded.export().Edit(ctx, annotate)).To(Succeed())
		}
		for key, value := range map[string]string{
			v1alpha1.AnnotationExportTo: "east", v1alpha1.AnnotationExportToSelector: "env!=dev",
		} {
			admit(v1alpha1.AnnotationExportTo, "east, consul.sync")
			Eventually(instances("cart-guarded")).Should(HaveLen(2))
			admit(key, value)
			Eventually(instances("cart-guarded")).Should(ConsistOf(at(east, 1, "passing")))
		}
	})

	It("stays out of a name that someone else has, unless it is asked for", func() {
		theirs := &api.CatalogRegistration{Node: "vm", Address: "192.0.2.1"}
		theirs.Service = &api.AgentService{Service: "Web-prod"}
		Expect(consul.Catalog().Register(theirs, nil)).Error().NotTo(HaveOccurred())
		DeferCleanup(func() {
			_, err := consul.Catalog().Deregister(&api.CatalogDeregistration{Node: "vm"}, nil)
			Expect(err).NotTo(HaveOccurred())
		})
		web := export(east, "prod", "web", east.Pods(1, 1))
		Eventually(condition).Should(HavePrefix("NameTaken: Service prod/web cannot have the Consul name web-prod"))
		Expect(instances("web-prod")()).To(HaveLen(1))
		web.annotate("service-name=web-prod")
		Eventually(instances("web-prod")).Should(HaveLen(2))
		web.annotate()
		web.scale(east.Pods(1, 2))
		Eventually(instances("web-prod")).Should(HaveLen(3), "what is registered already stays")
	})

	It("is not uninstalled while it has entries, but purges them if asked", func() {
		export(east, "leaving", "cart", east.Pods(1, 1))
		expectSettled(1)
		Eventually(func() error {
			_, err := set.Ctl(ctx, set.Leader, "undeploy", "consul-sync", "--dry-run")
			return err
		}).Should(MatchError(And(ContainSubstring("--purge"), ContainSubstring("--keep"))))
		Expect(set.Ctl(ctx, set.Leader, "undeploy", "consul-sync", "--keep", "--dry-run")).
			To(ContainSubstring("delete"))

		Expect(set.Ctl(ctx, set.Leader, "undeploy", "consul-sync", "--purge")).To(ContainSubstring("uninstalled"))
		Expect(instances("cart-leaving")()).To(BeEmpty())
		start := stop(syncer)
		Expect(set.InstallConsulSync(ctx, set.Leader)).To(Succeed())
		start()
		Eventually(instances("cart-leaving")).Should(HaveLen(1))
	})

	It("reports a bad annotation, keeps what is registered, and lets endpoints flow", func() {
		cart := export(east, "typo", "cart", east.Pods(1, 1), "service-name=basket")
		expectSettled(1)
		cart.annotate("service-name=not a name")
		export(east, "typo", "pay", east.Pods(3, 1),
			"service-weight=heavy", "service-synch=false", "service-meta-consul-x=1",
			"service-meta-long="+strings.Repeat("x", 513))
		Eventually(logOf(syncer)).Should(And(
			ContainSubstring("not a name"),
			ContainSubstring("heavy"),
			ContainSubstring("service-synch"),
			ContainSubstring("consul-x"),
			ContainSubstring("512 bytes"),
		))
		Eventually(condition).Should(HavePrefix("InvalidAnnotation: Service typo/cart"))
		Expect(status()).To(MatchError(ContainSubstring("not a name")))
		cart.scale(east.Pods(2, 1))
		Eventually(instances("basket")).Should(ConsistOf(at(east, 2, "passing")))
		Eventually(instances("pay-typo")).Should(ConsistOf(at(east, 3, "passing")))
	})

	It("leaves a name to the Service that has it, unless both chose it", func() {
		first := export(east, "z-a", "y", east.Pods(1, 1))
		expectSettled(1)
		second := export(east, "a", "y-z", east.Pods(2, 1))
		Eventually(condition).Should(HavePrefix(
			"NameTaken: Service a/y-z cannot have the Consul name y-z-a, which is that of z-a/y"))
		Expect(instances("y-z-a")()).To(ConsistOf(at(east, 1, "passing")))
		first.annotate("service-name=y-z-a")
		second.annotate("service-name=y-z-a")
		Eventually(instances("y-z-a")).Should(HaveLen(2))
	})

	It("keeps the name of a Service that is refused another", func() {
		export(east, "chain", "a", east.Pods(1, 1))
		b, c := export(east, "chain", "b", east.Pods(2, 1)), export(east, "chain", "c", east.Pods(3, 1))
		expectSettled(3)
		b.annotate("service-name=a-chain")
		c.annotate("service-name=b-chain")
		Eventually(condition).Should(And(ContainSubstring("chain/b cannot"), ContainSubstring("chain/c cannot")))
		Expect(instances("b-chain")()).To(ConsistOf(at(east, 2, "passing")))
	})

	It("keeps every cluster's instances while one of them has a new first port", func() {
		cart := export(east, "staged", "cart", east.Pods(1, 1))
		export(west, "staged", "cart", west.Pods(1, 1))
		expectSettled(2)
		fewest := watch("cart-staged")
		Expect(harness.In[corev1.Service](east, "staged", "cart").Edit(ctx, func(s *corev1.Service) {
			s.Spec.Ports = append([]corev1.ServicePort{{Name: "metrics", Port: 9090}}, s.Spec.Ports...)
		})).To(Succeed())
		cart.editSlice(func(s *discoveryv1.EndpointSlice) {
			s.Ports = append(s.Ports, discoveryv1.EndpointPort{Name: new("metrics"), Port: new(int32(9090))})
		})
		Eventually(entries("cart-staged")).Should(ContainElement(HaveField("Service.Meta", HaveKey("port-metrics"))))
		Expect(fewest()).To(Equal(2))
		cart.annotate("service-port=metrics")
		Eventually(condition).Should(HavePrefix(`NoMatchingPort: Service staged/cart has no port "metrics" in west`))
	})

	It("keeps an instance while its port is renamed", func() {
		cart := export(east, "rename", "cart", east.Pods(1, 1))
		expectSettled(1)
		fewest := watch("cart-rename")
		renameService := func(name string) {
			rename := func(s *corev1.Service) { s.Spec.Ports[0].Name = name }
			Expect(harness.In[corev1.Service](east, "rename", "cart").Edit(ctx, rename)).To(Succeed())
		}
		renameSlice := func(name string) {
			cart.editSlice(func(s *discoveryv1.EndpointSlice) { s.Ports[0].Name = &name })
		}
		has := func(key, value string) {
			GinkgoHelper()
			inMeta := HaveField("Service.Meta", HaveKeyWithValue(key, value))
			Eventually(entries("cart-rename")).Should(ConsistOf(inMeta))
		}
		renameService("web")
		has("atoll-port", "web")
		renameSlice("web")
		has("port-web", "8080")
		renameSlice("api")
		renameService("api")
		has("port-api", "8080")
		Expect(fewest()).To(Equal(1))
	})

	It("repairs drift", func() {
		export(east, "drift", "cart", east.Pods(1, 1))
		expectSettled(1)
		was := must(entries("cart-drift")())[0]
		node, id := was.Node.Node, was.Service.ID
		edited, stray := *was.Service, *was.Service
		edited.Port = 1
		stray.ID, stray.Address = "stray", "192.0.2.1"
		for _, drift := range []*api.CatalogDeregistration{
			{Node: node, ServiceID: id},
			{Node: node, CheckID: "atoll:" + id},
			{Node: node},
		} {
			Expect(consul.Catalog().Deregister(drift, nil)).Error().NotTo(HaveOccurred())
			Eventually(entries("cart-drift"), "20s").Should(ConsistOf(HaveField("Checks", HaveLen(1))))
		}
		for _, drift := range []*api.AgentService{&edited, &stray} { // These take the node's meta too.
			registration := &api.CatalogRegistration{Node: node, Address: "192.0.2.1", Service: drift}
			Expect(consul.Catalog().Register(registration, nil)).Error().NotTo(HaveOccurred())
			Eventually(instances("cart-drift"), "20s").Should(ConsistOf(at(east, 1, "passing")))
		}
		ofOurSet := HaveKeyWithValue("atoll-set", sandbox.SetName)
		Expect(entries("cart-drift")()).To(ConsistOf(HaveField("Node.Meta", ofOurSet)))
	})

	It("refills a Consul that restarts empty, and says when it is away", func() {
		export(east, "empty", "cart", east.Pods(1, 2))
		expectSettled(2)
		start := stop(set.Catalog.Process)
		Eventually(condition).Should(And(HavePrefix("ConsulUnreachable"), ContainSubstring("CONSUL_HTTP_ADDR")))
		Expect(metric("seconds_since_convergence")()).To(BeNumerically(">", 0))
		Expect(metric(`errors_total{kind="request"}`)()).To(BeNumerically(">", 0))
		start()
		Eventually(instances("cart-empty")).Should(HaveLen(2))
	})

	It("prints its plan, keeps to its Namespaces, and purges only its own", func() {
		cart := export(east, "plan", "cart", east.Pods(1, 1))
		export(east, "secret", "cart", east.Pods(5, 1))
		expectSettled(2)
		others := registerOthers()
		stop(syncer)
		Expect(status()).To(MatchError(ContainSubstring("ConsulSyncDown")))
		before := must(index())
		cart.scale(east.Pods(2, 1))
		plan := must(once("--dry-run", "--allow-namespaces", "*", "--deny-namespaces", " Secret"))
		Expect(plan).To(HaveSuffix(`register cart-plan.plan.cart.10.101.0.2:8080 on atoll.sandbox.east: passing
deregister cart-plan.plan.cart.10.101.0.1:8080 on atoll.sandbox.east
deregister cart-secret.secret.cart.10.101.0.5:8080 on atoll.sandbox.east
3 changes would be made, for 1 instances. 0 Services are retained.
`))
		plan = must(once("--purge", "--dry-run", "--clusterset", sandbox.SetName))
		Expect(plan).To(HaveSuffix("3 changes would be made.\n"))
		Expect(index()).To(Equal(before))

		Expect(once("--purge")).To(HaveSuffix("delete-node atoll.sandbox.west\n3 changes were made.\n"))
		Expect(instances("cart-plan")()).To(BeEmpty())
		others()
	})
})

// registerOthers adds entries of consul-k8s, of another set, and of a stranger on one of our nodes.
// The result expects them untouched.
func registerOthers() (expectUntouched func()) {
	GinkgoHelper()
	for node, meta := range map[string]map[string]string{
		"k8s-sync":           {"external-source": "kubernetes", "external-k8s-ns": "many"},
		"atoll.other.east":   {"atoll-set": "other", "atoll-cluster": "east"},
		"atoll.sandbox.east": nil,
	} {
		Expect(consul.Catalog().Register(&api.CatalogRegistration{
			Node:           node,
			Address:        "127.0.0.1",
			NodeMeta:       meta,
			SkipNodeUpdate: true,
			Service:        &api.AgentService{ID: "theirs", Service: "s0-many", Tags: []string{"k8s"}, Meta: meta},
		}, nil)).Error().NotTo(HaveOccurred())
		DeferCleanup(func() {
			theirs := &api.CatalogDeregistration{Node: node, ServiceID: "theirs"}
			Expect(consul.Catalog().Deregister(theirs, nil)).Error().NotTo(HaveOccurred())
		})
	}
	theirs := func() (all []api.AgentService) {
		found, _, err := consul.Health().Service("s0-many", "k8s", false, nil)
		Expect(err).NotTo(HaveOccurred())
		for _, e := range found {
			all = append(all, *e.Service)
		}
		return all
	}
	before := theirs()
	return func() {
		GinkgoHelper()
		Expect(theirs()).To(And(HaveLen(3), ConsistOf(before)))
	}
}
