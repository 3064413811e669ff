package registry

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	"k8s.io/client-go/rest"

	rpc "atoll.dev/atoll/apis/registry/v1alpha1"
	"atoll.dev/atoll/registrar"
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
	client, err := rest.HTTPClientFor(&rest.Config{TLSClientConfig: k.config.TLS, BearerToken: k.config.Token})
	k.Expect(err).NotTo(HaveOccurred())
	grpc := rpc.NewRegistryClient(client, east.Registries[0].URL, connect.WithGRPC())
	k.Expect(grpc.Register(ctx, &rpc.RegisterRequest{Record: k.record(1)})).NotTo(BeNil())

	response, err := client.Post(east.Registries[0].URL+rpc.RegistryRegisterProcedure, "application/json",
		strings.NewReader(`{"ttl": "60s", "record": {
			"namespace": "shop", "name": "speaking-2", "service": "speaking",
			"addresses": ["192.0.2.2"], "ports": [{"port": 81, "protocol": "tcp"}]}}`))
	k.Expect(response, err).To(HaveField("StatusCode", http.StatusOK))
	k.Expect(response.ProtoMajor).To(Equal(2), "other gRPC clients than this one need HTTP/2")
	defer response.Body.Close()
	k.Expect(io.ReadAll(response.Body)).To(ContainSubstring(`"expiresAt"`))
	k.Eventually(k.inSlices).Should(ConsistOf(address(1), address(2)))
}
