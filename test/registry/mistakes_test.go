package registry

import (
	"encoding/binary"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/rest"

	rpc "atoll.dev/atoll/apis/registry/v1alpha1"
	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/harness"
)

func (k *caller) service() harness.Object[corev1.Service, *corev1.Service] {
	return harness.In[corev1.Service](k.cluster, namespace, k.name)
}

// printed returns what atollctl prints, whether or not it finds problems.
func (k *caller) printed(args ...string) func() string {
	return func() string {
		output, _ := set.Ctl(ctx, k.cluster, args...)
		return strings.Join(strings.Fields(output), " ")
	}
}

func (k *caller) trace() func() string { return k.printed("trace", "service", k.name, "-n", namespace) }

func (k *caller) unregister(n int) {
	request := &rpc.UnregisterRequest{Namespace: namespace, Name: k.record(n).GetName()}
	k.Expect(k.Replicas[0].Unregister(ctx, request)).NotTo(BeNil())
}

func TestARecordThatGivesNoEndpointIsToldOf(t *testing.T) {
	const key = v1alpha1.AnnotationLeasedEndpoints
	type change = func(*corev1.Service, *rpc.Record)
	for name, c := range map[string]struct {
		spoil change
		words string
	}{
		"absent": {nil, "there is no Service shop/absent"},
		"plain":  {func(s *corev1.Service, _ *rpc.Record) { s.Annotations = nil }, "lacks the annotation " + key},
		"misspelt": {
			func(s *corev1.Service, _ *rpc.Record) { s.Annotations = map[string]string{"atoll.dev/leased": "true"} },
			"no key atoll.dev/leased: did you mean " + key,
		},
		"labelled": {
			func(s *corev1.Service, _ *rpc.Record) { s.Annotations, s.Labels = nil, map[string]string{key: "true"} },
			key + " does nothing as a label",
		},
		"off":      {func(s *corev1.Service, _ *rpc.Record) { s.Annotations[key] = "false" }, "has " + key + "=false"},
		"mistyped": {func(s *corev1.Service, _ *rpc.Record) { s.Annotations[key] = "ture" }, `is "ture"`},
		"selecting": {
			func(s *corev1.Service, _ *rpc.Record) { s.Spec.Selector = map[string]string{"app": "a"} },
			"is for a Service with no selector",
		},
		"portless": {
			func(_ *corev1.Service, r *rpc.Record) { r.Ports = []*rpc.Port{{Name: "web", Port: 81}} },
			`same name and protocol ("http" over TCP)`,
		},
		"ipv6": {func(_ *corev1.Service, r *rpc.Record) { r.Addresses[0] = "2001:db8::1" }, "has no IPv4 address"},
	} {
		t.Run(name, func(t *testing.T) {
			k := newCaller(t, east, name)
			record := k.record(1)
			if c.spoil == nil {
				k.Expect(k.service().Delete(ctx)).To(Succeed())
			} else {
				k.Expect(k.service().Edit(ctx, func(s *corev1.Service) { c.spoil(s, record) })).To(Succeed())
			}
			defer k.unregister(1)
			k.Eventually(func() (*rpc.RegisterResponse, error) { return k.register(0, record, 30*ttl) }).
				Should(HaveField("Warnings", ConsistOf(ContainSubstring(c.words))))
			told := And(ContainSubstring("leased records ("+name+"-1)"), ContainSubstring(c.words))
			k.Expect(k.printed("status")()).To(told)
			k.Expect(k.printed("trace", "service", k.name, "-n", namespace, "-o", "wide")()).To(told)
			k.Expect(k.inSlices()).To(BeEmpty())
		})
	}
}

func TestTraceKnowsThatAServiceIsLeased(t *testing.T) {
	k := newCaller(t, east, "traced")
	k.Expect(k.trace()()).To(And(ContainSubstring("has no record"), Not(ContainSubstring("selector"))))

	k.keep(t, 30*ttl)
	k.Expect(k.trace()()).To(ContainSubstring("1 of 1 ready"))
	k.Expect(k.printed("status")()).NotTo(ContainSubstring(k.name))

	k.Expect(k.service().Edit(ctx, func(s *corev1.Service) {
		admin := corev1.ServicePort{Name: "admin", Port: 81, TargetPort: intstr.FromString("admin")}
		s.Spec.Ports = append(s.Spec.Ports, admin)
	})).To(Succeed())
	k.Expect(k.trace()()).To(ContainSubstring(`no leased record has a port named "admin"`))
}

func TestRegisterPrintsAWarningWhenItChanges(t *testing.T) {
	k := newCaller(t, east, "early")
	k.Expect(k.service().Delete(ctx)).To(Succeed())
	token := filepath.Join(t.TempDir(), "token")
	k.Expect(os.WriteFile(token, []byte(k.config.Token), 0o600)).To(Succeed())
	host := exec.Command(set.Atollctl(), "register", "early-1", "-n", namespace, "--service", k.name,
		"--address", address(1), "--ttl", ttl.String(),
		"--server", east.Registries[0].URL, "--certificate-authority", set.RegistryCA(east), "--token-file", token)
	output := gbytes.NewBuffer()
	host.Stderr = output
	k.Expect(host.Start()).To(Succeed())
	t.Cleanup(func() {
		k.Expect(host.Process.Signal(os.Interrupt)).To(Succeed())
		k.Expect(host.Wait()).To(Succeed())
	})

	k.Eventually(output).Should(gbytes.Say("Warning: early-1 .* there is no Service shop/early"))
	k.Consistently(output, ttl).ShouldNot(gbytes.Say("Warning"))
	k.Expect(east.Client.Create(ctx, sandbox.Service(namespace, k.name))).To(Succeed())
	k.Eventually(output).Should(gbytes.Say("Warning: .* lacks the annotation"))
	k.Expect(k.service().Edit(ctx, func(s *corev1.Service) {
		s.Annotations = map[string]string{v1alpha1.AnnotationLeasedEndpoints: "true"}
	})).To(Succeed())
	k.Eventually(output).Should(gbytes.Say("The Service early now takes early-1"))
}

// post returns the message of the error with which a call is answered.
func (k *caller) post(procedure, contentType, body string) string {
	plain, err := rest.HTTPClientFor(&rest.Config{TLSClientConfig: k.config.TLS, BearerToken: k.config.Token})
	k.Expect(err).NotTo(HaveOccurred())
	stream := contentType == "application/connect+json"
	if stream {
		body = string(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(body)))) + body
	}
	response, err := plain.Post(k.config.Servers[0]+procedure, contentType, strings.NewReader(body))
	k.Expect(err).NotTo(HaveOccurred())
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	k.Expect(err).NotTo(HaveOccurred())
	type refusal struct{ Code, Message string }
	var end struct{ Error refusal }
	if stream {
		k.Expect(json.Unmarshal(text[5:], &end)).To(Succeed())
	} else {
		k.Expect(response.StatusCode).To(BeElementOf(http.StatusBadRequest, http.StatusUnsupportedMediaType))
		k.Expect(json.Unmarshal(text, &end.Error)).To(Succeed())
	}
	k.Expect(end.Error.Code).To(Equal("invalid_argument"))
	return end.Error.Message
}

func TestAWrongRequestIsShownTheRightForm(t *testing.T) {
	k := newCaller(t, east, "typing")
	expect := func(procedure, contentType string, faults map[string]string) {
		for body, fault := range faults {
			k.Expect(k.post(procedure, contentType, body)).To(HavePrefix(fault+". A request looks like {"), body)
		}
	}
	const seconds = ", and must be seconds with an s, in quotes"
	expect(rpc.RegistryRegisterProcedure, "application/json", map[string]string{
		`{"ttl": 300}`:                    `"ttl" is 300` + seconds + `: write "300s"`,
		`{"ttl": "300"}`:                  `"ttl" is "300"` + seconds + `: write "300s"`,
		`{"ttl": "5m"}`:                   `"ttl" is "5m"` + seconds + `: write "300s"`,
		`{"ttl": "long"}`:                 `"ttl" is "long"` + seconds,
		`{"namespace": "shop"}`:           `the body has the unknown field "namespace", which belongs inside "record"`,
		`{"record": {"ttl": "5s"}}`:       `"record" has the unknown field "ttl", which belongs beside "record"`,
		`{"record": "vm"}`:                `"record" is "vm", and must be an object, in { }`,
		`{"record": {"name": 1}}`:         `"name" is 1, and must be text, in quotes`,
		`{"record": {"addresses": "a"}}`:  `"addresses" is "a", and must be a list, in [ ]`,
		`{"record": {"ports": [80]}}`:     `an item of "ports" is 80, and must be an object, in { }`,
		`{"record": {"expiresAt": "1h"}}`: `"expiresAt" is set by the registry: leave it out`,
		`{"ttl": "5s", "ttl": "6s"}`:      `the body has a field twice`,
		`{"ttl": `:                        `the body is not JSON (unexpected end of JSON input)`,
		`[]`:                              `the body is [], and must be an object, in { }`,
		``:                                `the body is empty`,
		`{}`:                              `the body lacks "record"`,
		`{"record": {"name": "a"}}`:       `"record" lacks "namespace", "service", "addresses"`,

		`{"record": {"ports": [{"port": "http"}]}}`: `"port" is "http", and must be a whole number from 1 to 65535`,
	})
	const wrapped = `the body has the unknown field "record", which only Register takes`
	expect(rpc.RegistryUnregisterProcedure, "application/json", map[string]string{
		`{}`:             `the body lacks "namespace", "name"`,
		`{"name": "a"}`:  `the body lacks "namespace"`,
		`{"record": {}}`: wrapped,
	})
	ofFind := map[string]string{`{}`: `the body lacks "namespace"`, `{"record": {}}`: wrapped}
	expect(rpc.RegistryFindProcedure, "application/json", ofFind)
	expect(rpc.RegistryWatchProcedure, "application/connect+json", ofFind)

	k.Expect(k.post(rpc.RegistryFindProcedure, "application/x-www-form-urlencoded", "{}")).
		To(ContainSubstring("Content-Type: application/json"))
	k.Expect(k.post(rpc.RegistryWatchProcedure, "application/json", "{}")).
		To(ContainSubstring("Content-Type: application/connect+json"))
}
