package consul

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/hashicorp/consul/api"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"atoll.dev/atoll/internal/consul/catalog"
	"atoll.dev/atoll/internal/consul/remote"
	"atoll.dev/atoll/test/harness"
)

var _ = Describe("A plan", func() {
	const name = "apart"
	var (
		client *remote.Client
		wanted *catalog.Catalog
	)
	want := func(id string, tags ...string) *catalog.Instance {
		i := &catalog.Instance{
			ID: id, Name: "apart", Address: id, Tags: tags, Weights: catalog.Weights{Passing: 1, Warning: 1},
			Meta:  map[string]string{catalog.MetaSet: name, catalog.MetaCluster: "east"},
			Check: catalog.Check{Status: catalog.Passing},
		}
		wanted.Add(i)
		return i
	}
	apply := func(existing *catalog.Catalog) remote.Outcome {
		GinkgoHelper()
		changes, _ := existing.Plan(wanted)
		return must(client.Apply(ctx, existing, changes))
	}
	BeforeEach(func() {
		client = must(remote.New(harness.ConsulConfig(set.Catalog, "")))
		wanted = catalog.New(name)
		DeferCleanup(func() {
			node := &api.CatalogDeregistration{Node: catalog.NodeName(name, "east")}
			Expect(consul.Catalog().Deregister(node, nil)).Error().NotTo(HaveOccurred())
		})
	})

	It("keeps to both limits of a transaction, and a bad operation sinks no other", func() {
		for n := range 70 {
			want(fmt.Sprint("small-", n))
			want(fmt.Sprint("large-", n), strings.Repeat("x", 30<<10))
		}
		want("large-5-bad").Address = "0.0.0.0"
		want("large-6-huge", strings.Repeat("x", 600<<10))
		existing := must(client.Read(ctx, name))
		Expect(apply(existing).Refusals).To(ConsistOf(
			MatchError(ContainSubstring("Invalid service address")),
			MatchError(ContainSubstring("too large")),
		))
		Expect(instances("apart")()).To(HaveLen(140))
		Expect(apply(existing).Done).To(BeEmpty())
		Expect(apply(must(client.Read(ctx, name))).Done).To(BeEmpty())
	})

	It("loses to whoever wrote since the catalog was read", func() {
		want("old")
		existing := must(client.Read(ctx, name))
		Expect(apply(existing).Done).To(HaveLen(2))
		for _, id := range []string{"old", "new"} {
			Expect(consul.Catalog().Register(&api.CatalogRegistration{
				Node: catalog.NodeName(name, "east"), Address: "127.0.0.1", SkipNodeUpdate: true,
				Service: &api.AgentService{ID: id, Service: "stranger"},
			}, nil)).Error().NotTo(HaveOccurred())
		}
		wanted = catalog.New(name)
		want("new")
		Expect(apply(existing)).To(And(HaveField("Stale", HaveLen(2)), HaveField("Done", BeEmpty())))
		changes, problems := must(client.Read(ctx, name)).Plan(wanted)
		Expect(changes).To(BeEmpty())
		Expect(problems).To(ConsistOf(MatchError(ContainSubstring("someone else's"))))
		Expect(instances("stranger")()).To(HaveLen(2))
	})
})

var _ = DescribeTable("A watch does not spin", func(index func(request int64) int64) {
	var requests atomic.Int64
	odd := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Consul-Index", strconv.FormatInt(index(requests.Add(1)), 10))
		w.Header().Set("X-Consul-LastContact", "0")
		fmt.Fprint(w, "[]")
	}))
	defer odd.Close()
	watching, cancel := context.WithTimeout(ctx, 3*remote.Pace/2)
	defer cancel()
	must(remote.New(&api.Config{Address: odd.URL})).Watch(watching, "odd", func() {})
	Expect(requests.Load()).To(BeNumerically("~", 6, 3))
},
	Entry("on an index of zero", func(int64) int64 { return 0 }),
	Entry("on one that falls", func(request int64) int64 { return max(1000-request, 0) }))

// Only Consul Enterprise has namespaces, so this looks at what it would be sent.
var _ = Describe("A transaction", func() {
	It("names the namespace and the partition in each operation", func() {
		sent := make(chan api.TxnOps, 1)
		enterprise := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			var ops api.TxnOps
			_ = json.NewDecoder(r.Body).Decode(&ops) // The spec sees what is missing.
			sent <- ops
			http.Error(w, "enough", http.StatusInternalServerError)
		}))
		defer enterprise.Close()
		wanted, existing := catalog.New("set"), catalog.New("set")
		wanted.Add(&catalog.Instance{ID: "cart", Meta: map[string]string{catalog.MetaCluster: "east"}})
		changes, _ := existing.Plan(wanted)
		client := must(remote.New(&api.Config{Address: enterprise.URL, Namespace: "shop", Partition: "retail"}))
		Expect(client.Apply(ctx, existing, changes)).Error().To(HaveOccurred())

		ops := <-sent
		Expect(ops).To(HaveLen(3))
		inShop := And(HaveField("Namespace", "shop"), HaveField("Partition", "retail"))
		Expect(ops[0].Node.Node.Partition).To(Equal("retail"))
		Expect(ops[1].Service.Service).To(inShop)
		Expect(ops[2].Check.Check).To(inShop)
	})
})
