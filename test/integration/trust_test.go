package integration

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/names"
)

var _ = Describe("A member's real token", func() {
	const home = v1alpha1.DefaultLeaderNamespace
	var asEast client.Client
	beForbidden := MatchError(apierrors.IsForbidden, "IsForbidden")
	BeforeEach(func() {
		config := rest.AnonymousClientConfig(leader.Config)
		config.BearerToken = string(own[corev1.Secret](east, names.JoinSecret).get().Data[v1alpha1.SecretKeyToken])
		direct, err := client.New(config, client.Options{Scheme: kube.Scheme})
		Expect(err).NotTo(HaveOccurred())
		asEast = direct
	})

	DescribeTable("writes nothing of anyone else's, by any verb", func(widened bool) {
		if widened {
			everything := rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"*"}}
			own[rbacv1.Role](leader, "too-much").create(&rbacv1.Role{Rules: []rbacv1.PolicyRule{everything}})
			own[rbacv1.RoleBinding](leader, "too-much").create(&rbacv1.RoleBinding{
				RoleRef:  rbacv1.RoleRef{Kind: "Role", Name: "too-much"},
				Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Name: "member-east"}},
			})
			Eventually(func() error {
				return asEast.List(ctx, &corev1.SecretList{}, client.InNamespace(home))
			}).Should(Succeed())
		}
		for _, obj := range []client.Object{
			gatewayExport("west").get(),
			own[coordinationv1.Lease](leader, "west").get(),
			electionLease(leader).get(),
			own[v1alpha1.ResourceImport](leader, names.ClusterInfoImport("east")).get(),
			member("west").get(),
			member("east").get(),
			clusterSet(leader).get(),
		} {
			By(kube.KindOf(obj) + " " + obj.GetName())
			Eventually(func() error {
				Expect(leader.Client.Get(ctx, client.ObjectKeyFromObject(obj), obj)).To(Succeed())
				obj.SetLabels(export.OwnerLabels("east"))
				return asEast.Update(ctx, obj, client.DryRunAll) // A heartbeat may make it conflict first.
			}).Should(beForbidden)
			relabel := []byte(`{"metadata":{"labels":{"atoll.dev/cluster-id":"east"}}}`)
			patch := client.RawPatch(types.MergePatchType, relabel)
			Expect(asEast.Patch(ctx, obj, patch)).To(beForbidden)
			Expect(asEast.Delete(ctx, obj)).To(beForbidden)
			byName := client.MatchingFields{"metadata.name": obj.GetName()}
			Expect(asEast.DeleteAllOf(ctx, obj, client.InNamespace(home), byName)).To(beForbidden)
			if kind := kube.KindOf(obj); kind != "Lease" && kind != "ResourceImport" {
				Expect(asEast.Status().Update(ctx, obj)).To(beForbidden)
			}
			obj.SetResourceVersion("")
			obj.SetName(obj.GetName() + "x")
			Expect(asEast.Create(ctx, obj)).To(beForbidden)
		}
		Expect(asEast.Status().Update(ctx, gatewayExport("east").get())).To(beForbidden)
		for _, account := range []string{"member-west", "atoll-leader"} {
			other := own[corev1.ServiceAccount](leader, account).get()
			Expect(asEast.SubResource("token").Create(ctx, other, &authenticationv1.TokenRequest{})).To(beForbidden)
		}
	}, Entry("under the shipped RBAC", false), Entry("even if RBAC allows it everything", true))

	DescribeTable("cannot make its own export", func(spoil func(*v1alpha1.ResourceExport)) {
		export := gatewayExport("east").get()
		Expect(asEast.Update(ctx, export, client.DryRunAll)).To(Succeed())
		spoil(export)
		Expect(asEast.Update(ctx, export)).To(beForbidden)
		export.Name, export.ResourceVersion = "east.other", ""
		Expect(asEast.Create(ctx, export)).To(beForbidden)
	},
		Entry("claim to be a peer's", func(e *v1alpha1.ResourceExport) { e.Spec.ClusterID = "west" }),
		Entry("bear a peer's label", func(e *v1alpha1.ResourceExport) { e.Labels = export.OwnerLabels("west") }),
		Entry("bear no label", func(e *v1alpha1.ResourceExport) { e.Labels = nil }),
		Entry("hang on a finalizer", func(e *v1alpha1.ResourceExport) { e.Finalizers = []string{"example.com/hold"} }),
		Entry("have an owner", func(e *v1alpha1.ResourceExport) {
			e.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "owner", UID: "1"}}
		}),
	)

	It("reads no Secret, and renews itself for a bounded time only", func() {
		Expect(asEast.List(ctx, &corev1.SecretList{}, client.InNamespace(home))).To(beForbidden)
		renew := func(seconds int64) error {
			return asEast.SubResource("token").Create(ctx, own[corev1.ServiceAccount](leader, "member-east").get(),
				&authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: &seconds}})
		}
		Expect(renew(7 * 24 * 3600)).To(Succeed())
		Expect(renew(7*24*3600 + 1)).To(beForbidden)
	})

	It("does not join under another member's ID", func() {
		invite("north")
		path := invite("south")
		file := readJoinFile(path)
		file.ClusterID = "north"
		writeJoinFile(path, file)
		Expect(ctlFails(north, "join", "-f", path)).To(say("member-south, not of the member north"))
		expectNoMembership(north)
	})

	It("is renewed before it runs out, and status warns if it cannot be", func() {
		cart := newService()
		cart.serve(east, 1)
		cart.serve(west, 1)
		history := cart.history(west)
		secret := own[corev1.Secret](west, names.JoinSecret)
		path := invite("west", "--ttl", "10m")
		own[rbacv1.RoleBinding](leader, names.MemberRenewal("west")).remove()
		secret.edit(func(s *corev1.Secret) {
			s.Data[v1alpha1.SecretKeyToken] = []byte(readJoinFile(path).Token + "\n")
		})
		Eventually(clusterSet(west).read).Should(haveReason(
			v1alpha1.ConditionCredentialFresh, v1alpha1.ReasonTokenExpiring, "runs out at", "forbidden"))
		Expect(ctlFails(west, "status")).To(say("TokenExpiring"))

		short := []byte(readJoinFile(invite("west", "--ttl", "10m")).Token)
		secret.edit(func(s *corev1.Secret) { s.Data[v1alpha1.SecretKeyToken] = short })
		renewed := HaveKeyWithValue(v1alpha1.SecretKeyToken, Not(Equal(short)))
		Eventually(secret.read, "1m").Should(HaveField("Data", renewed))
		Eventually(clusterSet(west).read).Should(haveTrue(v1alpha1.ConditionCredentialFresh))
		cart.scale(east, 1, 2)
		Eventually(cart.routed(west)).Should(HaveLen(3))
		Expect(history()).To(HaveEach(ContainElement(east.PodIP(1))))
	})

	It("is picked up live when it or the CA is replaced, and the old one's end removes nothing", func() {
		cart := newService()
		cart.serve(east, 1)
		history := cart.history(west)
		secret := own[corev1.Secret](west, names.JoinSecret)
		trust := func(ca []byte) { secret.edit(func(s *corev1.Secret) { s.Data[v1alpha1.SecretKeyCA] = ca }) }
		DeferCleanup(trust, leader.Config.CAData)
		trust(north.Config.CAData)
		untrusted := haveReason(v1alpha1.ConditionConnected, v1alpha1.ReasonUntrustedLeader)
		Eventually(clusterSet(west).read).Should(untrusted)
		trust(slices.Concat(north.Config.CAData, leader.Config.CAData))
		Eventually(clusterSet(west).read).Should(haveTrue(v1alpha1.ConditionConnected))

		// A token from a Secret never runs out. Without a controller manager, one of ten years stands in for it.
		lasting := []byte(readJoinFile(invite("west", "--ttl", "87600h")).Token)
		secret.edit(func(s *corev1.Secret) { s.Data[v1alpha1.SecretKeyToken] = lasting })
		cart.scale(east, 1, 2)
		Eventually(cart.routed(west)).Should(HaveLen(2))
		Consistently(secret.read).Should(HaveField("Data", HaveKeyWithValue(v1alpha1.SecretKeyToken, lasting)))
		Expect(history()).To(HaveEach(ContainElement(east.PodIP(1))))
	})
})
