package registry

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"connectrpc.com/connect"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rpc "atoll.dev/atoll/apis/registry/v1alpha1"
	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/textfile"
	"atoll.dev/atoll/registrar"
	"atoll.dev/atoll/test/harness"
)

func beRefused(code connect.Code, words string) types.GomegaMatcher {
	return And(WithTransform(connect.CodeOf, Equal(code)), MatchError(ContainSubstring(words)))
}

func refusals(t *testing.T) {
	owner, other := newCaller(t, east, "owner"), newCaller(t, east, "other")
	g := owner.WithT
	g.Expect(owner.register(0, owner.record(1), 100*time.Hour)).To(And(
		HaveField("Ttl.Seconds", BeEquivalentTo(3600)),
		HaveField("Record.Owner", "system:serviceaccount:shop:owner"),
	))
	g.Expect(other.register(1, owner.record(1), ttl)).Error().To(beRefused(connect.CodePermissionDenied, "belongs to"))
	_, err := other.Replicas[1].Unregister(ctx, &rpc.UnregisterRequest{Namespace: namespace, Name: "owner-1"})
	g.Expect(err).To(beRefused(connect.CodePermissionDenied, "belongs to"))
	g.Expect(owner.stored(1)()).NotTo(BeNil())

	for words, spoil := range map[string]func(*rpc.Record){
		"loopback":   func(r *rpc.Record) { r.Addresses = []string{"127.0.0.1"} },
		"IP address": func(r *rpc.Record) { r.Addresses = []string{"vm.example.com"} },
		"65535":      func(r *rpc.Record) { r.Ports = []*rpc.Port{{Port: 70000}} },
		"not valid":  func(r *rpc.Record) { r.Name = "../a" },
	} {
		record := owner.record(2)
		spoil(record)
		g.Expect(owner.Keep(ctx, record, ttl, nil)).To(beRefused(connect.CodeInvalidArgument, words))
	}
	elsewhere := owner.record(2)
	elsewhere.Namespace = "default"
	g.Expect(owner.register(0, elsewhere, ttl)).Error().To(beRefused(connect.CodePermissionDenied, "atoll-registrant"))
	inDefault := &rpc.FindRequest{Namespace: "default"}
	g.Expect(owner.Replicas[0].Find(ctx, inDefault)).Error().To(beRefused(connect.CodePermissionDenied, "may not list"))

	for _, token := range []string{"", "made-up"} {
		owner.config.Token = token
		stranger, err := registrar.New(owner.config)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(stranger.Keep(ctx, owner.record(2), ttl, nil)).To(beRefused(connect.CodeUnauthenticated, "token"))
	}
}

func limits(t *testing.T) {
	strict := set.AddRegistry(east, "--max-rate=5", "--max-records=0", "--max-watches=0")
	NewWithT(t).Expect(strict.Start(ctx)).To(Succeed())
	defer strict.Stop()
	k := newCaller(t, east, "limited")
	k.Expect(k.register(2, k.record(1), ttl)).Error().To(beRefused(connect.CodeResourceExhausted, "records"))
	watch, err := k.Replicas[2].Watch(t.Context(), &rpc.FindRequest{Namespace: namespace})
	k.Expect(watch.Receive(), err).To(BeFalse())
	k.Expect(watch.Err()).To(beRefused(connect.CodeResourceExhausted, "watches"))
	k.Eventually(func() error {
		_, err := k.found(2)()
		return err
	}).Should(beRefused(connect.CodeResourceExhausted, "calls a second"))

	huge := k.record(1)
	huge.Service = strings.Repeat("x", 20<<10)
	k.Expect(k.register(0, huge, ttl)).Error().To(beRefused(connect.CodeResourceExhausted, "larger"))
}

func protocols(t *testing.T) {
	k := newCaller(t, east, "speaking")
	plain, err := rest.HTTPClientFor(&rest.Config{TLSClientConfig: k.config.TLS, BearerToken: k.config.Token})
	k.Expect(err).NotTo(HaveOccurred())
	grpc := rpc.NewRegistryClient(plain, east.Registries[0].URL, connect.WithGRPC())
	k.Expect(grpc.Register(ctx, &rpc.RegisterRequest{Record: k.record(1)})).NotTo(BeNil())

	response, err := plain.Post(east.Registries[0].URL+rpc.RegistryRegisterProcedure, "application/json",
		strings.NewReader(`{"ttl": "60s", "record": {
			"namespace": "shop", "name": "speaking-2", "service": "speaking",
			"addresses": ["192.0.2.2"], "ports": [{"port": 81, "protocol": "tcp"}]}}`))
	k.Expect(response, err).To(HaveField("StatusCode", http.StatusOK))
	k.Expect(response.ProtoMajor).To(Equal(2), "other gRPC clients than this one need HTTP/2")
	defer response.Body.Close()
	k.Expect(io.ReadAll(response.Body)).To(ContainSubstring(`"expiresAt"`))
	k.Eventually(k.inSlices).Should(ConsistOf(address(1), address(2)))

	for field, request := range map[string]string{
		"port": `{"record": {"namespace": "shop", "name": "speaking-3", "port": 9090}}`,
		"ttl":  `{"record": {"namespace": "shop", "name": "speaking-3", "ttl": "60s"}}`,
	} {
		response, err := plain.Post(east.Registries[0].URL+rpc.RegistryRegisterProcedure,
			"application/json; charset=utf-8", strings.NewReader(request))
		k.Expect(response, err).To(HaveHTTPStatus(http.StatusBadRequest))
		k.Expect(response).To(HaveHTTPBody(And(
			ContainSubstring(`unknown field \"`+field),
			ContainSubstring(`\"ports\": [{`),
		)))
		k.Expect(response.Body.Close()).To(Succeed())
	}
}

func ownToken(t *testing.T) {
	k := newCaller(t, east, "hosting")
	k.Expect(harness.In[rbacv1.Role](east, namespace, "renew").Create(ctx, &rbacv1.Role{Rules: []rbacv1.PolicyRule{{
		APIGroups: []string{""}, Resources: []string{"serviceaccounts/token"},
		ResourceNames: []string{k.name}, Verbs: []string{"create"},
	}}})).To(Succeed())
	k.Expect(harness.In[rbacv1.RoleBinding](east, namespace, "renew").Create(ctx, &rbacv1.RoleBinding{
		RoleRef:  rbacv1.RoleRef{Kind: "Role", Name: "renew"},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: k.name}},
	})).To(Succeed())
	file := filepath.Join(t.TempDir(), "token")
	k.Expect(os.WriteFile(file, []byte(k.config.Token), 0o600)).To(Succeed())

	// It stands before the registry, to see what that is shown.
	var shown atomic.Pointer[string]
	transport, err := rest.TransportFor(&rest.Config{TLSClientConfig: k.config.TLS})
	k.Expect(err).NotTo(HaveOccurred())
	replica, err := url.Parse(east.Registries[0].URL)
	k.Expect(err).NotTo(HaveOccurred())
	relay := httptest.NewServer(&httputil.ReverseProxy{Transport: transport, Rewrite: func(r *httputil.ProxyRequest) {
		shown.Store(new(strings.TrimPrefix(r.In.Header.Get("Authorization"), "Bearer ")))
		r.SetURL(replica)
	}})
	t.Cleanup(relay.Close)
	k.Registrar, err = registrar.New(
		registrar.Config{Servers: []string{relay.URL}, TokenFile: file, APIServer: east.Config})
	k.Expect(err).NotTo(HaveOccurred())
	k.keep(t, ttl)

	listAs := func(token string) error {
		return clientAs(k, token).List(ctx, &v1alpha1.LeasedEndpointList{}, client.InNamespace(namespace))
	}
	renewed, err := textfile.Token(file)
	k.Expect(renewed, err).NotTo(Equal(k.config.Token))
	k.Expect(listAs(renewed)).To(Succeed())
	k.Expect(listAs(*shown.Load())).To(Satisfy(apierrors.IsUnauthorized))
}

func clientAs(k *caller, token string) client.Client {
	config := rest.AnonymousClientConfig(k.cluster.Config)
	config.BearerToken = token
	c, err := client.New(config, client.Options{Scheme: kube.Scheme, Mapper: k.cluster.Client.RESTMapper()})
	k.Expect(err).NotTo(HaveOccurred())
	return c
}

func directCreates(t *testing.T) {
	k := newCaller(t, east, "direct")
	asRegistrant := clientAs(k, k.config.Token)
	create := func(change func(*v1alpha1.LeasedEndpointSpec)) error {
		record := &v1alpha1.LeasedEndpoint{Spec: v1alpha1.LeasedEndpointSpec{
			Service:   k.name,
			Addresses: []string{address(1)},
			Owner:     "system:serviceaccount:shop:direct",
			ExpiresAt: metav1.NewTime(time.Now().Add(time.Hour)),
		}}
		record.Namespace, record.Name = namespace, "direct-1"
		change(&record.Spec)
		return asRegistrant.Create(ctx, record, client.DryRunAll)
	}
	k.Expect(create(func(*v1alpha1.LeasedEndpointSpec) {})).To(Succeed())
	inFuture := metav1.Date(2099, 1, 1, 0, 0, 0, 0, time.UTC)
	for words, spoil := range map[string]func(*v1alpha1.LeasedEndpointSpec){
		"an hour ahead":   func(s *v1alpha1.LeasedEndpointSpec) { s.ExpiresAt = inFuture },
		"Renew the":       func(s *v1alpha1.LeasedEndpointSpec) { s.ExpiresAt, s.TTLSeconds = inFuture, 3600 },
		"3600":            func(s *v1alpha1.LeasedEndpointSpec) { s.TTLSeconds = 1 << 30 },
		"spec.owner must": func(s *v1alpha1.LeasedEndpointSpec) { s.Owner = "another" },
		"Service range":   func(s *v1alpha1.LeasedEndpointSpec) { s.Addresses[0] = "10.96.0.10" },
		"the member west": func(s *v1alpha1.LeasedEndpointSpec) { s.Addresses[0] = west.PodIP(1) },
	} {
		k.Eventually(create).WithArguments(spoil).Should(MatchError(ContainSubstring(words)))
	}

	k.create(1, time.Now().Add(time.Minute))
	extend := func(to metav1.Time) error {
		return harness.In[v1alpha1.LeasedEndpoint](east, namespace, "direct-1").Edit(ctx,
			func(e *v1alpha1.LeasedEndpoint) { e.Spec.ExpiresAt = to })
	}
	k.Expect(extend(inFuture)).To(MatchError(ContainSubstring("an hour ahead")))
	k.Expect(extend(metav1.NewTime(time.Now().Add(time.Hour)))).To(Succeed())

	ofPeer := k.record(2)
	ofPeer.Addresses = []string{west.PodIP(1)}
	k.Expect(k.Keep(ctx, ofPeer, ttl, nil)).To(beRefused(connect.CodeInvalidArgument, "the member west"))
}
