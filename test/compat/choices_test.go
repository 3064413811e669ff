//go:build compat

package compat

import (
	"context"
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// installs has each role with choices that are not the default. No kubelet runs its workloads.
var installs = []struct {
	cluster, namespace, role string
	choices                  []string
}{
	{"leader", "atoll-leader", "leader", nil},
	{"leader", "atoll-leader", "consul-sync", []string{
		"--allow-namespaces", "shop,pay", "--deny-namespaces", "pay", "--env", "CONSUL_HTTP_ADDR=consul:8500",
	}},
	{"east", "atoll-system", "member", []string{"--agent=false"}},
	{"east", "atoll-system", "registry", nil},
	{"east", "atoll-system", "dns", []string{"--cluster-ip", "10.96.0.53"}},
}

var _ = Describe("An install", Label("slow"), func() {
	for _, commit := range releases {
		It(fmt.Sprintf("that %s has made keeps its choices, and changes only its images", commit), func() {
			expectChoicesKept(startSet(built[commit]))
		})
	}
})

// takeOutLeaderToken takes out the one volume that the manifest has gained.
func takeOutLeaderToken(pod *corev1.PodSpec) {
	const name = "leader-token"
	pod.Volumes = slices.DeleteFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == name })
	pod.Containers[0].VolumeMounts = slices.DeleteFunc(pod.Containers[0].VolumeMounts,
		func(m corev1.VolumeMount) bool { return m.Name == name })
}

func expectChoicesKept(s *set) {
	ctx := context.Background()
	wanted := map[string]*appsv1.Deployment{}
	for _, install := range installs {
		deploy := []string{"deploy", install.role, "--wait=false", "--image", "old"}
		s.ctl(s.release, install.cluster, append(deploy, install.choices...)...)

		cluster := s.clients[install.cluster]
		key := client.ObjectKey{Namespace: install.namespace, Name: "atoll-" + install.role}
		var before appsv1.Deployment
		Expect(cluster.Get(ctx, key, &before)).To(Succeed())
		before.Spec.Replicas = new(int32(3))
		before.Spec.Template.Spec.Containers[0].Resources.Requests["memory"] = resource.MustParse("1Gi")
		Expect(cluster.Update(ctx, &before, client.FieldOwner("kubectl-edit"))).To(Succeed())
		wanted[install.role] = &before
	}

	must(s.try(tree, "upgrade", "--contexts", "leader,east", "--wait=false", "--image", "new"))
	for _, install := range installs {
		before := wanted[install.role]
		if install.role != "dns" { // Its image is CoreDNS's.
			before.Spec.Template.Spec.Containers[0].Image = "new"
		}
		var after appsv1.Deployment
		Expect(s.clients[install.cluster].Get(ctx, client.ObjectKeyFromObject(before), &after)).To(Succeed())
		if install.role == "member" {
			takeOutLeaderToken(&after.Spec.Template.Spec)
		}
		Expect(after.Spec).To(BeComparableTo(before.Spec), install.role)
	}

	east := s.clients["east"]
	var agents appsv1.DaemonSetList
	Expect(east.List(ctx, &agents)).To(Succeed())
	Expect(agents.Items).To(BeEmpty())
	var namespace corev1.Namespace
	Expect(east.Get(ctx, client.ObjectKey{Name: "atoll-system"}, &namespace)).To(Succeed())
	Expect(namespace.Labels).To(HaveKeyWithValue("pod-security.kubernetes.io/enforce", "restricted"))
	var dns corev1.Service
	Expect(east.Get(ctx, client.ObjectKey{Namespace: "atoll-system", Name: "atoll-dns"}, &dns)).To(Succeed())
	Expect(dns.Spec.ClusterIP).To(Equal("10.96.0.53"))
}
