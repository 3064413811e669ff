package integration

import (
	"fmt"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/names"
)

var _ = Describe("The leader's API server", func() {
	const home = v1alpha1.DefaultLeaderNamespace
	asMember := func(id string) client.Client {
		return clientWith(leader, accountToken(leader, names.MemberAccount(id)))
	}
	limit := func(id string, quota v1alpha1.Quota) {
		member(id).edit(func(m *v1alpha1.MemberCluster) { m.Spec.Quota = quota })
	}
	reached := func(words ...string) OmegaMatcher {
		return haveReason(v1alpha1.ConditionWithinQuota, v1alpha1.ReasonQuotaReached, words...)
	}

	It("holds up only the new exports of a member at its quota, until that is raised", func() {
		standing, waiting, others := newService(), newService(), newService()
		standing.serve(east, 1)
		DeferCleanup(func() {
			limit("east", v1alpha1.Quota{})
			Eventually(member("east").read).ShouldNot(reached())
		})
		limit("east", v1alpha1.Quota{Exports: 1})
		asEast := asMember("east")
		Eventually(func() error {
			return asEast.Create(ctx, bareExport("east", "probe", "shop"), client.DryRunAll)
		}, policyLoad).Should(beDenied("spec.quota.exports"))
		Expect(ctlFails(leader, "status")).To(say("MemberCluster east", "QuotaReached"))
		Expect(metric(leader, `quota_used_ratio{member="east"}`)()).To(BeNumerically(">=", 3))

		waiting.offer(east, 1)
		Eventually(waiting.export(east).read).Should(HaveField("Status.Conditions",
			ContainElement(HaveField("Message", say("raise spec.quota.exports of the MemberCluster east")))))
		others.serve(west, 1)
		standing.scale(east, 2, 1)
		Eventually(standing.routed(west)).Should(ConsistOf(pods(east, 2, 1)))
		standing.export(east).remove()
		standing.expectGone(west)
		Expect(waiting.published(east).read()).To(BeNil())

		limit("east", v1alpha1.Quota{})
		Eventually(waiting.routed(west)).Should(HaveLen(1))
	})

	Context("with a member that is not Atoll", func() {
		var (
			id      string
			asOther client.Client
		)
		try := func(e *v1alpha1.ResourceExport) error { return asOther.Create(ctx, e.DeepCopy(), client.DryRunAll) }
		BeforeEach(func() {
			serial++
			id = fmt.Sprint("other", serial)
			member(id).create(&v1alpha1.MemberCluster{})
			account, rights := manifests.Access(home, id)
			for _, obj := range append(rights, account) {
				Expect(leader.Client.Create(ctx, obj)).To(Succeed())
				DeferCleanup(func() error { return leader.Client.Delete(ctx, obj) })
			}
			DeferCleanup(func() error {
				return leader.Client.DeleteAllOf(ctx, &v1alpha1.ResourceExport{},
					client.InNamespace(home), client.MatchingLabels(export.OwnerLabels(id)))
			})
			asOther = asMember(id)
			Eventually(try).WithArguments(bareExport(id, "probe", "shop")).Should(Succeed())
		})

		It("counts annotations as bytes, and lets nothing new in but the one ClusterInfo", func() {
			limit(id, v1alpha1.Quota{Mebibytes: 1})
			var large *v1alpha1.ResourceExport
			for n := range 5 {
				large = bareExport(id, fmt.Sprint("large", n), "shop")
				large.Annotations = map[string]string{"note": strings.Repeat("x", 250_000)}
				Expect(asOther.Create(ctx, large)).To(Succeed())
			}
			small := bareExport(id, "small", "shop")
			Eventually(try, policyLoad).WithArguments(small).Should(beDenied("1 MiB", "spec.quota.mebibytes"))

			info := bareExport(id, "second-info", "")
			info.Spec.Kind = v1alpha1.KindClusterInfo
			Expect(try(info)).To(beDenied("quota"))
			info.Name = names.ClusterInfoExport(id)
			Expect(try(info)).To(Succeed())

			Expect(asOther.Delete(ctx, large)).To(Succeed())
			Eventually(try).WithArguments(small).Should(Succeed())
		})

		It("stores nothing from a forbidden Namespace but a withdrawal", func() {
			earlier := bareExport(id, "earlier", "shop")
			Expect(asOther.Create(ctx, earlier)).To(Succeed())
			member(id).edit(func(m *v1alpha1.MemberCluster) { m.Spec.Namespaces = []string{"open"} })
			forbidden := beDenied("Namespace shop", "add it to spec.namespaces of the MemberCluster "+id)
			Eventually(try, policyLoad).WithArguments(bareExport(id, "new", "shop")).Should(forbidden)
			Expect(try(bareExport(id, "new", "open"))).To(Succeed())
			Expect(try(bareExport(id, "clusterinfo", ""))).To(Succeed())

			update := func(withdrawn bool) error {
				stored := own[v1alpha1.ResourceExport](leader, earlier.Name).get()
				stored.Spec.Withdrawn = withdrawn
				return asOther.Update(ctx, stored)
			}
			// The leader's refusal of this empty export may make an update conflict first.
			Eventually(update).WithArguments(false).Should(forbidden)
			Eventually(update).WithArguments(true).Should(Succeed())
			Eventually(update).WithArguments(false).Should(forbidden)
			Expect(asOther.Delete(ctx, earlier)).To(Succeed())

			By("letting it add a limit to its MemberCluster, and nothing else")
			editOwn := func(change func(*v1alpha1.MemberCluster)) error {
				own := member(id).get()
				change(own)
				return asOther.Update(ctx, own, client.DryRunAll)
			}
			Eventually(editOwn).WithArguments(func(m *v1alpha1.MemberCluster) { m.Spec.Quota.Exports = 5 }).
				Should(Succeed())
			for _, widen := range []func(*v1alpha1.MemberCluster){
				func(m *v1alpha1.MemberCluster) { m.Spec.Namespaces = nil },
				func(m *v1alpha1.MemberCluster) { m.Spec.Namespaces = []string{"open", "shop"} },
				func(m *v1alpha1.MemberCluster) { m.Spec.Quota.Exports = v1alpha1.DefaultQuotaExports + 1 },
				func(m *v1alpha1.MemberCluster) { m.Spec.Quota.Mebibytes = v1alpha1.DefaultQuotaMebibytes + 1 },
				func(m *v1alpha1.MemberCluster) { m.Spec.Drained = true },
				func(m *v1alpha1.MemberCluster) { m.Labels = map[string]string{"trusted": "yes"} },
			} {
				Eventually(editOwn).WithArguments(widen).Should(beDenied("a limit that it lacks"))
			}
			Expect(asOther.Update(ctx, member("west").get(), client.DryRunAll)).To(beDenied("only its own"))

			By("locking nobody out for want of a MemberCluster")
			member(id).remove()
			Eventually(try).WithArguments(bareExport(id, "new", "shop")).Should(Succeed())
		})
	})

	It("lets the Consul sync create no Lease but its own", func() {
		sync := manifests.ConsulSync
		Expect(leader.Admin().Deploy(ctx, manifests.Options{Role: sync})).To(Succeed())
		DeferCleanup(func() { ctl(leader, "undeploy", string(sync)) })
		asSync := clientWith(leader, accountToken(leader, sync.Account()))
		create := func(name string) error {
			lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: home, Name: name}}
			return asSync.Create(ctx, lease, client.DryRunAll)
		}
		Eventually(create).WithArguments("north").Should(beDenied("only its own Lease"))
		Expect(create(names.ConsulElection)).To(Succeed())
	})

	DescribeTable("serves heartbeats apart from exports, each member in its own flow", func(namespace string) {
		name := "heartbeats." + namespace + ".atoll.dev"
		if namespace != home {
			ctl(leader, "deploy", "leader", "-n", namespace)
			in[corev1.ServiceAccount](leader, namespace, "member-east").create(&corev1.ServiceAccount{})
			DeferCleanup(func() {
				ctl(leader, "undeploy", "leader", "-n", namespace)
				policy := "exports." + namespace + ".atoll.dev"
				Expect(in[admissionv1.ValidatingAdmissionPolicy](leader, "", policy).read()).To(BeNil())
				Expect(in[flowcontrolv1.FlowSchema](leader, "", name).read()).To(BeNil())
				Expect(in[flowcontrolv1.PriorityLevelConfiguration](leader, "", name).read()).To(BeNil())
			})
		}
		level := in[flowcontrolv1.PriorityLevelConfiguration](leader, "", name).get()
		schema := in[flowcontrolv1.FlowSchema](leader, "", name).get()
		Expect(schema.Spec.DistinguisherMethod.Type).To(Equal(flowcontrolv1.FlowDistinguisherMethodByUserType))

		token, err := leader.Token(ctx, namespace, "member-east")
		Expect(err).NotTo(HaveOccurred())
		asEast, err := rest.HTTPClientFor(configWith(leader, token))
		Expect(err).NotTo(HaveOccurred())
		// A request gets its level before it is authorized or read, so it need not succeed.
		levelOf := func(method, path string) string {
			request, err := http.NewRequestWithContext(ctx, method, leader.Config.Host+path, nil)
			Expect(err).NotTo(HaveOccurred())
			response, err := asEast.Do(request)
			Expect(err).NotTo(HaveOccurred())
			Expect(response.Body.Close()).To(Succeed())
			return response.Header.Get(flowcontrolv1.ResponseHeaderMatchedPriorityLevelConfigurationUID)
		}
		leases := "/apis/coordination.k8s.io/v1/namespaces/" + namespace + "/leases"
		kinds := "/apis/" + v1alpha1.GroupVersion.String() + "/namespaces/" + namespace
		heartbeats := BeEquivalentTo(level.UID)
		Eventually(levelOf).WithArguments(http.MethodGet, leases+"/east").Should(heartbeats)
		Expect(levelOf(http.MethodPut, leases+"/east")).To(heartbeats)
		Expect(levelOf(http.MethodPost, leases)).To(heartbeats)
		Expect(levelOf(http.MethodGet, leases)).To(heartbeats)
		Expect(levelOf(http.MethodGet, kinds+"/clustersets")).To(heartbeats)
		Expect(levelOf(http.MethodGet, kinds+"/memberclusters/east")).To(heartbeats)

		ordinary := BeEquivalentTo(in[flowcontrolv1.PriorityLevelConfiguration](leader, "", "workload-low").get().UID)
		Expect(levelOf(http.MethodPost, kinds+"/resourceexports")).To(ordinary)
		Expect(levelOf(http.MethodGet, kinds+"/resourceexports")).To(ordinary)
	}, Entry("in the default Namespace", home), Entry("in another", "second-leader"))
})

// bareExport returns a member's export of a Service in a Namespace, with no payload.
func bareExport(id, name, namespace string) *v1alpha1.ResourceExport {
	return &v1alpha1.ResourceExport{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: v1alpha1.DefaultLeaderNamespace, Name: id + "." + name, Labels: export.OwnerLabels(id),
		},
		Spec: v1alpha1.ResourceExportSpec{
			Kind: v1alpha1.KindService, ClusterID: id, ServiceName: v1alpha1.ServiceName{Namespace: namespace},
		},
	}
}
