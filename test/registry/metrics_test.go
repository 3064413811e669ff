package registry

import (
	"regexp"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rpc "atoll.dev/atoll/apis/registry/v1alpha1"
	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/harness"
)

func TestEachRoleServesOnlyItsOwnMetrics(t *testing.T) {
	g := NewWithT(t)
	for prefix, p := range map[string]*sandbox.Process{
		"atoll_leader_":   set.Leader.Controllers[0],
		"atoll_member_":   east.Controllers[0],
		"atoll_registry_": east.Registries[0].Process,
	} {
		page, err := harness.Scrape(ctx, p)
		g.Expect(regexp.MustCompile(`(?m)^atoll_\w+`).FindAllString(string(page), -1), err).
			To(HaveEach(HavePrefix(prefix)))
	}
	cited, err := harness.Cited("../..", "atoll_registry_")
	g.Expect(cited, err).NotTo(BeEmpty())
	for _, name := range cited {
		g.Expect(harness.Scrape(ctx, east.Registries[0].Process)).To(ContainSubstring("\n" + name))
	}
}

func TestTheRegistryCountsWhatItDoes(t *testing.T) {
	k := newCaller(t, west, "counted")
	sum := func(series string) (total float64) {
		for _, replica := range west.Registries {
			value, err := harness.Metric(ctx, replica.Process, "atoll_registry_"+series)
			k.Expect(err).NotTo(HaveOccurred())
			total += value
		}
		return total
	}
	growth := func(series string) func() float64 {
		before := sum(series)
		return func() float64 { return sum(series) - before }
	}
	records := func() float64 { return sum("records") }
	k.Expect(west.Client.DeleteAllOf(ctx, &v1alpha1.LeasedEndpoint{}, client.InNamespace(namespace))).To(Succeed())
	k.Eventually(records).Should(BeZero(), "no earlier test's record is left to expire")
	expiries := growth("expiries_total")
	registrations, renewals := growth("registrations_total"), growth("renewals_total")
	invalid := growth(`refusals_total{code="invalid_argument"}`)
	denied := growth(`refusals_total{code="permission_denied"}`)

	for range 3 {
		k.Expect(k.register(0, k.record(1), 30*ttl)).NotTo(BeNil())
	}
	k.Expect(registrations()).To(Equal(1.0))
	k.Expect(renewals()).To(Equal(2.0))
	k.Eventually(records).Should(BeEquivalentTo(len(west.Registries)), "each replica sees the one")
	k.unregister(1)

	k.Expect(k.register(0, k.record(2), ttl)).NotTo(BeNil())
	k.Eventually(k.stored(2)).Should(BeNil())
	k.Eventually(records).Should(BeZero())
	k.Eventually(expiries).Should(Equal(1.0))
	k.Consistently(expiries, ttl/2).Should(Equal(1.0), "every replica reaps it, and an Unregister is no expiry")

	k.Expect(k.register(0, nil, ttl)).Error().To(HaveOccurred())
	k.post(rpc.RegistryRegisterProcedure, "application/json", `{"ttl": 300}`)
	k.Expect(invalid()).To(Equal(2.0))
	watch, err := k.Replicas[0].Watch(t.Context(), &rpc.FindRequest{Namespace: "default"})
	k.Expect(watch.Receive(), err).To(BeFalse())
	k.Expect(denied()).To(Equal(1.0))
}
