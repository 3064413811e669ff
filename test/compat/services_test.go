//go:build compat

package compat

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/hashicorp/consul/api"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"
)

// shop is the Namespace that the sandbox gives every member.
const shop = "shop"

func inShop(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: shop, Name: name} }

// podIP returns the nth address of the Pod network that the sandbox gives a member.
func podIP(member string, n int) string {
	return fmt.Sprintf("10.%d.0.%d", 101+slices.Index(members, member), n)
}

func (s *set) create(cluster string, objects ...client.Object) {
	GinkgoHelper()
	for _, object := range objects {
		Expect(s.clients[cluster].Create(ctx, object)).To(Succeed())
	}
}

func newService(name string) *corev1.Service {
	port := corev1.ServicePort{Name: "http", Port: 80, TargetPort: intstr.FromInt32(8080)}
	return &corev1.Service{ObjectMeta: inShop(name), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{port}}}
}

func newExport(name string) *mcs.ServiceExport { return &mcs.ServiceExport{ObjectMeta: inShop(name)} }

// newSlice returns the slice of a Service with one ready Pod. The sandbox has no controller that would make it.
func newSlice(service, address string) *discoveryv1.EndpointSlice {
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta:  inShop(service),
		AddressType: discoveryv1.AddressTypeIPv4,
		Ports:       []discoveryv1.EndpointPort{{Name: new("http"), Port: new(int32(8080))}},
		Endpoints: []discoveryv1.Endpoint{{
			Addresses:  []string{address},
			Hostname:   new(service + "-0"),
			Conditions: discoveryv1.EndpointConditions{Ready: new(true), Serving: new(true)},
		}},
	}
	slice.Labels = map[string]string{discoveryv1.LabelServiceName: service}
	return slice
}

// register keeps a leased endpoint alive with the release's atollctl, as a host that nobody upgrades would.
func (s *set) register(member, service, address string) *gexec.Session {
	GinkgoHelper()
	account := &corev1.ServiceAccount{ObjectMeta: inShop("vm")}
	s.create(member, account, &rbacv1.RoleBinding{
		ObjectMeta: inShop("vm"),
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "atoll-registrant"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: shop, Name: "vm"}},
	})
	var token authenticationv1.TokenRequest
	Expect(s.clients[member].SubResource("token").Create(ctx, account, &token)).To(Succeed())
	tokenFile := filepath.Join(s.dir, member+".token")
	Expect(os.WriteFile(tokenFile, []byte(token.Status.Token), 0o600)).To(Succeed())

	return s.background(exec.Command(s.release.path("atollctl"), "register", "vm", "-n", shop,
		"--service", service, "--address", address, "--ttl", lease.String(), "--token-file", tokenFile,
		"--server", s.read(member+"-registry-0.addr")+","+s.read(member+"-registry-1.addr"),
		"--certificate-authority", s.file(member+"-registry.crt")))
}

// reachable returns the ready addresses of an imported slice, if DNS or the ClusterSet IP uses it.
func reachable(slice *discoveryv1.EndpointSlice) []string {
	var addresses []string
	for _, endpoint := range slice.Endpoints {
		if slice.Labels[mcs.LabelServiceName] != "" && ptr.Deref(endpoint.Conditions.Ready, true) {
			addresses = append(addresses, endpoint.Addresses...)
		}
	}
	return addresses
}

// imported returns the addresses at which a member reaches a Service.
func (s *set) imported(member, service string) ([]string, error) {
	var list discoveryv1.EndpointSliceList
	err := s.clients[member].List(ctx, &list, client.MatchingLabels{mcs.LabelServiceName: service})
	var addresses []string
	for i := range list.Items {
		addresses = append(addresses, reachable(&list.Items[i])...)
	}
	return addresses, err
}

// direct uses no proxy, and keeps no connection: Consul limits how many one client may have.
var direct = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

func (s *set) consul() *api.Client {
	GinkgoHelper()
	return must(api.NewClient(&api.Config{Address: s.read("consul.addr"), Scheme: "http", HttpClient: direct}))
}

// inConsul returns the addresses of a Service's passing instances.
func (s *set) inConsul(service string) ([]string, error) {
	entries, _, err := s.consul().Health().Service(service+"-"+shop, "", true, nil)
	var addresses []string
	for _, entry := range entries {
		addresses = append(addresses, entry.Service.Address)
	}
	return addresses, err
}

// awaitEverywhere waits until every member and Consul have exactly some addresses for a Service.
func (s *set) awaitEverywhere(service string, addresses ...string) {
	GinkgoHelper()
	for _, member := range members {
		Eventually(s.imported).WithArguments(member, service).Should(ConsistOf(addresses), "%s in %s", service, member)
	}
	Eventually(s.inConsul).WithArguments(service).Should(ConsistOf(addresses), "%s in Consul", service)
}

// exportEverywhere has each member export a new Service with its nth address, and waits until all have imported it.
func (s *set) exportEverywhere(service *corev1.Service, n int) {
	GinkgoHelper()
	var addresses []string
	for _, member := range members {
		s.create(member, service.DeepCopy(), newSlice(service.Name, podIP(member, n)), newExport(service.Name))
		addresses = append(addresses, podIP(member, n))
	}
	s.awaitEverywhere(service.Name, addresses...)
}

func (s *set) unexportEverywhere(service string) {
	GinkgoHelper()
	for _, member := range members {
		Expect(s.clients[member].Delete(ctx, newExport(service))).To(Succeed())
	}
	s.awaitEverywhere(service)
}

// expectChangesToFlow shows that a new Service, a moved Pod and an unexport each reach every member and Consul.
func (s *set) expectChangesToFlow(service string) {
	GinkgoHelper()
	s.exportEverywhere(newService(service), 100)
	var moved []string
	for _, member := range members {
		Expect(s.clients[member].Update(ctx, newSlice(service, podIP(member, 101)))).To(Succeed())
		moved = append(moved, podIP(member, 101))
	}
	s.awaitEverywhere(service, moved...)
	s.unexportEverywhere(service)
}
