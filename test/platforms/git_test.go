package platforms

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/harness"
)

// declareNorth applies what the leader's chart has for north with some more values, for the rest of the spec.
func declareNorth(templates []string, values ...string) {
	GinkgoHelper()
	args := []string{"template", "atoll", "config/chart", "-n", v1alpha1.DefaultLeaderNamespace,
		"--kube-version", "1.34.0", "--set", "role=leader,image=atoll", "--set-json", `members={"north":{}}`}
	for _, template := range templates {
		args = append(args, "--show-only", "templates/"+template)
	}
	for _, obj := range must(manifests.Decode([]byte(must(run(leader, "helm", append(args, values...)...))))) {
		Expect(leader.Client.Create(ctx, obj)).To(Succeed())
	}
	DeferCleanup(func() { ctl(leader, "remove", "member", "north", "--wait=false") })
}

// declareSet makes north's ClusterSet, for the rest of the spec.
func declareSet(reference v1alpha1.LeaderReference) {
	GinkgoHelper()
	reference.Server = leader.Config.Host
	declared := &v1alpha1.ClusterSet{Spec: v1alpha1.ClusterSetSpec{ClusterID: "north", Leader: &reference}}
	Expect(harness.Own[v1alpha1.ClusterSet](north, sandbox.SetName).Create(ctx, declared)).To(Succeed())
	DeferCleanup(func() { ctl(north, "leave", "--wait=false") })
}

func tokenOf(c *sandbox.Cluster, account string, life time.Duration, audiences ...string) string {
	GinkgoHelper()
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		Audiences: audiences, ExpirationSeconds: new(int64(life.Seconds())),
	}}
	stored := must(harness.Own[corev1.ServiceAccount](c, account).Get(ctx))
	Expect(c.Client.SubResource("token").Create(ctx, stored, request)).To(Succeed())
	return request.Status.Token
}

// trustNorth has the leader's API server take the tokens of north's controller, as docs/gitops.md shows.
func trustNorth() {
	GinkgoHelper()
	create(harness.In[rbacv1.ClusterRoleBinding](north, "", "discovery"), &rbacv1.ClusterRoleBinding{
		RoleRef:  rbacv1.RoleRef{Kind: "ClusterRole", Name: "system:service-account-issuer-discovery"},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.GroupKind, Name: "system:unauthenticated"}},
	})
	trust := trustNobody + fmt.Sprintf(`jwt:
- issuer: {url: %q, audiences: [%s], certificateAuthority: %s}
  claimMappings: {username: {claim: sub, prefix: "north:"}}
`, north.Config.Host+"/", v1alpha1.LeaderAudience, strconv.Quote(string(north.Config.CAData)))
	Expect(os.WriteFile(authentication, []byte(trust), 0o600)).To(Succeed())
	leader.APIServer.Kill() // It would take a minute to read the file again.
	Expect(leader.APIServer.Start(ctx)).To(Succeed())
}

var _ = Describe("A member that is declared in Git", func() {
	It("keeps its renewed token when a tool puts the first one back", func() {
		declareNorth([]string{"set.yaml"})
		first := []byte(tokenOf(leader, names.MemberAccount("north"), 10*time.Minute))
		secret := harness.Own[corev1.Secret](north, "from-git")
		create(secret, &corev1.Secret{Data: map[string][]byte{"token": first, "ca.crt": leader.Config.CAData}})
		declareSet(v1alpha1.LeaderReference{SecretName: "from-git"})
		Eventually(secret.Get).WithArguments(ctx).
			Should(HaveField("Data", HaveKeyWithValue("token", Not(Equal(first)))))
		renewed := harness.Own[corev1.Secret](north, names.RenewedToken)
		kept := must(renewed.Get(ctx))

		Expect(secret.Edit(ctx, func(s *corev1.Secret) { s.Data["token"] = first })).To(Succeed())
		hoursLeft := func() (float64, error) {
			const series = `atoll_member_credential_expiry_timestamp_seconds{credential="token"}`
			at, err := harness.Metric(ctx, north.Controllers[0], series)
			return time.Until(time.Unix(int64(at), 0)).Hours(), err
		}
		Consistently(hoursLeft, 2*time.Second).Should(BeNumerically(">", 23))
		Expect(renewed.Get(ctx)).To(HaveField("ResourceVersion", kept.ResourceVersion))

		By("taking another token from Git at once")
		Expect(secret.Edit(ctx, func(s *corev1.Secret) { s.Data["token"] = []byte("mistyped") })).To(Succeed())
		Eventually(connection(north)).Should(HavePrefix(v1alpha1.ReasonAccessDenied))
		ctl(north, "leave", "--wait=false")
		Expect(renewed.Get(ctx)).To(BeNil())
	})

	It("needs no secret with a projected token, and has only its own account's rights", func() {
		const user = "north:system:serviceaccount:atoll-system:atoll-member"
		declareNorth([]string{"set.yaml", "users.yaml"}, "--set", "memberUsers.north="+user)
		projected := tempFile(tokenOf(north, "atoll-member", time.Hour, v1alpha1.LeaderAudience))
		usual := north.Controllers[0]
		usual.Stop()
		DeferCleanup(usual.Start, ctx)
		replica := set.AddReplica(north, "--projected-token-file", projected)
		DeferCleanup(replica.Stop)
		Expect(replica.Start(ctx)).To(Succeed())

		declareSet(v1alpha1.LeaderReference{ProjectedToken: true, CA: string(leader.Config.CAData)})
		Eventually(connection(north)).Should(ContainSubstring("trusts this cluster's issuer"))
		trustNorth()
		Eventually(connection(north)).Should(beConnected)
		Eventually(harness.Own[v1alpha1.ClusterInfoImport](north, "east").Get).WithArguments(ctx).ShouldNot(BeNil())

		mayActAs := func(account string) bool {
			answer, _ := run(leader, "kubectl", "--as", user, "-n", v1alpha1.DefaultLeaderNamespace,
				"auth", "can-i", "impersonate", "serviceaccounts/"+account) // It fails if the answer is no.
			return strings.TrimSpace(answer) == "yes"
		}
		Expect(mayActAs("member-north")).To(BeTrue())
		Expect(mayActAs("member-east")).To(BeFalse())

		By("leaving, with a token that atollctl asks for, and being removed")
		Expect(ctl(north, "leave")).To(ContainSubstring("still trusts this cluster"))
		Expect(harness.Own[v1alpha1.MemberCluster](leader, "north").Get(ctx)).
			To(HaveField("Status.State", v1alpha1.MemberLeft))
		ctl(leader, "remove", "member", "north", "--wait=false")
		Eventually(mayActAs).WithArguments("member-north").Should(BeFalse())
	})
})
