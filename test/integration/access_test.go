package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/membership/join"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/sandbox"
)

var beUnauthorized = MatchError(apierrors.IsUnauthorized, "IsUnauthorized")

func tokenOf(c *sandbox.Cluster) string {
	return string(own[corev1.Secret](c, names.JoinSecret).get().Data[v1alpha1.SecretKeyToken])
}

func leaderClient(token string) client.Client {
	GinkgoHelper()
	config := rest.AnonymousClientConfig(leader.Config)
	config.BearerToken = token
	direct, err := client.New(config, client.Options{Scheme: kube.Scheme, Mapper: leader.Client.RESTMapper()})
	Expect(err).NotTo(HaveOccurred())
	return direct
}

// renew has a member's token get itself another.
func renew(id, token string) (string, error) {
	credentials := join.Credentials{ClusterID: id, Namespace: v1alpha1.DefaultLeaderNamespace}
	renewed, err := credentials.NewToken(ctx, leaderClient(token))
	return renewed.Token, err
}

// expectRefusal is quick for a token that was never used, since the API server cannot remember that one as good.
func expectRefusal(id, token string) {
	GinkgoHelper()
	Eventually(func() error {
		_, err := renew(id, token)
		return err
	}).Should(beUnauthorized)
}

var _ = Describe("Access", func() {
	It("by a join file ends with the join, and the member's own with leave", func() {
		unused := readJoinFile(invite("north")).Token
		path := invite("north")
		DeferCleanup(func() { ctl(north, "leave", noWait) })
		ctl(north, "join", "-f", path)
		traded := tokenOf(north)
		Expect(traded).NotTo(Equal(readJoinFile(path).Token))
		expectRefusal("north", unused)

		By("repeating the join, which spares a newer file")
		newer := readJoinFile(invite("north")).Token
		expired := readJoinFile(path)
		expired.ExpiresAt = "2020-01-02T15:04:05Z"
		writeJoinFile(path, expired)
		ctl(north, "join", "-f", path)
		Expect(tokenOf(north)).To(Equal(traded))
		renewed, err := renew("north", newer)
		Expect(err).NotTo(HaveOccurred())

		Expect(ctl(north, "leave", noWait)).NotTo(say("stays valid"))
		expectRefusal("north", renewed)
	})

	It("has ended for good when leave or remove member returns", slow, func() {
		path := invite("north")
		ctl(north, "join", "-f", path)
		expectRefusal("north", readJoinFile(path).Token)
		ctl(north, "join", "-f", path)
		old := tokenOf(north)
		ctl(north, "leave")
		Expect(member("north").read()).To(beInState(v1alpha1.MemberLeft))
		path = invite("north")
		Expect(renew("north", old)).Error().To(beUnauthorized)

		ctl(north, "join", "-f", path)
		old = tokenOf(north)
		ctl(leader, "remove", "member", "north")
		invite("north")
		Expect(renew("north", old)).Error().To(beUnauthorized)

		By("repeating a command that was cut short")
		ctl(north, "leave", noWait)
		ctl(north, "join", "-f", invite("north"))
		old = tokenOf(north)
		ctl(leader, "delete", "membertoken", "north", noWait)
		ctl(leader, "delete", "membertoken", "north")
		invite("north")
		Expect(renew("north", old)).Error().To(beUnauthorized)
		ctl(north, "leave", noWait)
	})

	It("of a member that an earlier release admitted can be ended once the leader is upgraded", slow, func() {
		path := invite("north")
		role := own[rbacv1.Role](leader, names.MemberRenewal("north"))
		role.edit(func(r *rbacv1.Role) { r.Rules = r.Rules[:1] })
		DeferCleanup(func() { ctl(north, "leave", noWait) })
		Expect(ctl(north, "join", "-f", path)).To(say("stays valid", "Upgrade the leader"))
		ctl(leader, "deploy", "leader")
		Expect(ctl(north, "join", "-f", path)).NotTo(say("stays valid"))

		By("joining with a file whose token is bound to nothing")
		file := readJoinFile(path)
		var err error
		file.Token, err = leader.Token(ctx, v1alpha1.DefaultLeaderNamespace, "member-north")
		Expect(err).NotTo(HaveOccurred())
		writeJoinFile(path, file)
		Expect(ctl(north, "join", "-f", path)).To(say("stays valid", "Delete the file"))
		Expect(tokenOf(north)).To(Equal(file.Token))
	})

	It("cannot be ended by another member, even if RBAC allows that", func() {
		invite("north")
		own[rbacv1.Role](leader, "deleter").create(&rbacv1.Role{Rules: []rbacv1.PolicyRule{{
			APIGroups: []string{""}, Resources: []string{"secrets", "serviceaccounts"}, Verbs: []string{"*"},
		}}})
		own[rbacv1.RoleBinding](leader, "deleter").create(&rbacv1.RoleBinding{
			RoleRef:  rbacv1.RoleRef{Kind: "Role", Name: "deleter"},
			Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Name: "member-east"}},
		})
		asEast := leaderClient(tokenOf(east))
		for _, obj := range []client.Object{
			own[corev1.ServiceAccount](leader, "member-north").get(),
			own[corev1.Secret](leader, names.MemberInvitation("north")).get(),
		} {
			Eventually(func() error { return asEast.Delete(ctx, obj) }).Should(MatchError(say("only its own")))
		}
	})
})

var _ = Describe("A removed member", func() {
	var cart service
	BeforeEach(func() {
		cart = newService()
		joinNorth()
		cart.serve(north, 1)
		cart.serve(east, 1)
		Eventually(cart.routed(north)).Should(HaveLen(2))
	})

	It("cleans up if it runs, but not for a mere 403, nor for a notice that it did not see given", func() {
		own[rbacv1.RoleBinding](leader, "member-north").remove()
		Eventually(clusterSet(north).read).Should(haveReason(v1alpha1.ConditionConnected, v1alpha1.ReasonAccessDenied))
		member("north").edit(func(m *v1alpha1.MemberCluster) {
			metav1.SetMetaDataAnnotation(&m.ObjectMeta, v1alpha1.AnnotationRemovedAt, "2020-01-02T15:04:05Z")
		})
		invite("north")
		Eventually(clusterSet(north).read).Should(haveTrue(v1alpha1.ConditionConnected))
		Eventually(member("north").read).Should(beInState(v1alpha1.MemberReady))
		ctl(leader, "drain", "north")
		Eventually(clusterSet(north).read).Should(HaveField("Status.Drained", true))
		Expect(cart.routed(north)()).To(ContainElement(east.PodIP(1)))

		Expect(ctl(leader, "remove", "member", "north", noWait)).To(say("It has heard of that"))
		expectNoMembership(north)
		cart.expectGone(north)
		Eventually(cart.routed(west)).Should(ConsistOf(pods(east, 1, 1)))
		Expect(clusterSet(west).read()).To(haveTrue(v1alpha1.ConditionConnected))
	})

	It("gets no traffic when a backup brings it back, until it is admitted anew", early, func() {
		Expect(set.BackUp()).To(Succeed())
		mend := cut(north)
		ctl(leader, "remove", "member", "north", noWait)
		rememberNorth := HaveField("Status.Removals", ContainElement(HaveField("ClusterID", "north")))
		for _, c := range []*sandbox.Cluster{east, west} {
			Eventually(clusterSet(c).read).Should(rememberNorth)
		}
		Eventually(cart.routed(west)).Should(ConsistOf(pods(east, 1, 1)))
		history := cart.history(west)
		start := kill(west.Controllers...)
		Expect(set.Restore(ctx)).To(Succeed())
		start()
		mend()
		status := func() string {
			output, _ := set.Ctl(ctx, leader, "status") // Its exit status follows from what it prints.
			return output
		}
		Eventually(status).Should(say("north was removed, according to east, west", "atollctl remove member north"))
		Eventually(clusterSet(north).read).Should(haveTrue(v1alpha1.ConditionConnected))
		Consistently(history, lease).Should(HaveEach(Not(ContainElement(north.PodIP(1)))))
		Expect(gatewayImport(west, "north").read()).To(BeNil())

		invite("north")
		Eventually(cart.routed(west)).Should(HaveLen(2))
		Eventually(status).ShouldNot(say("was removed"))
	})

	It("is not made by another member's word", func() {
		history := cart.history(west)
		cut(east) // Its next heartbeat would take the word back.
		own[coordinationv1.Lease](leader, "east").edit(func(l *coordinationv1.Lease) {
			metav1.SetMetaDataAnnotation(&l.ObjectMeta, v1alpha1.AnnotationRemovedPeers, "north")
		})
		Consistently(history, time.Second).Should(HaveEach(ContainElement(north.PodIP(1))))
		Expect(clusterSet(north).read()).To(haveTrue(v1alpha1.ConditionConnected))
	})
})

// installUninstallHook makes the chart's hook in north. There is no kubelet, so the result runs the Job's command.
func installUninstallHook() (run func() string) {
	GinkgoHelper()
	const home = v1alpha1.DefaultMemberNamespace
	printed, err := exec.Command("../../bin/helm", "template", "atoll", "../../config/chart", "-n", home,
		"--kube-version", "1.34.0", "--set", "role=member,image=atoll", "-s", "templates/uninstall.yaml").Output()
	Expect(err).NotTo(HaveOccurred())
	objects, err := manifests.Decode(printed)
	Expect(err).NotTo(HaveOccurred())
	for _, obj := range objects {
		Expect(north.Client.Create(ctx, obj)).To(Succeed())
		DeferCleanup(func() error {
			return north.Client.Delete(ctx, obj, client.PropagationPolicy(metav1.DeletePropagationBackground))
		})
	}

	pod := own[batchv1.Job](north, "atoll-uninstall").get().Spec.Template.Spec
	token, err := north.Token(ctx, home, pod.ServiceAccountName)
	Expect(err).NotTo(HaveOccurred())
	kubeconfig, err := clientcmd.LoadFromFile(north.Kubeconfig)
	Expect(err).NotTo(HaveOccurred())
	for name := range kubeconfig.AuthInfos {
		kubeconfig.AuthInfos[name] = &clientcmdapi.AuthInfo{Token: token}
	}
	path := filepath.Join(GinkgoT().TempDir(), "kubeconfig")
	Expect(clientcmd.WriteToFile(*kubeconfig, path)).To(Succeed())
	return func() string {
		GinkgoHelper()
		cmd := exec.CommandContext(ctx, set.Atoll, pod.Containers[0].Args...)
		cmd.Env = append(os.Environ(), "KUBECONFIG="+path, "GORACE=atexit_sleep_ms=0")
		output, err := cmd.CombinedOutput()
		Expect(err).NotTo(HaveOccurred(), string(output))
		return string(output)
	}
}

var _ = Describe("The chart's uninstall hook", func() {
	It("leaves the set and removes the imports, but only in an uninstall", func() {
		runHook := installUninstallHook()
		cart := newService()
		joinNorth()
		cart.serve(east, 1)
		Eventually(cart.routed(north)).Should(HaveLen(1))
		labels := map[string]string{"app": "atoll"}
		controller := own[appsv1.Deployment](north, "atoll-member")
		controller.create(&appsv1.Deployment{Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "atoll", Image: "atoll"}}},
			},
		}})
		Expect(runHook()).To(say("not being uninstalled"))
		Expect(clusterSet(north).read()).NotTo(BeNil())

		kill(north.Controllers...)
		record := own[corev1.Secret](north, "sh.helm.release.v1.atoll.v1")
		record.create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{
			Labels: map[string]string{"owner": "helm", "name": "atoll", "status": "uninstalling"},
		}})
		Expect(runHook()).To(And(say("has left the set"), Not(say("run this on the leader"))))
		expectNoMembership(north)
		cart.expectGone(north)
		Eventually(member("north").read).Should(beInState(v1alpha1.MemberLeft))

		By("running again once the release has gone")
		record.remove()
		controller.remove()
		Expect(runHook()).To(say("no member of a set"))
	})
})
