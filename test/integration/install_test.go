package integration

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"atoll.dev/atoll/apis/v1alpha1"
)

var _ = Describe("deploy dns", func() {
	const original = ".:53 {\r\n    kubernetes cluster.local\r\n}"
	var clusterDNS object[corev1.ConfigMap, *corev1.ConfigMap]
	corefile := func() string { return clusterDNS.get().Data["Corefile"] }
	BeforeEach(func() {
		clusterDNS = in[corev1.ConfigMap](north, "kube-system", "coredns")
		DeferCleanup(func() { ctl(north, "undeploy", "dns") })
	})

	It("prints the stanza, patches only when asked, and is undone exactly", func() {
		clusterDNS.create(&corev1.ConfigMap{Data: map[string]string{"Corefile": original}})
		printed := ctl(north, "deploy", "dns", "--wait=false", "--cluster-ip", "10.96.0.53")
		Expect(printed).To(say("clusterset.local:53 {", "forward . 10.96.0.53"))
		Expect(corefile()).To(Equal(original))
		Expect(ctl(north, "deploy", "dns", "--wait=false", "--patch-corefile")).To(say("rollout restart"))
		Expect(corefile()).To(say("forward . 10.96.0.53", original))

		By("following a Service that was made anew")
		own[corev1.Service](north, "atoll-dns").remove()
		ctl(north, "deploy", "dns", "--wait=false", "--cluster-ip", "10.96.0.54")
		Expect(corefile()).To(And(say("forward . 10.96.0.54"), Not(say("10.96.0.53"))))

		Expect(ctl(north, "undeploy", "dns", "--dry-run")).To(say("would change the Corefile"))
		Expect(ctlFails(north, "undeploy", "dns", "-n", "default")).To(say("give -n atoll-system"))
		Expect(corefile()).NotTo(Equal(original))
		ctl(north, "undeploy", "dns")
		Expect(corefile()).To(Equal(original))
		Expect(own[appsv1.Deployment](north, "atoll-dns").read()).To(BeNil())
	})

	It("installs nothing if it cannot patch", func() {
		Expect(ctlFails(north, "deploy", "dns", "--patch-corefile")).To(say("no Corefile"))
		clusterDNS.create(&corev1.ConfigMap{Data: map[string]string{"Corefile": "clusterset.local:53 {\n}\n"}})
		Expect(ctlFails(north, "deploy", "dns", "--patch-corefile")).To(say("names clusterset.local already"))
		Expect(own[appsv1.Deployment](north, "atoll-dns").read()).To(BeNil())
	})
})

var _ = Describe("undeploy leader", func() {
	It("refuses while the set has members", func() {
		Expect(ctlFails(leader, "undeploy", "leader")).To(say("still has members"))
		Expect(own[corev1.ServiceAccount](leader, "atoll-leader").read()).NotTo(BeNil())
	})
})

var _ = Describe("A member's network", func() {
	It("reaches its peers", func() {
		for _, name := range []string{"flat", ""} {
			clusterSet(east).edit(func(set *v1alpha1.ClusterSet) { set.Spec.Network = name })
			Eventually(gatewayImport(west, "east").read).Should(HaveField("Spec.Network", name))
		}
	})
})
