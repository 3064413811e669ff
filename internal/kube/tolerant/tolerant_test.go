package tolerant

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
)

const (
	exports = "/apis/multicluster.atoll.dev/v1alpha1/namespaces/atoll-leader/resourceexports"
	failure = `{"kind":"Status","apiVersion":"v1","status":"Failure","code":410}`
)

func export(metadata, rest string) string {
	const kind = `"apiVersion":"multicluster.atoll.dev/v1alpha1","kind":"ResourceExport"`
	return fmt.Sprintf(`{%s,"metadata":{%s"name":"east.a"},%s}`, kind, metadata, rest)
}

func marked(fields string) string {
	return fmt.Sprintf(`"annotations":{"atoll.dev/unreadable":%q},`, fields)
}

func list(items ...string) string {
	return `{"apiVersion":"multicluster.atoll.dev/v1alpha1","items":[` + strings.Join(items, ",") +
		`],"kind":"ResourceExportList","metadata":{"resourceVersion":"7"}}` + "\n"
}

func event(eventType, obj string) string {
	return fmt.Sprintf(`{"object":%s,"type":%q}`+"\n", obj, eventType)
}

func serve(t testing.TB, answer string) *rest.Config {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, answer)
	}))
	t.Cleanup(server.Close)
	return &rest.Config{Host: server.URL, QPS: -1}
}

func TestOnlyWhatDoesNotDecodeIsLeftOut(t *testing.T) {
	const exact = `"sourceGeneration":9007199254740993` // A float64 would round it.
	var (
		good      = export("", `"spec":{"service":{"exportedAt":"2026-01-01T00:00:00Z"}}`)
		badTime   = export("", `"spec":{"service":{"exportedAt":"2026-01-01t00:00:00z"},`+exact+`}`)
		noTime    = export(marked("spec.service.exportedAt"), `"spec":{"service":{},`+exact+`}`)
		badPort   = export("", `"spec":{"endpoints":{"ports":[{"port":80},{"port":4294967296}]}}`)
		noPort    = export(marked("spec.endpoints.ports[1]"), `"spec":{"endpoints":{"ports":[{"port":80}]}}`)
		badStatus = export("", `"status":{"conditions":[{"lastTransitionTime":"z"},{"type":"Accepted"}]}`)
		noStatus  = export("", `"status":{"conditions":[{"type":"Accepted"}]}`)
	)
	for name, c := range map[string]struct{ method, path, answer, want string }{
		"a time":              {"GET", exports + "/east.a", badTime, noTime},
		"an entry of a list":  {"GET", exports + "/east.a", badPort, noPort},
		"a status, unmarked":  {"PUT", exports + "/east.a/status", badStatus, noStatus},
		"behind a proxy":      {"GET", "/k8s/clusters/c-1" + exports + "/east.a", badTime, noTime},
		"in a list":           {"GET", exports, list(good, badTime), strings.TrimSpace(list(good, noTime))},
		"not in a good list":  {"GET", exports, list(good), list(good)},
		"not in a Status":     {"DELETE", exports + "/east.a", failure, failure},
		"not in another kind": {"GET", "/apis/apps/v1/deployments/a", badTime, badTime},
		"in a watch, up to where it was cut": {
			"GET", exports + "?watch=true",
			event("ADDED", badTime) + event("ADDED", good) + event("ERROR", failure) + `{"type":"ADD`,
			event("ADDED", noTime) + event("ADDED", good) + event("ERROR", failure) + `{"type":"ADD`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			config := Config(serve(t, c.answer))
			httpClient, err := rest.HTTPClientFor(config)
			g.Expect(err).NotTo(HaveOccurred())
			request, err := http.NewRequest(c.method, config.Host+c.path, nil)
			g.Expect(err).NotTo(HaveOccurred())
			response, err := httpClient.Do(request)
			g.Expect(err).NotTo(HaveOccurred())
			defer response.Body.Close()
			got, err := io.ReadAll(response.Body)
			g.Expect(string(got), err).To(Equal(c.want))
		})
	}
}

// BenchmarkList shows what the good path pays, on 1,000 shards of 5 endpoints.
func BenchmarkList(b *testing.B) {
	shard := export(`"labels":{"atoll.dev/cluster-id":"east"},"creationTimestamp":"2026-01-01T00:00:00Z",`,
		`"spec":{"kind":"Endpoints","clusterID":"east","namespace":"shop","name":"cart","endpoints":{`+
			`"slice":"cart-a","addressType":"IPv4","ports":[{"name":"http","port":80,"protocol":"TCP"}],"groups":[`+
			`{"ready":true,"addresses":["10.1.0.1","10.1.0.2","10.1.0.3","10.1.0.4","10.1.0.5"]}]}}`)
	plain := serve(b, list(strings.Repeat(shard+",", 999)+shard))
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(v1alpha1.GroupVersion.WithKind("ResourceExport"), meta.RESTScopeNamespace)
	for name, config := range map[string]*rest.Config{"plain": plain, "tolerant": Config(plain)} {
		b.Run(name, func(b *testing.B) {
			g := NewWithT(b)
			c, err := client.New(config, client.Options{Scheme: kube.Scheme, Mapper: mapper})
			g.Expect(err).NotTo(HaveOccurred())
			for b.Loop() {
				g.Expect(c.List(b.Context(), &v1alpha1.ResourceExportList{})).To(Succeed())
			}
		})
	}
}
