package integration

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/harness"
)

// service is one name across the set.
type service client.ObjectKey

var serial int

// newService returns a name that no spec has used, in a Namespace that every member has.
func newService() service {
	serial++
	return service{Namespace: sandbox.SampleNamespace, Name: fmt.Sprint("cart", serial)}
}

// inNewNamespace is newService in a Namespace that only some clusters have.
func inNewNamespace(clusters ...*sandbox.Cluster) service {
	s := newService()
	s.Namespace = s.Name
	for _, c := range clusters {
		s.makeNamespace(c)
	}
	return s
}

func (s service) makeNamespace(c *sandbox.Cluster) {
	GinkgoHelper()
	Expect(in[corev1.Namespace](c, "", s.Namespace).Create(ctx, &corev1.Namespace{})).To(Succeed())
}

// offer makes the Service with one slice, and exports it, for the rest of the spec.
func (s service) offer(c *sandbox.Cluster, endpoints int, changes ...func(*corev1.Service)) {
	GinkgoHelper()
	source := sandbox.Service(s.Namespace, s.Name)
	for _, change := range changes {
		change(source)
	}
	s.source(c).create(source)
	s.addSlice(c, "a", c.Pods(1, endpoints))
	s.export(c).create(&mcs.ServiceExport{})
}

// serve is offer, and waits until both members route to the endpoints.
func (s service) serve(c *sandbox.Cluster, endpoints int, changes ...func(*corev1.Service)) {
	GinkgoHelper()
	s.offer(c, endpoints, changes...)
	for _, importer := range []*sandbox.Cluster{east, west} {
		Eventually(s.routed(importer)).Should(ContainElements(pods(c, 1, endpoints)))
		listsExporter := HaveField("Status.Clusters", ContainElement(mcs.ClusterStatus{Cluster: c.Name}))
		Eventually(s.imported(importer).read).Should(listsExporter)
	}
	Eventually(s.export(c).read).Should(haveTrue("Ready"))
}

func (s service) addSlice(
	c *sandbox.Cluster, suffix string, endpoints []discoveryv1.Endpoint, changes ...func(*discoveryv1.EndpointSlice),
) {
	GinkgoHelper()
	slice := sandbox.Slice(s.Namespace, s.Name, "", endpoints)
	for _, change := range changes {
		change(slice)
	}
	s.slice(c, suffix).create(slice)
}

func (s service) scale(c *sandbox.Cluster, first, count int) {
	GinkgoHelper()
	s.slice(c, "a").edit(func(slice *discoveryv1.EndpointSlice) { slice.Endpoints = c.Pods(first, count) })
}

func (s service) source(c *sandbox.Cluster) object[corev1.Service, *corev1.Service] {
	return in[corev1.Service](c, s.Namespace, s.Name)
}

func (s service) slice(
	c *sandbox.Cluster, suffix string,
) object[discoveryv1.EndpointSlice, *discoveryv1.EndpointSlice] {
	return in[discoveryv1.EndpointSlice](c, s.Namespace, s.Name+"-"+suffix)
}

func (s service) export(c *sandbox.Cluster) object[mcs.ServiceExport, *mcs.ServiceExport] {
	return in[mcs.ServiceExport](c, s.Namespace, s.Name)
}

func (s service) imported(c *sandbox.Cluster) object[mcs.ServiceImport, *mcs.ServiceImport] {
	return in[mcs.ServiceImport](c, s.Namespace, s.Name)
}

func (s service) derived(c *sandbox.Cluster) object[corev1.Service, *corev1.Service] {
	return in[corev1.Service](c, s.Namespace, names.DerivedService(s.Name))
}

func (s service) published(c *sandbox.Cluster) object[v1alpha1.ResourceExport, *v1alpha1.ResourceExport] {
	return own[v1alpha1.ResourceExport](leader, names.ServiceExport(c.Name, client.ObjectKey(s)))
}

func (s service) shard(c *sandbox.Cluster, suffix string) object[v1alpha1.ResourceExport, *v1alpha1.ResourceExport] {
	name := names.Shard(c.Name, client.ObjectKey(s), s.Name+"-"+suffix, discoveryv1.AddressTypeIPv4)
	return own[v1alpha1.ResourceExport](leader, name)
}

func (s service) merged() object[v1alpha1.ResourceImport, *v1alpha1.ResourceImport] {
	return own[v1alpha1.ResourceImport](leader, names.ServiceImport(client.ObjectKey(s)))
}

// copies is for Eventually: all of the Service's slices in an importer.
func (s service) copies(c *sandbox.Cluster) func() ([]discoveryv1.EndpointSlice, error) {
	return func() ([]discoveryv1.EndpointSlice, error) {
		return harness.Slices(ctx, c, s.Namespace, v1alpha1.LabelService, s.Name)
	}
}

// routed is for Eventually: the addresses behind the ClusterSet IP.
func (s service) routed(c *sandbox.Cluster) func() ([]string, error) {
	return func() ([]string, error) { return harness.Routed(ctx, c, s.Namespace, s.Name) }
}

// history records every state of routed for the rest of the spec.
func (s service) history(c *sandbox.Cluster) func() [][]string {
	GinkgoHelper()
	watching, stop := context.WithCancel(ctx)
	DeferCleanup(stop)
	history, err := harness.History(watching, c, s.Namespace, s.Name)
	Expect(err).NotTo(HaveOccurred())
	return history
}

// expectGone waits until nothing of the import is left in a cluster.
func (s service) expectGone(c *sandbox.Cluster) {
	GinkgoHelper()
	Eventually(s.imported(c).read).Should(BeNil())
	Eventually(s.derived(c).read).Should(BeNil())
	Eventually(s.copies(c)).Should(BeEmpty())
}

func pods(c *sandbox.Cluster, first, count int) (addresses []string) {
	for n := range count {
		addresses = append(addresses, c.PodIP(first+n))
	}
	return addresses
}

func comeFrom(c *sandbox.Cluster, matchers ...types.GomegaMatcher) types.GomegaMatcher {
	return And(append(matchers, HaveField("Labels", HaveKeyWithValue(mcs.LabelSourceCluster, c.Name)))...)
}

// foreignImport returns a ServiceImport as another implementation would make it.
func foreignImport() *mcs.ServiceImport {
	return &mcs.ServiceImport{Spec: mcs.ServiceImportSpec{Type: mcs.Headless, Ports: []mcs.ServicePort{}}}
}

func headless(s *corev1.Service) { s.Spec.ClusterIP = corev1.ClusterIPNone }
