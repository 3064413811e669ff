package catalog

import (
	"math"
	"strconv"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
)

// annotated returns a reader of the Service shop/cart. Both of its clusters have the port http, and one has metrics.
func annotated(values map[string]string) *annotations {
	return &annotations{ResourceImportSpec: &v1alpha1.ResourceImportSpec{
		ServiceName: v1alpha1.ServiceName{Namespace: "shop", Name: "cart"},
		Service: &v1alpha1.ServiceInfo{
			Annotations: values,
			Ports:       []mcs.ServicePort{{Name: "metrics", Port: 9090}, {Name: "http", Port: 80}},
		},
		Clusters: []v1alpha1.Contributor{
			{ClusterID: "east", Ports: map[string]string{"metrics": "metrics", "http": "http"}},
			{ClusterID: "west", Ports: map[string]string{"web": "http"}},
		},
	}}
}

func TestThePortThatIsRegistered(t *testing.T) {
	g := NewWithT(t)
	for text, want := range map[string]string{
		"":          "http",
		" Metrics ": "metrics",
		"80":        "http",
		"8443":      ":8443",
		"0":         "",
		"65536":     "",
		"grpc":      "",
	} {
		read := annotated(map[string]string{AnnotationPort: text})
		g.Expect(read.port()).To(Equal(want), text)
		if want == "" {
			g.Expect(read.problems).NotTo(BeEmpty(), text)
		} else {
			g.Expect(read.problems).To(BeEmpty(), text)
		}
	}
}

func FuzzAnnotations(f *testing.F) {
	f.Add("", "", "", "", "", "team", "pay")
	f.Add("TRUE", " Cart ", "Metrics", `a, b\,c,, d`, "10", "a-b_C", " v ")
	f.Add("false", "-", "0", "", "0", "", "")
	f.Add("maybe", "cart", "http", `\`, "1", "team", "")
	f.Add("1", "CONSUL", "80", `a\ ,b`, "65536", "atoll-set", "other")
	f.Add("", strings.Repeat("n", 64), "8443", `\\,`, "-1", "port-http", "1")
	f.Add("", "a.b", "65536", ",", "+7", "external-source", "x")
	f.Add("", "cart", ":80", "é,\n", "1e3", "a.b", "x")
	f.Add("", "cart", "008443", "", "65535", strings.Repeat("k", 129), "x")
	f.Add("", "cart", "", "", "", "long", strings.Repeat("v", 513))
	f.Fuzz(func(t *testing.T, sync, name, port, tags, weight, metaKey, metaValue string) {
		g := NewWithT(t)
		values := map[string]string{
			AnnotationSync: sync, AnnotationName: name, AnnotationPort: port,
			AnnotationTags: tags, AnnotationWeight: weight, AnnotationMetaPrefix + metaKey: metaValue,
		}
		read := annotated(values)
		p, ok := read.profile()
		for _, refusal := range read.problems {
			g.Expect(refusal.Message).To(ContainSubstring("shop/cart"))
			g.Expect(len(refusal.Message)).To(BeNumerically("<", 4096), "a message does not grow with the annotation")
		}
		expectPaddingIgnored(g, values, p, ok)
		switch {
		case !ok:
			g.Expect(read.problems).NotTo(BeEmpty(), "a refusal says why")
		case p == nil:
			g.Expect(strings.ToLower(strings.TrimSpace(sync))).To(BeElementOf("false", "f", "0"))
		default:
			expectConsulTakes(g, p)
			expectProfileRoundTrip(g, p)
			if _, kept := p.meta[metaKey]; !kept {
				g.Expect(read.problems).NotTo(BeEmpty(), "no pair of meta is left out silently")
			}
		}
	})
}

func expectPaddingIgnored(g Gomega, values map[string]string, want *profile, wantOK bool) {
	padded := map[string]string{}
	for key, value := range values {
		padded[key] = " \t" + value + "\r\n"
	}
	got, ok := annotated(padded).profile()
	g.Expect(got).To(Equal(want))
	g.Expect(ok).To(Equal(wantOK))
}

// expectConsulTakes checks Consul's rules without the parser's own expressions.
func expectConsulTakes(g Gomega, p *profile) {
	g.Expect(validation.IsDNS1123Label(strings.ToLower(p.name))).To(BeEmpty())
	g.Expect(strings.ToLower(p.name)).NotTo(Equal("consul"))
	g.Expect(p.weight).To(And(BeNumerically(">=", 1), BeNumerically("<=", math.MaxUint16)))
	g.Expect(p.tags).NotTo(ContainElement(""))
	if digits, isLiteral := strings.CutPrefix(p.port, literalPort); isLiteral {
		g.Expect(strconv.ParseUint(digits, 10, 16)).To(BeNumerically(">", 0))
	} else {
		g.Expect(p.port).To(BeElementOf("http", "metrics"))
	}
	for key, value := range p.meta {
		g.Expect(key).To(MatchRegexp(`\A[A-Za-z0-9_-]{1,128}\z`))
		g.Expect(key).NotTo(HavePrefix("consul-"))
		g.Expect(len(value)).To(BeNumerically("<=", 512))
	}
}

// expectProfileRoundTrip registers an endpoint, and reads the profile back as a sync that has restarted does.
func expectProfileRoundTrip(g Gomega, p *profile) {
	service := &Service{Proposal: &v1alpha1.ResourceImport{Spec: *annotated(nil).ResourceImportSpec}, profile: p}
	service.Key = service.Proposal.Spec.Key()
	shard := &Shard{Cluster: "east", Export: &v1alpha1.ResourceExport{}}
	shard.Export.Spec.Endpoints = &v1alpha1.Shard{
		Ports: []discoveryv1.EndpointPort{
			{Name: new("http"), Port: new(int32(8080))},
			{Name: new("metrics"), Port: new(int32(9090))},
		},
		Groups: []v1alpha1.EndpointGroup{{Addresses: []string{"10.0.0.1"}}},
	}
	instances := service.instances("prod", shard)
	g.Expect(instances).To(HaveLen(1))
	instance := instances[0]
	g.Expect(recorded(instance)).To(Equal(p))
	g.Expect(New("prod").Owns(instance)).To(BeTrue(), "no annotation overwrites Atoll's own meta")
	g.Expect(instance.Cluster()).To(Equal("east"))
	g.Expect(instance.Service()).To(Equal(service.Key))

	// Tags that are written out again, with their commas escaped, read the same.
	var escaped []string
	for _, tag := range p.tags {
		escaped = append(escaped, strings.ReplaceAll(tag, ",", `\,`))
	}
	g.Expect(annotated(map[string]string{AnnotationTags: strings.Join(escaped, " ,")}).tags()).To(Equal(p.tags))
}
