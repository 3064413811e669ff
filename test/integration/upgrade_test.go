package integration

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"atoll.dev/atoll/internal/ctl/diagnose"
)

var _ = Describe("An upgrade", func() {
	It("changes only the image, and what a flag says", func() {
		deploy := func(args ...string) {
			GinkgoHelper()
			ctl(leader, append([]string{"deploy", "consul-sync", "--wait=false"}, args...)...)
		}
		sync := own[appsv1.Deployment](leader, "atoll-consul-sync")
		container := func() corev1.Container { return sync.get().Spec.Template.Spec.Containers[0] }
		DeferCleanup(func() { ctl(leader, "undeploy", "consul-sync") })
		Expect(ctlFails(leader, "deploy", "consul-sync", "--deny-namespaces", "pay")).To(say("give --image too"))
		deploy("--image", "old", "--deny-namespaces", "pay", "--env", "CONSUL_HTTP_ADDR=consul:8500,CONSUL_HTTP_SSL=1")
		sync.edit(func(d *appsv1.Deployment) {
			d.Spec.Replicas = new(int32(5))
			c := &d.Spec.Template.Spec.Containers[0]
			c.Image = "by-hand"
			c.Env = append(c.Env, corev1.EnvVar{Name: "HTTPS_PROXY", Value: "proxy:3128"})
			c.Resources.Requests = corev1.ResourceList{
				"cpu":    resource.MustParse("2"),
				"memory": resource.MustParse("2Gi"),
			}
		})

		wanted := sync.get().Spec
		for _, image := range []string{"new", "newer"} {
			deploy("--image", image)
			wanted.Template.Spec.Containers[0].Image = image
			Expect(sync.get().Spec).To(Equal(wanted))
		}

		By("giving flags, also for arguments that were edited")
		sync.edit(func(d *appsv1.Deployment) {
			c := &d.Spec.Template.Spec.Containers[0]
			c.Args = append(c.Args, "--zap-log-level", "debug")
		})
		deploy("--allow-namespaces", "shop", "--env", "CONSUL_HTTP_SSL=")
		Expect(container()).To(And(
			HaveField("Image", "newer"),
			HaveField("Args", ContainElements("--deny-namespaces=pay", "--allow-namespaces=shop", "debug")),
			HaveField("Env", ContainElement(HaveField("Name", "CONSUL_HTTP_ADDR"))),
			HaveField("Env", Not(ContainElement(HaveField("Name", "CONSUL_HTTP_SSL")))),
		))
		deploy("--deny-namespaces", "", "--env", "HTTPS_PROXY=other:3128")
		Expect(container().Env).To(ContainElement(corev1.EnvVar{Name: "HTTPS_PROXY", Value: "other:3128"}))
		Expect(container().Args).To(And(ContainElement("debug"), Not(ContainElement(HavePrefix("--deny")))))
	})

	It("shows the difference, moves every installed part and waits, and check sees one that is behind", func() {
		DeferCleanup(func() {
			ctl(leader, "undeploy", "consul-sync")
			Expect(own[appsv1.Deployment](leader, "atoll-leader").Delete(ctx)).To(Succeed())
		})
		ctl(leader, "deploy", "leader", "--wait=false", "--image", "atoll:1.0")
		ctl(leader, "deploy", "consul-sync", "--wait=false", "--image", "atoll:0.9", "--env", "CONSUL_HTTP_ADDR=c:8500")
		versions := findings(leader, "check")
		Eventually(versions).Should(ContainElement(
			finding("versions", "leader", diagnose.Broken, "consul-sync atoll:0.9", "atollctl upgrade")))

		Expect(ctlFails(leader, "upgrade")).To(say("give --image"))
		shown := ctl(leader, "upgrade", "--image", "atoll:1.1", "--dry-run")
		Expect(shown).To(MatchRegexp(`(?s)- +image: atoll:1.0\n\+ +image: atoll:1.1.*image: atoll:0.9`))
		Expect(strings.Count(shown, "Changed: ")).To(Equal(2), shown)
		sync := own[appsv1.Deployment](leader, "atoll-consul-sync")
		image := func() string { return sync.get().Spec.Template.Spec.Containers[0].Image }

		By("stopping at a rollout that does not finish, as none does with no kubelet")
		Expect(ctlFails(leader, "upgrade", "--image", "atoll:1.1", "--timeout", "1s")).To(say("stopped at the leader"))
		Expect(image()).To(Equal("atoll:0.9"))

		ctl(leader, "upgrade", "--image", "atoll:1.1", "--wait=false")
		Eventually(versions).Should(ContainElement(
			finding("versions", "leader", diagnose.Fine, "leader, consul-sync atoll:1.1")))
	})

	It("takes the leader first, finds no difference in this release, and leaves Helm's parts to Helm", func() {
		Expect(ctl(east, "upgrade", "--contexts", "east,leader")).To(And(
			MatchRegexp(`(?s)Upgrading the leader in leader.*Upgrading the member in east`), Not(say("Changed: "))))

		account := own[corev1.ServiceAccount](east, "atoll-member")
		account.annotate("meta.helm.sh/release-name", "atoll")
		DeferCleanup(account.annotate, "meta.helm.sh/release-name", "-")
		Expect(ctlFails(east, "upgrade")).To(say("helm upgrade"))
	})

	It("refuses a Namespace other than the installation's", func() {
		Expect(ctlFails(north, "deploy", "member", "-n", "elsewhere")).To(say("give -n atoll-system"))
	})

	It("installs no agent where it was left out", func() {
		agent := own[corev1.ServiceAccount](north, "atoll-agent")
		namespace := in[corev1.Namespace](north, "", "atoll-system")
		DeferCleanup(func() { ctl(north, "deploy", "member", "--agent") })
		ctl(north, "deploy", "member", "--agent=false")
		ctl(north, "deploy", "member")
		Expect(agent.read()).To(BeNil())
		Expect(namespace.get().Labels).To(HaveKeyWithValue("pod-security.kubernetes.io/enforce", "restricted"))
	})
})
