// Package manifests keeps the three ways to install Atoll equal: atollctl, kustomize and Helm.
package manifests

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/kube"
)

const (
	config = "../../config"
	image  = "localhost/atoll:dev"
)

func TestManifests(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Manifests")
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func atollctl(namespace string, role manifests.Role) []client.Object {
	objects := must(manifests.For(manifests.Options{Role: role, Namespace: namespace, Image: image, Proxy: new(true)}))
	if role == manifests.Member {
		return append(objects, must(manifests.For(manifests.Options{Role: manifests.DNS, Namespace: namespace}))...)
	}
	account, rights := manifests.Access(namespace, "east")
	member := &v1alpha1.MemberCluster{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "east"}}
	return slices.Concat(objects, rights, []client.Object{account, member})
}

// part returns what atollctl installs for a role that is added to a leader or a member.
func part(role manifests.Role, namespace, image string) []client.Object {
	return must(manifests.For(manifests.Options{Role: role, Namespace: namespace, Image: image}))
}

func kustomize(dirs ...string) (objects []client.Object) {
	for _, dir := range dirs {
		built := must(krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), dir))
		objects = append(objects, must(manifests.Decode(must(built.AsYaml())))...)
	}
	return objects
}

func helm(namespace, values string) ([]client.Object, error) {
	var stderr strings.Builder
	cmd := exec.Command("../../bin/helm", "template", "atoll", config+"/chart",
		"--include-crds", "--no-hooks", "--kube-version", "1.34.0",
		"-n", namespace, "--set", "image="+image, "-f", "-")
	cmd.Stdin, cmd.Stderr = strings.NewReader(values), &stderr
	printed, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%w: %s", err, &stderr)
	}
	return manifests.Decode(printed)
}

func without(objects []client.Object, kinds ...string) []client.Object {
	return slices.DeleteFunc(objects, func(obj client.Object) bool { return slices.Contains(kinds, kube.KindOf(obj)) })
}

func find[T client.Object](objects []client.Object, name string) (none T) {
	GinkgoHelper()
	for _, obj := range objects {
		if typed, ok := obj.(T); ok && obj.GetName() == name {
			return typed
		}
	}
	Fail(fmt.Sprintf("there is no %T named %s", none, name))
	return none
}

func expectSame(got, want []client.Object) {
	GinkgoHelper()
	index := func(objects []client.Object) map[string]string {
		all := map[string]string{}
		for _, obj := range objects {
			delete(obj.GetAnnotations(), "helm.sh/resource-policy")
			obj.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
			key := kube.KindOf(obj) + " " + client.ObjectKeyFromObject(obj).String()
			all[key] = string(must(json.MarshalIndent(obj, "", " ")))
		}
		return all
	}
	Expect(index(got)).To(BeComparableTo(index(want)))
}

var values = map[manifests.Role]string{
	manifests.Leader: "{role: leader, members: {east: {}}}",
	manifests.Member: "{role: member, dns: {enabled: true}, proxy: {enabled: true}}",
}

// offering returns the value of a member's ClusterSet that has some paths.
func offering(paths string) string {
	return "clusterSet: {name: prod, spec: {clusterID: east, paths: [" + paths + "], " +
		"leader: {server: 'https://hub', secretName: atoll-join}}}"
}

// namesThatStay removes the names that contain the default Namespace's, but do not refer to it.
var namesThatStay = strings.NewReplacer(
	`.atoll-leader.atoll.dev"`, "",
	`.atoll-system.atoll.dev"`, "",
	`"name":"atoll-leader"`, "",
	`"serviceAccountName":"atoll-leader"`, "",
)

var _ = Describe("kustomize", func() {
	It("installs what atollctl does", func() {
		leader := kustomize(config+"/crd", config+"/overlays/leader")
		expectSame(without(leader, "ClusterSet"), atollctl("atoll-leader", manifests.Leader))
		member := kustomize(config+"/crd", config+"/mcs", config+"/overlays/east")
		expectSame(without(member, "ClusterSet"), atollctl("atoll-system", manifests.Member))
	})

	DescribeTable("moves an installation to another Namespace whole", func(overlay string, role manifests.Role) {
		dir := GinkgoT().TempDir()
		base := must(filepath.Rel(dir, must(filepath.Abs(config+"/"+overlay))))
		kustomization := []byte("namespace: elsewhere\nresources: [" + base + "]")
		Expect(os.WriteFile(dir+"/kustomization.yaml", kustomization, 0o600)).To(Succeed())
		for _, obj := range without(kustomize(dir), "ClusterSet") {
			text := namesThatStay.Replace(string(must(json.Marshal(obj))))
			Expect(text).NotTo(ContainSubstring(role.Namespace()))
		}
	},
		Entry("a leader", "overlays/leader", manifests.Leader),
		Entry("a member", "overlays/east", manifests.Member),
		Entry("a Consul sync", "consul-sync", manifests.ConsulSync),
	)
})

var _ = Describe("The chart", func() {
	DescribeTable("installs what atollctl does", func(role manifests.Role, namespace string) {
		expectSame(must(helm(namespace, values[role])), without(atollctl(namespace, role), "Namespace"))
	},
		Entry("a leader", manifests.Leader, "atoll-leader"), Entry("a leader elsewhere", manifests.Leader, "007"),
		Entry("a member", manifests.Member, "atoll-system"), Entry("a member elsewhere", manifests.Member, "true"))

	It("has no symbolic link, which Flux would leave out", func() {
		Expect(filepath.WalkDir(config, func(path string, entry fs.DirEntry, err error) error {
			Expect(entry.Type()&fs.ModeSymlink).To(BeZero(), path)
			return err
		})).To(Succeed())
	})

	It("brings a quota for a priority class of Kubernetes' own", func() {
		objects := must(helm("atoll-leader", "{role: leader, priorityClassName: system-cluster-critical}"))
		Expect(find[*corev1.ResourceQuota](objects, "atoll-leader").Spec.ScopeSelector.MatchExpressions).
			To(ConsistOf(HaveField("Values", ConsistOf("system-cluster-critical"))))
	})

	It("adds a registry as atollctl and kustomize do", func() {
		registry := part(manifests.Registry, "atoll-system", image)
		expectSame(must(helm("atoll-system",
			"{role: member, dns: {enabled: true}, proxy: {enabled: true}, registry: {enabled: true}}")),
			without(append(atollctl("atoll-system", manifests.Member), registry...), "Namespace"))
		expectSame(kustomize(config+"/registry"), part(manifests.Registry, "atoll-system", "atoll"))
	})

	DescribeTable("has a proxy only if it is enabled or its path is offered", func(values string, want bool) {
		wanted := must(manifests.For(manifests.Options{
			Role: manifests.Member, Namespace: "atoll-system", Image: image, Proxy: &want,
		}))
		got := must(helm("atoll-system", "{role: member, "+values+"}"))
		expectSame(without(got, "ClusterSet"), without(wanted, "Namespace"))
	},
		Entry("not by default", "", false),
		Entry("not with an earlier release's values", "proxy: null", false),
		Entry("not for the Tunnel path", offering("Tunnel"), false),
		Entry("for the Proxy path", offering("Tunnel, Proxy"), true),
		Entry("before a join", "proxy: {enabled: true}", true))

	It("tunes the proxy apart from the controller", func() {
		objects := must(helm("atoll-system", `{role: member, replicas: 5, resources: {limits: {cpu: 1}}, proxy: {
			enabled: true, replicas: 3, resources: {limits: {memory: 1Gi}},
			args: [--max-connections=100], env: {HTTPS_PROXY: "http://egress:3128"},
			service: {type: NodePort, annotations: {example.com/internal: "true"}}}}`))
		spec := find[*appsv1.Deployment](objects, "atoll-proxy").Spec
		Expect(*spec.Replicas).To(BeEquivalentTo(3))
		Expect(spec.Template.Spec.Containers[0]).To(And(
			HaveField("Resources.Limits", And(HaveLen(1), HaveKey(corev1.ResourceMemory))),
			HaveField("Resources.Requests", HaveLen(2)),
			HaveField("Args", ContainElements("proxy", "--max-connections=100")),
			HaveField("Env", ContainElement(corev1.EnvVar{Name: "HTTPS_PROXY", Value: "http://egress:3128"})),
		))
		Expect(find[*corev1.Service](objects, "atoll-proxy")).To(And(
			HaveField("Spec.Type", corev1.ServiceTypeNodePort),
			HaveField("Annotations", HaveKeyWithValue("example.com/internal", "true")),
		))
		controller := find[*appsv1.Deployment](objects, "atoll-member").Spec.Template.Spec.Containers[0]
		Expect(controller.Env).NotTo(ContainElement(HaveField("Name", "HTTPS_PROXY")))
	})

	It("adds a Consul sync as atollctl and kustomize do", func() {
		sync := must(manifests.For(manifests.Options{
			Role:      manifests.ConsulSync,
			Namespace: "elsewhere",
			Image:     image,
			Args:      []string{"--allow-namespaces=*", "--deny-namespaces=a,b"},
			Env:       map[string]string{"CONSUL_HTTP_SSL": "true", "CONSUL_HTTP_ADDR": "consul:8501"},
		}))
		got := must(helm("elsewhere", `{role: leader, members: {east: {}}, consulSync: {
			enabled: true, allowNamespaces: ["*"], denyNamespaces: [a, b],
			env: {CONSUL_HTTP_ADDR: "consul:8501", CONSUL_HTTP_SSL: true}}}`))
		expectSame(got, without(append(atollctl("elsewhere", manifests.Leader), sync...), "Namespace"))
		expectSame(kustomize(config+"/consul-sync"), part(manifests.ConsulSync, "atoll-leader", "atoll"))
	})

	It("declares the set as the overlay does", func() {
		got := must(helm("atoll-leader",
			"{role: leader, members: {east: {}}, clusterSet: {name: prod, spec: {clusterID: leader}}}"))
		expectSame(got, without(kustomize(config+"/crd", config+"/overlays/leader"), "Namespace"))
	})

	It("tunes the controller, and keeps what is not given", func() {
		objects := must(helm("atoll-leader", "{role: leader, replicas: 3, nodeSelector: {pool: infra}, "+
			"tolerations: [{operator: Exists}], resources: {limits: {memory: 1Gi}}}"))
		isDeployment := func(obj client.Object) bool { return kube.KindOf(obj) == "Deployment" }
		spec := objects[slices.IndexFunc(objects, isDeployment)].(*appsv1.Deployment).Spec
		Expect(*spec.Replicas).To(BeEquivalentTo(3))
		Expect(spec.Template.Spec).To(And(
			HaveField("Tolerations", HaveLen(1)),
			HaveField("NodeSelector", And(HaveKey("pool"), HaveKey(corev1.LabelOSStable))),
		))
		Expect(spec.Template.Spec.Containers[0].Resources).To(And(
			HaveField("Limits", HaveLen(1)),
			HaveField("Requests", HaveLen(2)),
		))
	})

	DescribeTable("refuses values that make no sense", func(values, cause string) {
		Expect(helm("atoll-system", values)).Error().To(MatchError(ContainSubstring(cause)))
	},
		Entry("no role", "{}", "role"),
		Entry("a mistyped key", "{role: member, replica: 3}", "replica"),
		Entry("a bad cluster ID", "{role: leader, members: {East: {}}}", "East"),
		Entry("members on a member", "{role: member, members: {east: {}}}", "role=leader"),
		Entry("a user of no member", "{role: leader, memberUsers: {east: someone}}", "not in members"),
		Entry("one user for two members",
			"{role: leader, members: {a: {}, b: {}}, memberUsers: {a: same, b: ' same'}}", "the same user"),
		Entry("a proxy on the leader", "{role: leader, proxy: {enabled: true}}", "role=member"),
		Entry("a Service that no peer could dial", "{role: member, proxy: {service: {type: ExternalName}}}", "type"),
		Entry("the Proxy path with no proxy",
			"{role: member, proxy: {enabled: false}, "+offering("Proxy")+"}", "take that out first"),
		Entry("a member with no leader",
			"{role: member, clusterSet: {name: prod, spec: {clusterID: east}}}", "spec.leader"))
})
