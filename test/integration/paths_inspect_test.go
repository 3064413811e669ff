package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/diagnose"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/ctl/status"
	"atoll.dev/atoll/internal/ctl/verify"
	"atoll.dev/atoll/internal/ctl/verify/probe"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/network/proxy/keys"
	"atoll.dev/atoll/internal/network/proxy/listeners"
	"atoll.dev/atoll/internal/network/proxy/replicas"
	"atoll.dev/atoll/internal/sandbox"
)

// repeat calls do in the background for the rest of the spec. What fails is tried again the next time.
func repeat(do func(context.Context)) {
	running, stop := context.WithCancel(ctx)
	var done sync.WaitGroup
	done.Go(func() { wait.UntilWithContext(running, do, 100*time.Millisecond) })
	DeferCleanup(func() {
		stop()
		done.Wait()
	})
}

// playedReplica stands in for one replica of a member's proxy, so that a spec can choose what it reports.
type playedReplica struct {
	mutex  sync.Mutex
	report replicas.Report
}

// playReplica renews a Lease that tells of every listener, and of a link to each peer.
func playReplica(c *sandbox.Cluster, peers ...string) *playedReplica {
	p := &playedReplica{report: replicas.Report{
		Incarnation: "1",
		IPs:         []string{c.PodIP(999)},
		Listening:   replicas.Ports{{listeners.FirstPort, listeners.LastPort}},
		Linked:      peers,
	}}
	lease := own[coordinationv1.Lease](c, names.ProxyLease("played"))
	lease.create(&coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Labels: converge.OwnedBy(v1alpha1.ManagedByProxy)},
	})
	repeat(func(ctx context.Context) {
		_ = lease.Edit(ctx, func(l *coordinationv1.Lease) {
			l.Spec.HolderIdentity, l.Spec.RenewTime = new("played"), new(metav1.NowMicro())
			p.change(func(r *replicas.Report) { r.Put(l) })
		})
	})
	return p
}

func (p *playedReplica) change(do func(*replicas.Report)) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	do(&p.report)
}

// changeFor changes the report for the rest of the spec.
func (p *playedReplica) changeFor(do func(*replicas.Report)) {
	var was replicas.Report
	p.change(func(r *replicas.Report) { was = *r })
	p.change(do)
	DeferCleanup(p.change, func(r *replicas.Report) { *r = was })
}

// playKubelet starts the servers of `atollctl verify`, and lets each client
// succeed at those targets whose server is not expected to see the caller's address.
func playKubelet(c *sandbox.Cluster, namespace string) {
	repeat(func(ctx context.Context) {
		var all corev1.PodList
		_ = c.Client.List(ctx, &all, client.InNamespace(namespace))
		for _, pod := range all.Items {
			if pod.DeletionTimestamp != nil {
				_ = c.Client.Delete(ctx, &pod, client.GracePeriodSeconds(0))
			} else if pod.Status.Phase == corev1.PodPending {
				pod.Status = probeStatus(c.PodIP(900), pod.Spec.Containers[0].Args[1:])
				_ = c.Client.Status().Update(ctx, &pod)
			}
		}
	})
}

func probeStatus(ip string, targets []string) corev1.PodStatus {
	result := corev1.PodStatus{Phase: corev1.PodRunning, PodIP: ip, PodIPs: []corev1.PodIP{{IP: ip}}}
	if len(targets) == 0 {
		return result
	}
	failures := make([]string, len(targets))
	for i, target := range targets {
		if !strings.HasPrefix(target, probe.Proxied) {
			failures[i] = "something masquerades"
		}
	}
	report, _ := json.Marshal(failures) // Its type cannot fail.
	result.Phase = corev1.PodSucceeded
	result.ContainerStatuses = []corev1.ContainerStatus{{
		Name:  "probe",
		State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Message: string(report)}},
	}}
	return result
}

// output is for Eventually: what atollctl prints, whatever its exit status.
func output(c *sandbox.Cluster, args ...string) func() string {
	return func() string {
		printed, _ := set.Command(ctx, c, args...).CombinedOutput()
		return string(printed)
	}
}

// East and west offer both paths. North has no gateway, and is outbound only. No proxy runs, so nothing is dialled.
var _ = Describe("atollctl, with a member that offers only Proxy", Ordered, ContinueOnFailure, func() {
	const address = "127.0.0.1:4873"
	var eastProxy, northProxy *playedReplica

	BeforeAll(func() {
		for _, c := range []*sandbox.Cluster{east, west} {
			deployProxy(c)
			DeferCleanup(func() { Eventually(clusterSet(c).read).Should(HaveField("Status.Proxy", BeNil())) })
			editSet(c, func(spec *v1alpha1.ClusterSetSpec) {
				spec.Paths, spec.Proxy.Addresses = bothPaths, []string{address}
			})
		}
		eastProxy = playReplica(east, "west", "north")
		playReplica(west, "east", "north")

		for n := 1; n <= 2; n++ {
			was := node(north, north.Node(n).Name).get()
			node(north, was.Name).edit(func(now *corev1.Node) {
				now.Labels = map[string]string{corev1.LabelOSStable: "linux"}
			})
			DeferCleanup(node(north, was.Name).edit, func(now *corev1.Node) { now.Labels = was.Labels })
		}
		deployProxy(north)
		file := invite("north")
		DeferCleanup(func() { ctl(north, "leave", noWait) })
		Expect(ctl(north, "join", "-f", file)).To(say("this member is outbound only"))
		northProxy = playReplica(north, "east", "west")
	})

	It("finds it healthy, and shows each path", func() {
		Eventually(output(north, "status")).Should(And(
			MatchRegexp(`Problems: +none\n.*\nProxy: +1 replica, outbound only\n`),
			MatchRegexp(`east +Ready +Proxy +`+address+` +Up`),
			Not(say("Gateway")),
		))
		var report status.Report
		printed := ctl(north, "status", "-o", "json")
		Expect(json.Unmarshal([]byte(printed), &report)).To(Succeed())
		Expect(report.Sets[0].Members).To(HaveEach(HaveField("Path", v1alpha1.PathProxy)))
		Expect(printed).To(say(`"gateways": []`))

		Eventually(output(east, "status")).Should(And(
			say("Gateway:", "1 replica, at "+address),
			MatchRegexp(`north +Ready .* Proxy +outbound only +Up`), MatchRegexp(`west +Ready .* Tunnel `),
		))
		Expect(ctl(east, "get", "clusterinfoimports", "north")).To(say("north offers only its proxy"))
		Expect(ctl(leader, "get", "members")).To(
			And(MatchRegexp(`east .* Tunnel,Proxy `), MatchRegexp(`north .* Proxy `)))
		Expect(ctl(leader, "status")).To(say("outbound only"))
		Eventually(findings(north, "check", "--contexts", "leader,east,north")).Should(And(beWhole, ContainElements(
			finding("CIDRs", "north", diagnose.Fine, "not needed"),
			finding("gateway", "north", diagnose.Fine, "not needed"),
			finding("proxy", "north", diagnose.Fine, "outbound only"),
			finding("paths", "east", diagnose.Fine, "Proxy to north", "Tunnel to west"),
		)))
	})

	It("counts the endpoints behind the proxies, and each cluster's share", func() {
		cart := newService()
		cart.serve(east, 3)
		cart.offer(north, 5)
		listing := []string{"get", "services", "-n", cart.Namespace, cart.Name}
		Eventually(output(east, listing...)).Should(say("east=3/3,north=5/5 ", "east=75%,north=25%"))
		Eventually(output(north, listing...)).Should(say("east=3/3,north=5/5 ", "east=17%,north=83%"))
		Eventually(output(leader, listing...)).Should(say("east=3/3,north=5/5 "))

		db := newService()
		db.offer(north, 2, headless)
		Eventually(output(east, "get", "services", "-n", db.Namespace, db.Name)).Should(
			And(say("north=2/2 "), Not(say("%"))))
	})

	It("traces each hop of the Proxy path, and none of a tunnel", func() {
		cart := newService()
		cart.serve(east, 1)
		Eventually(cart.trace("east,leader,north")).Should(And(
			beWhole,
			ContainElements(
				finding("path", "north", diagnose.Fine, "Proxy to east"),
				finding("proxy", "north", diagnose.Fine, "1 replica"),
				finding("listener", "north", diagnose.Fine, "80/TCP on port"),
				finding("link", "north", diagnose.Fine, "up to east, at "+address),
				finding("serving proxy", "east", diagnose.Fine),
			),
			Not(ContainElement(And(HaveField("Subject", "gateway"), HaveField("Cluster", "north")))),
		))
		port := listeners.Stored(cart.imported(north).get().Annotations)[0].ProxyPort
		Expect(ctl(north, "trace", "service", cart.Name, "-n", cart.Namespace)).To(say(fmt.Sprint("on port ", port)))

		northProxy.changeFor(func(r *replicas.Report) { r.Listening = nil })
		Eventually(cart.trace("east,north")).Should(breakFirstAt("listener", "north", "not every replica listens"))
	})

	It("names a port that the proxies do not carry", func() {
		cart := newService()
		cart.offer(east, 1, func(s *corev1.Service) { s.Spec.Ports[0].Protocol = corev1.ProtocolSCTP })
		cart.slice(east, "a").edit(func(s *discoveryv1.EndpointSlice) {
			s.Ports[0].Protocol = new(corev1.ProtocolSCTP)
		})
		Eventually(output(north, "status")).Should(say(v1alpha1.ReasonProtocolNotProxied))
		Eventually(cart.trace("north")).Should(ContainElement(finding("listener", "north", diagnose.Broken, "SCTP")))
	})

	It("names a link that is down", func() {
		cart := newService()
		cart.serve(east, 1)
		northProxy.changeFor(func(r *replicas.Report) {
			r.Linked, r.Unreached = []string{"west"}, map[string]string{"east": "connection refused"}
		})
		Eventually(cart.trace("east,north")).Should(breakFirstAt("link", "north", "LinkDown", "connection refused"))
		Eventually(findings(north, "check")).Should(breakFirstAt("paths", "north", "connection refused"))
		Expect(ctlFails(north, "status")).To(And(MatchRegexp(`Problems: +1\n`), MatchRegexp(`east .* Down`)))
	})

	It("names a proxy that does not run", func() {
		cart := newService()
		cart.serve(east, 1)
		eastProxy.changeFor(func(r *replicas.Report) { r.Incarnation = "" })
		Eventually(findings(east, "check")).Should(breakFirstAt("proxy", "east", v1alpha1.ReasonNoLocalProxy))
		Eventually(cart.trace("east,north")).Should(breakFirstAt("serving proxy", "east", v1alpha1.ReasonNoLocalProxy))
	})

	It("verifies it with no gateway, and calls no Pod's address", func() {
		cart := inNewNamespace(east, north)
		for _, c := range []*sandbox.Cluster{east, north} {
			in[corev1.Namespace](c, "", cart.Namespace).edit(func(n *corev1.Namespace) {
				n.Labels[manifests.PodSecurityLabel] = "restricted"
			})
			in[corev1.ServiceAccount](c, cart.Namespace, "default").create(&corev1.ServiceAccount{})
			playKubelet(c, cart.Namespace)
		}
		printed, err := set.Command(ctx, north, "verify", "--contexts", "east,north",
			"--image", "atoll", "--pod-namespace", cart.Namespace, "--timeout", "30s", "-o", "json").Output()
		Expect(err).NotTo(HaveOccurred(), "%s", printed)
		var checks []verify.Check
		Expect(json.Unmarshal(printed, &checks)).To(Succeed())
		Expect(checks).To(And(
			HaveEach(And(HaveField("Path", v1alpha1.PathProxy), HaveField("Kind", Not(Equal("Pod"))))),
			ContainElement(And(HaveField("FromNode", "north-2"), HaveField("Kind", "Bulk"))),
			Not(ContainElement(And(HaveField("From", "north"), HaveField("FromGateway", true)))),
		))
	})

	It("drops the old key only once every peer has accepted the new one", func() {
		secret := own[corev1.Secret](north, names.ProxySecret)
		old := secret.get().Data[keys.Current]
		Expect(ctl(north, "rotate", "proxy-key", "--dry-run")).To(say("would add"))
		Expect(secret.get().Data).To(HaveLen(1))

		Expect(ctl(north, "rotate", "proxy-key", noWait)).To(say("Both keys are valid"))
		next := secret.get().Data[keys.Next]
		key, err := keys.Parse(next)
		Expect(err).NotTo(HaveOccurred())
		northProxy.change(func(r *replicas.Report) { r.Key, r.OnOldKey = key.Public, []string{"west"} })
		Eventually(output(north, "rotate", "proxy-key", "--timeout", "1s")).Should(say("gave up", "leader: west"))
		Expect(secret.get().Data).To(Equal(map[string][]byte{keys.Current: old, keys.Next: next}))

		northProxy.change(func(r *replicas.Report) { r.OnOldKey = nil })
		ctl(north, "rotate", "proxy-key")
		Expect(secret.get().Data).To(Equal(map[string][]byte{keys.Current: next}))
		Eventually(gatewayImport(west, "north").read).Should(HaveField("Spec.Proxy.PublicKeys", ConsistOf(key.Public)))
	})

	It("tells two outbound-only members that they have no path", func() {
		cart := newService()
		cart.serve(east, 1)
		editSet(east, func(spec *v1alpha1.ClusterSetSpec) { spec.Proxy.Addresses = nil })
		Eventually(findings(north, "check")).Should(breakFirstAt("paths", "north", "both are outbound only"))
		Eventually(cart.trace("east,north")).Should(breakFirstAt("path", "north", "both are outbound only"))
		Expect(ctlFails(north, "status")).To(MatchRegexp(`east +Ready .*None`))
		Expect(ctlFails(north, "verify", "--contexts", "east,north", "--image", "atoll")).To(say("has no path to"))
	})

	It("leaves no key and no Service of a remote Pod behind, even with its controller down", func() {
		db := newService()
		db.offer(east, 2, headless)
		ofPods := func() ([]corev1.Service, error) {
			var services corev1.ServiceList
			err := north.Client.List(ctx, &services, client.HasLabels{v1alpha1.LabelHeadlessService})
			return services.Items, err
		}
		Eventually(ofPods).Should(ContainElement(HaveField("Name", HavePrefix("pod-"+db.Name))))
		kill(north.Controllers...)
		Expect(ctl(north, "leave", noWait)).To(say("paths=Proxy"))
		Expect(ofPods()).To(BeEmpty())
		Expect(own[corev1.Secret](north, names.ProxySecret).read()).To(BeNil())
	})
})
