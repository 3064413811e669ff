package registry

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	rpc "atoll.dev/atoll/apis/registry/v1alpha1"
	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/registry/records"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/test/harness"
)

var leases = flag.Int("leases", 15, "how many leases the ten clients must outlive")

func TestRegistry(t *testing.T) {
	t.Run("ten clients outlive many leases while replicas are killed", func(t *testing.T) {
		t.Parallel()
		endure(t)
	})
	t.Run("meanwhile", func(t *testing.T) {
		t.Parallel()
		t.Run("a record reaches every member, and its renewals write nothing else", reach)
		t.Run("a client that dies with its replica vanishes", dieTogether)
		t.Run("with every replica dead the controller reaps by the clock, after its grace", reapAlone)
		t.Run("with every replica dead no live record goes, and an orphan goes once one is back", allReplicasDown)
		t.Run("a record stays while its renewals are refused", refusedRenewals)
		t.Run("a webhook that is down for one record holds up no other", webhookDown)
		t.Run("a process removes only its own registration", successor)
		t.Run("a host renews its own token, and shows the registry none that the API server takes", ownToken)
		t.Run("the limits hold at the API server too", directCreates)
		t.Run("a reaper waits for the living after an outage", outage)
		t.Run("an expired record is never found, and a watch says when", expiry)
		t.Run("only the owner writes, and only with a right", refusals)
		t.Run("limits are kept", limits)
		t.Run("gRPC and JSON are served", protocols)
	})
}

func endure(t *testing.T) {
	NewWithT(t).Expect(set.AddRegistry(west).Start(ctx)).To(Succeed())
	k := newCaller(t, west, "enduring")
	end := time.Now().Add(time.Duration(*leases) * ttl)
	var clients sync.WaitGroup
	for n := 1; n <= 10; n++ {
		clients.Go(func() {
			random := rand.New(rand.NewPCG(uint64(n), 0))
			uids := map[string]int{}
			for tick := time.Tick(ttl / 4); time.Now().Before(end); <-tick {
				for _, replica := range random.Perm(len(k.Replicas)) {
					if response, err := k.register(replica, k.record(n), ttl); err == nil {
						uids[response.GetRecord().GetUid()]++
						break
					}
				}
			}
			if len(uids) != 1 {
				t.Errorf("record %d had these UIDs: %v", n, uids)
			}
		})
	}
	// Two of the three are always past their grace, and would reap.
	random := rand.New(rand.NewPCG(0, 0))
	for tick := time.Tick(records.Grace + ttl); time.Now().Before(end); <-tick {
		victim := west.Registries[random.IntN(3)]
		victim.Kill()
		victim.Launch()
	}
	clients.Wait()
	k.Eventually(k.inSlices).Should(BeEmpty())
}

func reach(t *testing.T) {
	k := newCaller(t, east, "reaching")
	k.Expect(harness.In[mcs.ServiceExport](east, namespace, k.name).Create(ctx, &mcs.ServiceExport{})).To(Succeed())
	stop := k.keep(t, ttl)
	k.Eventually(harness.Routed).WithArguments(ctx, west, namespace, k.name).Should(ConsistOf(address(1)))
	k.Eventually(func() ([]string, error) {
		writes := set.Writes()
		k.Consistently(k.inSlices, 2*ttl).Should(HaveLen(1))
		return writes()
	}).Should(And(
		ContainElement("east update leasedendpoints reaching-1"),
		HaveEach(Or(ContainSubstring("leasedendpoints"), ContainSubstring("reviews"), ContainSubstring("enduring"))),
	))
	stop()
	k.Expect(k.stored(1)()).To(BeNil())
	k.Eventually(harness.Routed).WithArguments(ctx, west, namespace, k.name).Should(BeEmpty())
}

func dieTogether(t *testing.T) {
	k := newCaller(t, east, "dying")
	token := filepath.Join(t.TempDir(), "token")
	k.Expect(os.WriteFile(token, []byte("\ufeff"+k.config.Token+"\r\n"), 0o600)).To(Succeed())
	client := exec.Command(set.Atollctl(), "register", "dying-1", "-n", namespace, "--service", k.name,
		"--address", address(1), "--port", "http=81", "--ttl", ttl.String(),
		"--server", east.Registries[0].URL, "--certificate-authority", set.RegistryCA(east), "--token-file", token)
	k.Expect(client.Start()).To(Succeed())
	t.Cleanup(func() { _ = client.Process.Kill() })
	k.Eventually(k.inSlices).Should(ConsistOf(address(1)))

	k.kill(t, east.Registries[0].Process)
	k.Expect(client.Process.Kill()).To(Succeed())
	k.Expect(client.Wait()).NotTo(Succeed())
	k.Eventually(k.found(1)).Should(BeEmpty())
	k.Eventually(k.inSlices).Should(BeEmpty())
	k.Expect(k.stored(1)()).To(BeNil())
}

func (k *caller) create(n int, expiresAt time.Time) {
	record := harness.In[v1alpha1.LeasedEndpoint](k.cluster, namespace, k.record(n).GetName())
	k.Expect(record.Create(ctx, &v1alpha1.LeasedEndpoint{
		Spec: v1alpha1.LeasedEndpointSpec{
			Service:   k.name,
			Addresses: []string{address(n)},
			ExpiresAt: metav1.NewTime(expiresAt),
		},
	})).To(Succeed())
}

func reapAlone(t *testing.T) {
	k := newCaller(t, east, "alone")
	k.kill(t, east.Registries[0].Process, east.Registries[1].Process)
	k.create(1, time.Now().Add(time.Hour))
	k.Eventually(k.inSlices).Should(HaveLen(1))
	start := k.kill(t, east.Controllers...)
	expire := func(e *v1alpha1.LeasedEndpoint) { e.Spec.ExpiresAt = metav1.Unix(1, 0) }
	k.Expect(harness.In[v1alpha1.LeasedEndpoint](east, namespace, "alone-1").Edit(ctx, expire)).To(Succeed())
	started := time.Now()
	start()
	k.Eventually(k.inSlices).Should(BeEmpty())
	k.Expect(time.Since(started)).To(BeNumerically(">=", records.Grace))
	k.Expect(k.stored(1)()).To(BeNil())
}

func allReplicasDown(t *testing.T) {
	k := newCaller(t, east, "unserved")
	k.keep(t, ttl)
	before, err := k.stored(1)()
	k.Expect(err).NotTo(HaveOccurred())
	k.Expect(k.register(0, k.record(2), 2*ttl)).NotTo(BeNil())
	k.Eventually(k.inSlices).Should(HaveLen(2))

	start := k.kill(t, east.Registries[0].Process, east.Registries[1].Process)
	k.Consistently(k.inSlices, records.Grace+2*ttl).Should(HaveLen(2))
	start()
	k.Eventually(k.inSlices).Should(ConsistOf(address(1)))
	k.Expect(k.stored(1)()).To(HaveField("UID", before.UID))
}

func refusedRenewals(t *testing.T) {
	k := newCaller(t, east, "refused")
	k.Replicas = k.Replicas[:1] // The other never hears of it, as may be behind a load balancer.
	k.keep(t, ttl)
	refusal := harness.Refusal{
		Cluster: east, Name: k.name, Resource: "leasedendpoints", Operation: admissionv1.Update,
		When: "request.name == 'refused-1'",
	}
	before, err := k.stored(1)()
	k.Expect(err).NotTo(HaveOccurred())
	k.Expect(refusal.Impose(ctx)).To(Succeed())
	lift := sync.OnceFunc(func() { k.Expect(refusal.Lift(ctx)).To(Succeed()) })
	defer lift()
	k.Expect(k.register(0, k.record(2), ttl)).NotTo(BeNil())
	k.Eventually(k.stored(2)).Should(BeNil(), "it holds up no other")
	k.Consistently(k.stored(1), 2*ttl).Should(HaveField("UID", before.UID))
	lift()
	k.Consistently(k.stored(1), 2*ttl).Should(HaveField("UID", before.UID))
}

func webhookDown(t *testing.T) {
	k := newCaller(t, east, "hooked")
	k.keep(t, ttl)
	hook := &admissionv1.ValidatingWebhookConfiguration{Webhooks: []admissionv1.ValidatingWebhook{{
		Name:                    "down.example.com",
		ClientConfig:            admissionv1.WebhookClientConfig{URL: new("https://127.0.0.1:1")},
		SideEffects:             new(admissionv1.SideEffectClassNone),
		AdmissionReviewVersions: []string{"v1"},
		MatchConditions:         []admissionv1.MatchCondition{{Name: "one", Expression: "request.name == 'hooked-1'"}},
		Rules: []admissionv1.RuleWithOperations{{
			Operations: []admissionv1.OperationType{admissionv1.Update},
			Rule: admissionv1.Rule{
				APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: []string{"leasedendpoints"},
			},
		}},
	}}}
	hook.Name = k.name
	k.Expect(east.Client.Create(ctx, hook)).To(Succeed())
	defer func() { k.Expect(east.Client.Delete(ctx, hook)).To(Succeed()) }()
	k.Expect(k.register(0, k.record(2), ttl)).NotTo(BeNil())
	k.Eventually(k.inSlices).Should(HaveLen(2))
	k.Eventually(k.inSlices).Should(ConsistOf(address(1)))
}

func successor(t *testing.T) {
	k := newCaller(t, east, "succeeding")
	holders := func() ([]v1alpha1.LeaseHolder, error) {
		record, err := k.stored(1)()
		return kube.OrNew(record).Spec.Holders, err
	}
	stopOld := k.keep(t, time.Hour)
	stopNew := k.keep(t, time.Hour)
	k.Eventually(holders).Should(HaveLen(2))
	stopOld()
	k.Expect(holders()).To(HaveLen(1))
	stopNew()
	k.Expect(k.stored(1)()).To(BeNil())
}

func outage(t *testing.T) {
	k := newCaller(t, east, "patient")
	k.create(2, time.Now().Add(records.Grace+ttl))
	k.keep(t, ttl)
	k.Eventually(k.stored(2)).Should(BeNil()) // Every reaper is past its first grace.
	before, err := k.stored(1)()
	k.Expect(err).NotTo(HaveOccurred())

	east.APIServer.Signal(syscall.SIGSTOP)
	k.Eventually(func() bool { return time.Since(before.Spec.ExpiresAt.Time) > 2*ttl }).Should(BeTrue())
	// The reapers are heard before the owner is.
	for _, r := range east.Registries {
		r.Signal(syscall.SIGSTOP)
	}
	east.APIServer.Signal(syscall.SIGCONT)
	k.Consistently(k.inSlices, records.Grace/3).Should(HaveLen(1))
	for _, r := range east.Registries {
		r.Signal(syscall.SIGCONT)
	}
	k.Consistently(k.stored(1), records.Grace).Should(HaveField("UID", before.UID))
}

func expiry(t *testing.T) {
	k := newCaller(t, east, "expiring")
	k.create(1, time.Now().Add(time.Hour))
	k.Eventually(k.found(1)).Should(HaveLen(1))
	watch, err := k.Replicas[1].Watch(t.Context(), &rpc.FindRequest{Namespace: namespace, Service: k.name})
	k.Expect(err).NotTo(HaveOccurred())
	next := func() string {
		k.Expect(watch.Receive()).To(BeTrue(), "%v", watch.Err())
		var names []string
		for _, record := range watch.Msg().GetRecords() {
			names = append(names, record.GetName())
		}
		return fmt.Sprint(names, watch.Msg().GetGone())
	}
	k.Expect(next()).To(Equal("[expiring-1] []"))

	// Nobody can reap it.
	restore := forbidDeletes(k)
	defer restore()
	k.Expect(k.register(0, k.record(2), 0)).To(HaveField("Ttl.Seconds", BeEquivalentTo(30)))
	k.Expect(next()).To(Equal("[expiring-2] []"))
	last, err := k.register(0, k.record(2), time.Nanosecond)
	k.Expect(last, err).To(HaveField("Ttl.Seconds", BeEquivalentTo(2)))
	k.Expect(next()).To(Equal("[] [expiring-2]"))
	k.Expect(time.Now()).To(BeTemporally(">=", last.GetRecord().GetExpiresAt().AsTime()))
	k.Expect(k.found(1)()).To(ConsistOf(address(1)))
	k.Expect(k.stored(2)()).NotTo(BeNil())
}

// forbidDeletes takes the right from every reaper.
func forbidDeletes(k *caller) (restore func()) {
	set := func(from, to string) {
		for _, name := range []string{"atoll-member", "atoll-registry"} {
			k.Expect(harness.In[rbacv1.ClusterRole](k.cluster, "", name).Edit(ctx, func(role *rbacv1.ClusterRole) {
				for _, rule := range role.Rules {
					i := slices.Index(rule.Verbs, from)
					if i >= 0 && slices.Contains(rule.Resources, "leasedendpoints") {
						rule.Verbs[i] = to
					}
				}
			})).To(Succeed())
		}
	}
	set("delete", "nothing")
	return func() { set("nothing", "delete") }
}
