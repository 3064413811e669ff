// Package registry tests the leased registry's real replicas, on real API servers.
package registry

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"google.golang.org/protobuf/types/known/durationpb"
	discoveryv1 "k8s.io/api/discovery/v1"

	rpc "atoll.dev/atoll/apis/registry/v1alpha1"
	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/registrar"
	"atoll.dev/atoll/test/harness"
)

const (
	namespace = sandbox.SampleNamespace
	ttl       = 2 * time.Second
)

var (
	ctx = context.Background()
	set *harness.Set
	// east is for the short tests, and west for the long one beside them.
	east, west *sandbox.Cluster
)

func TestMain(m *testing.M) {
	var err error
	set, err = harness.Start(ctx, harness.Observed, sandbox.Options{Members: []string{"east", "west"}, Registry: true})
	if err != nil {
		panic(err)
	}
	east, west = set.Cluster("east"), set.Cluster("west")
	code := m.Run()
	if err := set.Close(code != 0); err != nil {
		panic(err)
	}
	os.Exit(code)
}

// caller has an account, and a Service of the same name that takes leased endpoints.
type caller struct {
	*WithT
	*registrar.Registrar
	cluster *sandbox.Cluster
	config  registrar.Config
	name    string
}

func newCaller(t *testing.T, c *sandbox.Cluster, name string) *caller {
	k := &caller{WithT: NewWithT(t), cluster: c, name: name}
	k.SetDefaultEventuallyTimeout(time.Minute)
	k.SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	k.SetDefaultConsistentlyPollingInterval(50 * time.Millisecond)
	service := sandbox.Service(namespace, name)
	service.Annotations = map[string]string{v1alpha1.AnnotationLeasedEndpoints: " True"}
	k.Expect(c.Client.Create(ctx, service)).To(Succeed())
	var err error
	k.config, err = set.Registrant(ctx, c, name)
	k.Expect(err).NotTo(HaveOccurred())
	k.Registrar, err = registrar.New(k.config)
	k.Expect(err).NotTo(HaveOccurred())
	k.Eventually(k.found(0)).Should(BeEmpty()) // Its RoleBinding counts by then.
	return k
}

func (k *caller) record(n int) *rpc.Record {
	return &rpc.Record{
		Namespace: namespace,
		Name:      fmt.Sprint(k.name, "-", n),
		Service:   k.name,
		Addresses: []string{address(n)},
	}
}

func address(n int) string { return fmt.Sprint("192.0.2.", n) }

func (k *caller) register(replica int, record *rpc.Record, ttl time.Duration) (*rpc.RegisterResponse, error) {
	return k.Replicas[replica].Register(ctx, &rpc.RegisterRequest{Record: record, Ttl: durationpb.New(ttl)})
}

func (k *caller) stored(n int) func() (*v1alpha1.LeasedEndpoint, error) {
	return func() (*v1alpha1.LeasedEndpoint, error) {
		return harness.In[v1alpha1.LeasedEndpoint](k.cluster, namespace, k.record(n).GetName()).Get(ctx)
	}
}

// found returns the addresses that a replica finds.
func (k *caller) found(replica int) func() ([]string, error) {
	return func() (addresses []string, err error) {
		response, err := k.Replicas[replica].Find(ctx, &rpc.FindRequest{Namespace: namespace, Service: k.name})
		for _, record := range response.GetRecords() {
			addresses = append(addresses, record.GetAddresses()...)
		}
		return addresses, err
	}
}

func (k *caller) inSlices() (addresses []string, err error) {
	found, err := harness.Slices(ctx, k.cluster, namespace, discoveryv1.LabelServiceName, k.name)
	for i := range found {
		addresses = append(addresses, harness.ReadyAddresses(&found[i])...)
	}
	return addresses, err
}

// keep renews record 1, and returns once it is in the slices.
func (k *caller) keep(t *testing.T, ttl time.Duration) (stop func()) {
	keeping, cancel := context.WithCancel(ctx)
	ended := make(chan error, 1)
	go func() {
		ended <- k.Keep(keeping, k.record(1), ttl, nil)
		close(ended)
	}()
	stop = func() {
		cancel()
		k.Expect(<-ended).To(Succeed())
	}
	t.Cleanup(stop)
	k.Eventually(k.inSlices).Should(ContainElement(address(1)))
	return stop
}

// kill kills processes until the result is called or the test ends.
func (k *caller) kill(t *testing.T, processes ...*sandbox.Process) (start func()) {
	for _, p := range processes {
		p.Kill()
	}
	start = func() {
		for _, p := range processes {
			k.Expect(p.Start(ctx)).To(Succeed())
		}
	}
	t.Cleanup(start)
	return start
}
