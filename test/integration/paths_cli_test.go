package integration

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/diagnose"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/sandbox"
)

var (
	bothPaths = []v1alpha1.Path{v1alpha1.PathTunnel, v1alpha1.PathProxy}
	onlyProxy = []v1alpha1.Path{v1alpha1.PathProxy}
)

// The leader's cluster has no member installed, so each of these begins with a new install there.
var _ = Describe("deploy member", func() {
	const home = v1alpha1.DefaultMemberNamespace
	var (
		namespace object[corev1.Namespace, *corev1.Namespace]
		agent     object[appsv1.DaemonSet, *appsv1.DaemonSet]
		proxy     object[appsv1.Deployment, *appsv1.Deployment]
	)
	deploying := func(flags ...string) []string {
		return append([]string{"deploy", "member", noWait, "--image", "atoll:1"}, flags...)
	}
	level := func() string { return namespace.get().Labels[manifests.PodSecurityLabel] }
	// leaveState makes what a member's controller and its proxies would have. The result expects it to be gone.
	leaveState := func() (expectGone func()) {
		key := in[corev1.Secret](leader, home, names.ProxySecret)
		lease := in[coordinationv1.Lease](leader, home, names.ProxyLease("a"))
		key.create(&corev1.Secret{})
		lease.create(&coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Labels: converge.OwnedBy(v1alpha1.ManagedByProxy)},
		})
		return func() {
			GinkgoHelper()
			Expect(key.read()).To(BeNil())
			Expect(lease.read()).To(BeNil())
			Expect(proxy.read()).To(BeNil())
			Expect(in[corev1.Service](leader, home, names.Proxy).read()).To(BeNil())
			Expect(in[rbacv1.ClusterRole](leader, "", names.Proxy).read()).To(BeNil())
		}
	}

	BeforeEach(func() {
		namespace = in[corev1.Namespace](leader, "", home)
		agent = in[appsv1.DaemonSet](leader, home, names.Agent)
		proxy = in[appsv1.Deployment](leader, home, names.Proxy)
		DeferCleanup(func() {
			ctl(leader, "undeploy", "member", noWait)
			// No controller of Namespaces runs here.
			ending := namespace.get()
			ending.Spec.Finalizers = nil
			Expect(leader.Client.SubResource("finalize").Update(ctx, ending)).To(Succeed())
			Eventually(namespace.read).Should(BeNil())
			for _, plural := range []string{mcs.ServiceExportPluralName, mcs.ServiceImportPluralName} {
				crd := in[extv1.CustomResourceDefinition](leader, "", plural+"."+mcs.GroupName)
				crd.remove()
				Eventually(crd.read).Should(BeNil())
			}
		})
	})

	It("installs both paths, keeps the proxy's own settings in an upgrade, and is undone whole", func() {
		ctl(leader, deploying()...)
		Expect(agent.read()).NotTo(BeNil())
		Expect(level()).To(Equal("privileged"))

		service := in[corev1.Service](leader, home, names.Proxy)
		service.edit(func(s *corev1.Service) { s.Spec.Type = corev1.ServiceTypeNodePort })
		proxy.edit(func(d *appsv1.Deployment) {
			d.Spec.Replicas = new(int32(5))
			c := &d.Spec.Template.Spec.Containers[0]
			c.Args = append(c.Args, "--max-connections=100")
			c.Env = append(c.Env, corev1.EnvVar{Name: "HTTPS_PROXY", Value: "egress:3128"})
		})
		in[appsv1.Deployment](leader, home, manifests.Member.Account()).edit(func(d *appsv1.Deployment) {
			c := &d.Spec.Template.Spec.Containers[0]
			c.Args = append(c.Args, "--zap-log-level=debug")
			c.Env = append(c.Env, corev1.EnvVar{Name: "GOGC", Value: "50"})
		})
		wanted, wantedService := proxy.get().Spec, service.get().Spec
		for _, image := range []string{"atoll:2", "atoll:3"} {
			ctl(leader, deploying("--image", image)...)
			wanted.Template.Spec.Containers[0].Image = image
			Expect(proxy.get().Spec).To(Equal(wanted))
			Expect(service.get().Spec).To(Equal(wantedService))
		}

		expectGone := leaveState()
		ctl(leader, "undeploy", "member", noWait)
		expectGone()
	})

	It("adds and removes a path only when it is told to", func() {
		ctl(leader, deploying("--paths", " Tunnel")...)
		ctl(leader, deploying()...)
		Expect(proxy.read()).To(BeNil())

		ctl(leader, "deploy", "member", noWait, "--paths", "PROXY")
		ctl(leader, deploying()...)
		Expect(proxy.get().Spec.Template.Spec.Containers[0].Image).To(Equal("atoll:1"))
		Expect(agent.read()).To(BeNil())
		Expect(in[rbacv1.ClusterRole](leader, "", names.Agent).read()).To(BeNil())
		Expect(level()).To(Equal("restricted"))

		By("choosing about the agent alone")
		ctl(leader, deploying("--agent")...)
		Expect(agent.read()).NotTo(BeNil())
		ctl(leader, deploying("--agent=false")...)
		Expect(agent.read()).To(BeNil())
		Expect(proxy.read()).NotTo(BeNil())
		Expect(ctlFails(leader, deploying("--agent", "--paths", "proxy")...)).To(say("none of the others"))

		expectGone := leaveState()
		ctl(leader, deploying("--paths", "none")...)
		expectGone()
	})

	It("leaves the agent out where no Node has spec.podCIDRs, and check raises no alarm", func() {
		node(leader, "bare").create(&corev1.Node{})
		Eventually(findings(leader, "check", "-f", invite("north"))).Should(beWhole)
		Expect(ctl(leader, deploying()...)).To(say("no Node has spec.podCIDRs", "the agent is left out"))
		ctl(leader, deploying()...)
		Expect(agent.read()).To(BeNil())
		Expect(proxy.read()).NotTo(BeNil())
		Expect(level()).To(Equal("restricted"))
		Expect(output(leader, deploying("--paths", "tunnel")...)()).To(say("keep the proxy"))
	})

	It("names --paths proxy where the platform refuses the agent", func() {
		in[admissionv1.ValidatingAdmissionPolicy](leader, "", "platform").create(&admissionv1.ValidatingAdmissionPolicy{
			Spec: admissionv1.ValidatingAdmissionPolicySpec{
				MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{
					RuleWithOperations: admissionv1.RuleWithOperations{
						Operations: []admissionv1.OperationType{admissionv1.Create},
						Rule: admissionv1.Rule{
							APIGroups: []string{"apps"}, APIVersions: []string{"v1"}, Resources: []string{"daemonsets"},
						},
					},
				}}},
				Validations: []admissionv1.Validation{{Expression: "false", Message: "no host network"}},
			},
		})
		binding := in[admissionv1.ValidatingAdmissionPolicyBinding](leader, "", "platform")
		binding.create(&admissionv1.ValidatingAdmissionPolicyBinding{
			Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
				PolicyName: "platform", ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
			},
		})
		refusal := func() error { return leader.Client.Create(ctx, agentDaemonSet("default"), client.DryRunAll) }
		Eventually(refusal).Should(MatchError(say("no host network")))

		Expect(ctlFails(leader, deploying()...)).To(say("no host network", "--paths proxy"))
		ctl(leader, deploying("--paths", "proxy")...)
		Expect(proxy.read()).NotTo(BeNil())
		Expect(level()).To(Equal("restricted"))

		binding.remove()
		Eventually(refusal).Should(Succeed())
	})
})

func agentDaemonSet(namespace string) *appsv1.DaemonSet {
	GinkgoHelper()
	objects, err := manifests.Everything(manifests.Agent, namespace)
	Expect(err).NotTo(HaveOccurred())
	return objects[len(objects)-1].(*appsv1.DaemonSet)
}

// deployProxy gives a cluster the proxy's manifests for the rest of the spec. No kubelet runs its Pods.
func deployProxy(c *sandbox.Cluster) {
	GinkgoHelper()
	a := c.Admin()
	a.Wait = 0
	image := agentDaemonSet(a.Namespace).Spec.Template.Spec.Containers[0].Image // `check` compares the two.
	Expect(a.Deploy(ctx, manifests.Options{Role: manifests.Proxy, Image: image})).To(Succeed())
	DeferCleanup(func() error { return a.Undeploy(ctx, manifests.Proxy) })
}

var _ = Describe("join", func() {
	spec := func() v1alpha1.ClusterSetSpec { return clusterSet(north).get().Spec }
	// joining is joinNorth with the output.
	joining := func(flags ...string) string {
		GinkgoHelper()
		file := invite("north")
		DeferCleanup(func() { ctl(north, "leave", noWait) })
		return ctl(north, append([]string{"join", "-f", file}, flags...)...)
	}
	deployAgent := func() {
		own[appsv1.DaemonSet](north, names.Agent).create(agentDaemonSet(v1alpha1.DefaultMemberNamespace))
	}

	It("leaves spec.paths out where the proxy is not deployed", func() {
		Expect(joining()).To(say("the proxy is not deployed"))
		Expect(spec().Paths).To(BeEmpty())
		Expect(ctlFails(north, "rotate", "proxy-key")).To(say("does not offer the Proxy path"))
	})

	DescribeTable("offers the paths that can work, and says why", func(set func(), want []v1alpha1.Path, why string) {
		deployProxy(north)
		set()
		Expect(joining()).To(say(why, "Offering the Proxy path"))
		Expect(spec().Paths).To(Equal(want))
	},
		Entry("both", deployAgent, bothPaths, "Offering the Tunnel path"),
		Entry("with no agent", func() {}, onlyProxy, "the agent is not deployed"),
		Entry("with another member's Pod CIDRs", func() {
			deployAgent()
			node(north, "stray").create(&corev1.Node{Spec: corev1.NodeSpec{PodCIDRs: []string{"10.102.7.0/24"}}})
			noAlarm := finding("CIDRs", "north", diagnose.Fine, "the Proxy path needs none", "overlap those of west")
			againstWest := findings(north, "check", "--contexts", "north,west")
			Eventually(againstWest).Should(And(beWhole, ContainElement(noAlarm)))
		}, onlyProxy, "the member west holds 10.102.7.0/24"),
		Entry("with a CNI that ignores spec.podCIDRs", func() {
			deployAgent()
			pod := &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.DefaultMemberNamespace, Name: "stray"},
				Spec:       agentDaemonSet(v1alpha1.DefaultMemberNamespace).Spec.Template.Spec,
			}
			pod.Spec.NodeName, pod.Spec.HostNetwork = north.Node(1).Name, false
			Expect(north.Client.Create(ctx, pod)).To(Succeed())
			DeferCleanup(func() error { return north.Client.Delete(ctx, pod, client.GracePeriodSeconds(0)) })
			pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, PodIPs: []corev1.PodIP{{IP: "192.168.7.7"}}}
			Expect(north.Client.Status().Update(ctx, pod)).To(Succeed())
		}, onlyProxy, "192.168.7.7, outside spec.podCIDRs"),
	)

	It("keeps a member's paths and addresses unless a flag is given, whoever has set them", func() {
		deployProxy(north)
		file := invite("north")
		Expect(ctlFails(north, "join", "-f", file, "--paths", "none")).To(say("use tunnel, proxy"))
		Expect(ctlFails(north, "join", "-f", file, "--proxy-addresses", "north:0")).To(say("1 to 65535"))
		expectNoMembership(north)

		Expect(joining("--paths", "tunnel")).To(say("Offering these paths: Tunnel."))
		clusterSet(north).edit(func(s *v1alpha1.ClusterSet) {
			s.Spec.Paths, s.Spec.Proxy.Addresses = bothPaths, []string{"127.0.0.1:4873"}
		})
		Expect(joining()).To(say("will dial this cluster's proxy at 127.0.0.1:4873"))
		Expect(spec().Paths).To(Equal(bothPaths))
		Expect(ctl(north, "leave", "--dry-run")).To(say("paths=Tunnel,Proxy", "proxy.addresses=127.0.0.1:4873"))

		joining("--paths", "tunnel", "--proxy-addresses", "")
		Expect(spec()).To(And(HaveField("Paths", ConsistOf(v1alpha1.PathTunnel)), HaveField("Proxy", BeZero())))
	})

	It("binds deploy to the paths that it offers", func() {
		deployProxy(north)
		joining("--paths", "tunnel,proxy")
		Expect(ctlFails(north, "deploy", "member", "--paths", "tunnel")).To(say(
			"still offers the Proxy path", `patch clusterset sandbox --type merge -p '{"spec":{"paths":["Tunnel"]}}'`))
		Expect(ctlFails(north, "deploy", "member", "--paths", "none")).To(say("atollctl leave"))
		Expect(own[appsv1.Deployment](north, names.Proxy).read()).NotTo(BeNil())
		Expect(own[corev1.ServiceAccount](north, names.Agent).read()).NotTo(BeNil())
	})
})
