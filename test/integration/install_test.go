package integration

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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

	// mount makes a workload of kube-system that reads some ConfigMaps.
	mount := func(workload string, configMaps ...string) {
		labels := map[string]string{"app": workload}
		pod := corev1.PodSpec{Containers: []corev1.Container{{Name: "dns", Image: "none"}}}
		for _, name := range configMaps {
			source := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}}
			pod.Volumes = append(pod.Volumes,
				corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{ConfigMap: source}})
		}
		in[appsv1.DaemonSet](north, "kube-system", workload).create(&appsv1.DaemonSet{Spec: appsv1.DaemonSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: pod},
		}})
	}
	system := func(name string) object[corev1.ConfigMap, *corev1.ConfigMap] {
		return in[corev1.ConfigMap](north, "kube-system", name)
	}
	patch := []string{"deploy", "dns", "--wait=false", "--patch-corefile", "--cluster-ip", "10.96.0.55"}
	rewritten := metav1.ObjectMeta{Labels: map[string]string{"addonmanager.kubernetes.io/mode": "Reconcile"}}

	It("goes to coredns-custom where the platform rewrites the Corefile, as on k3s and AKS", func() {
		const imports = original + "\nimport custom/*.server\n"
		clusterDNS.create(&corev1.ConfigMap{ObjectMeta: rewritten, Data: map[string]string{"Corefile": imports}})
		Expect(ctlFails(north, patch...)).To(say("would put it back"))

		mount("coredns", "coredns", "coredns-custom")
		ctl(north, patch...)
		Expect(corefile()).To(Equal(imports))
		Expect(system("coredns-custom").get().Data).To(HaveKeyWithValue("atoll.server", say("forward . 10.96.0.55")))
		ctl(north, "undeploy", "dns")
		Expect(system("coredns-custom").read()).To(BeNil())

		system("coredns-custom").create(&corev1.ConfigMap{Data: map[string]string{"a.server": "clusterset.local {\n}"}})
		Expect(ctlFails(north, patch...)).To(say("a.server", "names clusterset.local already"))
	})

	It("is still upgraded where the platform has since marked a patched Corefile as its own", func() {
		clusterDNS.create(&corev1.ConfigMap{Data: map[string]string{"Corefile": original}})
		ctl(north, patch...)
		clusterDNS.edit(func(c *corev1.ConfigMap) { c.Labels = rewritten.Labels })
		Expect(ctl(north, "deploy", "dns", "--wait=false", "--image", "next")).To(say("forward . 10.96.0.55"))
		Expect(own[appsv1.Deployment](north, "atoll-dns").get().Spec.Template.Spec.Containers[0].Image).
			To(Equal("next"))
	})

	It("also tells a cache on each Node, by its stub domains or else by its Corefile", func() {
		const cached = ".:53 {\n  bind 169.254.25.10 # The link's own.\n}\n"
		const stubs = `{"clusterset.local.corp":["10.0.0.1"]}`
		clusterDNS.create(&corev1.ConfigMap{Data: map[string]string{"Corefile": original}})
		system("kube-dns").create(&corev1.ConfigMap{Data: map[string]string{"stubDomains": stubs}})
		for _, name := range []string{"node-local-dns", "nodelocaldns"} {
			system(name).create(&corev1.ConfigMap{ObjectMeta: rewritten, Data: map[string]string{"Corefile": cached}})
		}
		mount("as-shipped", "node-local-dns", "kube-dns")
		mount("as-kubespray-has-it", "nodelocaldns")
		for range 2 {
			Expect(ctl(north, patch...)).To(say("may put it back"))
		}
		Expect(corefile()).To(say("10.96.0.55"))
		Expect(system("kube-dns").get().Data["stubDomains"]).
			To(MatchJSON(`{"clusterset.local.corp": ["10.0.0.1"], "clusterset.local": ["10.96.0.55"]}`))
		Expect(system("node-local-dns").get().Data["Corefile"]).To(Equal(cached))
		Expect(system("nodelocaldns").get().Data["Corefile"]).To(say("10.96.0.55\n    bind 169.254.25.10\n}"))

		ctl(north, "undeploy", "dns")
		Expect(system("kube-dns").get()).To(And(
			HaveField("Data", HaveKeyWithValue("stubDomains", stubs)), HaveField("Annotations", BeEmpty())))
		Expect(system("nodelocaldns").get().Data["Corefile"]).To(Equal(cached))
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
