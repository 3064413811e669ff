// Package consul tests the catalog sync against a real Consul.
package consul

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/consul/api"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/harness"
)

const lease = 5 * time.Second

// slow marks a soak, which runs only when a label filter asks for it. A shorter spec must cover the same feature.
var slow = Label("slow")

var (
	ctx        = context.Background()
	set        *harness.Set
	east, west *sandbox.Cluster
	syncer     *sandbox.Process
	consul     *api.Client
	failed     bool
)

func TestConsul(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	SetDefaultConsistentlyPollingInterval(100 * time.Millisecond)
	config, _ := GinkgoConfiguration()
	config.LabelFilter = cmp.Or(config.LabelFilter, "!slow")
	RunSpecs(t, "Consul", config)
}

var _ = BeforeSuite(func() {
	set = must(harness.Start(ctx, harness.Observed, sandbox.Options{
		Members:  []string{"east", "west"},
		Consul:   true,
		Settings: v1alpha1.Settings{LeaseDuration: &metav1.Duration{Duration: lease}},
	}))
	DeferCleanup(func() error { return set.Close(failed) })
	east, west = set.Cluster("east"), set.Cluster("west")
	syncer = set.Leader.ConsulSyncs[0]
	consul = must(api.NewClient(harness.ConsulConfig(set.Catalog, "")))
	for _, c := range []*sandbox.Cluster{east, west} {
		// Members' imports play no part here, and would only take time.
		importNothing := func(s *v1alpha1.ClusterSet) { s.Spec.ImportNamespaces = []string{"none"} }
		Expect(harness.Own[v1alpha1.ClusterSet](c, sandbox.SetName).Edit(ctx, importNothing)).To(Succeed())
	}
})

var _ = JustAfterEach(func() { failed = failed || CurrentSpecReport().Failed() })

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

// offer is a Service in one cluster.
type offer struct {
	*sandbox.Cluster
	namespace, name string
}

// export makes a Service with one slice, and exports it until the spec ends. Each annotation is "service-name=value".
func export(c *sandbox.Cluster, namespace, name string, endpoints []discoveryv1.Endpoint, annotations ...string) offer {
	GinkgoHelper()
	o := offer{c, namespace, name}
	if must(harness.In[corev1.Namespace](c, "", namespace).Get(ctx)) == nil {
		Expect(harness.In[corev1.Namespace](c, "", namespace).Create(ctx, &corev1.Namespace{})).To(Succeed())
	}
	Expect(c.Client.Create(ctx, sandbox.Service(namespace, name))).To(Succeed())
	Expect(c.Client.Create(ctx, sandbox.Slice(namespace, name, name, endpoints))).To(Succeed())
	spec := mcs.ServiceExportSpec{ExportedAnnotations: annotated(annotations)}
	Expect(o.export().Create(ctx, &mcs.ServiceExport{Spec: spec})).To(Succeed())
	DeferCleanup(func() error { return o.export().Delete(ctx) })
	return o
}

func annotated(annotations []string) map[string]string {
	all := map[string]string{}
	for _, annotation := range annotations {
		key, value, _ := strings.Cut(annotation, "=")
		all["consul.hashicorp.com/"+key] = value
	}
	return all
}

func (o offer) export() harness.Object[mcs.ServiceExport, *mcs.ServiceExport] {
	return harness.In[mcs.ServiceExport](o.Cluster, o.namespace, o.name)
}

func (o offer) annotate(annotations ...string) {
	GinkgoHelper()
	Expect(o.export().Edit(ctx, func(e *mcs.ServiceExport) {
		e.Spec.ExportedAnnotations = annotated(annotations)
	})).To(Succeed())
}

func (o offer) editSlice(change func(*discoveryv1.EndpointSlice)) {
	GinkgoHelper()
	Expect(harness.In[discoveryv1.EndpointSlice](o.Cluster, o.namespace, o.name).Edit(ctx, change)).To(Succeed())
}

func (o offer) scale(endpoints []discoveryv1.Endpoint) {
	GinkgoHelper()
	o.editSlice(func(s *discoveryv1.EndpointSlice) { s.Endpoints = endpoints })
}

func entries(service string) func() ([]*api.ServiceEntry, error) {
	return func() ([]*api.ServiceEntry, error) {
		found, _, err := consul.Health().Service(service, "", false, nil)
		return found, err
	}
}

// instances returns each of a service's as "10.101.0.1:8080 passing".
func instances(service string) func() ([]string, error) {
	return func() (all []string, _ error) {
		found, err := entries(service)()
		for _, e := range found {
			all = append(all, fmt.Sprintf("%s:%d %s", e.Service.Address, e.Service.Port, e.Checks.AggregatedStatus()))
		}
		return all, err
	}
}

func at(c *sandbox.Cluster, n int, status string) string { return c.PodIP(n) + ":8080 " + status }

// index moves with every write to the catalog.
func index() (uint64, error) {
	_, nodes, noNodes := consul.Catalog().Nodes(nil)
	_, services, noServices := consul.Catalog().Services(nil)
	_, checks, noChecks := consul.Health().State(api.HealthAny, nil)
	if err := errors.Join(noNodes, noServices, noChecks); err != nil {
		return 0, err
	}
	return max(nodes.LastIndex, services.LastIndex, checks.LastIndex), nil
}

// condition returns the reason and the message of the leader's ConsulSynced.
func condition() (string, error) {
	leader, err := harness.Own[v1alpha1.ClusterSet](set.Leader, sandbox.SetName).Get(ctx)
	c := kube.OrNew(meta.FindStatusCondition(kube.OrNew(leader).Status.Conditions, v1alpha1.ConditionConsulSynced))
	return c.Reason + ": " + c.Message, err
}

func status() error {
	_, err := set.Ctl(ctx, set.Leader, "status")
	return err
}

func metric(name string) func() (float64, error) {
	return func() (float64, error) { return harness.Metric(ctx, syncer, "atoll_consul_"+name) }
}

// expectSettled waits until the catalog has so many instances, and the members have confirmed all of them.
func expectSettled(count int) {
	GinkgoHelper()
	Eventually(metric("instances_registered"), 3*time.Minute).Should(BeEquivalentTo(count))
	Eventually(metric("services_held")).Should(BeZero())
	Eventually(metric("seconds_since_convergence")).Should(BeZero())
	Eventually(condition).Should(Equal("ConsulSynced: "))
}

// stop ends processes until the result is called, or the spec ends.
func stop(processes ...*sandbox.Process) (start func()) {
	for _, p := range processes {
		p.Stop()
	}
	start = func() {
		for _, p := range processes {
			Expect(p.Start(ctx)).To(Succeed())
		}
	}
	DeferCleanup(start)
	return start
}

// replica runs another sync for the rest of the spec.
func replica(env ...string) *sandbox.Process {
	GinkgoHelper()
	p := set.AddConsulSync(env)
	DeferCleanup(p.Stop)
	Expect(p.Start(ctx)).To(Succeed())
	return p
}

// once runs `atoll consul-sync` to its end.
func once(args ...string) (string, error) {
	cmd := exec.Command(set.Atoll, append([]string{"consul-sync", "--kubeconfig", set.Leader.Kubeconfig}, args...)...)
	cmd.Env = []string{"CONSUL_HTTP_ADDR=" + set.Catalog.Address, "GORACE=atexit_sleep_ms=0"}
	printed, err := cmd.CombinedOutput()
	return string(printed), err
}

func logOf(p *sandbox.Process) func() (string, error) {
	return func() (string, error) {
		text, err := os.ReadFile(p.Log())
		return string(text), err
	}
}

// watch returns the fewest passing instances that a watcher of the health API has seen since.
func watch(service string) (fewest func() int) {
	GinkgoHelper()
	watching, cancel := context.WithCancel(ctx)
	DeferCleanup(cancel)
	var least atomic.Int64
	least.Store(math.MaxInt32)
	go harness.WatchPassing(watching, consul, service, func(addresses []string) {
		least.Store(min(least.Load(), int64(len(addresses))))
	})
	Eventually(least.Load).Should(BeNumerically("<", math.MaxInt32))
	return func() int { return int(least.Load()) }
}
