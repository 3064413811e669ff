package integration

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/diagnose"
	"atoll.dev/atoll/internal/sandbox"
)

var _ = Describe("atollctl check", func() {
	editNodes := func(change func(*corev1.Node)) {
		for n := 1; n <= 2; n++ {
			was := node(north, north.Node(n).Name).get()
			node(north, was.Name).edit(change)
			DeferCleanup(node(north, was.Name).edit, func(now *corev1.Node) { now.Labels = was.Labels })
		}
	}

	It("passes a healthy set", func() {
		Eventually(findings(east, "check", "--contexts", "leader,east,west")).Should(And(beWhole, ContainElements(
			finding("versions", "leader", diagnose.Fine, "Kubernetes v1."),
			finding("CRDs", "east", diagnose.Fine),
			finding("permissions", "leader", diagnose.Fine),
			finding("permissions", "east", diagnose.Fine),
			finding("leader", "east", diagnose.Fine),
			finding("CIDRs", "west", diagnose.Fine, "1 other cluster"),
			finding("gateway", "west", diagnose.Fine),
			finding("webhook", "west", diagnose.Fine),
			finding("other MCS", "west", diagnose.Fine),
		)))
	})

	It("asks before an install what you may do", func() {
		// The leader's cluster has no member installed.
		Eventually(findings(leader, "check", "-f", invite("north"))).Should(ContainElements(
			finding("CRDs", "leader", diagnose.Fine, "will install 2"),
			finding("permissions", "leader", diagnose.Fine, "you may"),
			finding("CIDRs", "leader", diagnose.Fine, "the Proxy path needs none", "--pod-cidrs"),
			finding("gateway", "leader", diagnose.Fine, "the Proxy path needs none", "kubectl label node"),
			finding("webhook", "leader", diagnose.NotVisible),
		))

		readAll := rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"get", "list"}}
		in[rbacv1.ClusterRole](leader, "", "reader").create(&rbacv1.ClusterRole{Rules: []rbacv1.PolicyRule{readAll}})
		in[rbacv1.ClusterRoleBinding](leader, "", "reader").create(&rbacv1.ClusterRoleBinding{
			RoleRef:  rbacv1.RoleRef{Kind: "ClusterRole", Name: "reader"},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: "reader"}},
		})
		asReader := findings(leader, "check", "-f", invite("north"), "--as", "reader")
		mayNot := finding("permissions", "leader", diagnose.Broken, "you may not create")
		Eventually(asReader).Should(ContainElement(mayNot))
	})

	It("tries a join file, and compares CIDRs with those of the set", func() {
		path := invite("north")
		noOverlap := finding("CIDRs", "north", diagnose.Fine, "2 other clusters")
		Eventually(findings(north, "check", "-f", path)).Should(And(beWhole, ContainElement(noOverlap)))
		node(north, "stray").create(&corev1.Node{Spec: corev1.NodeSpec{PodCIDRs: []string{"10.102.7.0/24"}}})
		Eventually(findings(north, "check", "-f", path)).Should(breakFirstAt("CIDRs", "north", "overlap those of west"))
		againstWest := findings(north, "check", "--contexts", "north,west")
		Eventually(againstWest).Should(breakFirstAt("CIDRs", "north", "overlap those of west"))

		file := readJoinFile(path)
		file.CA = string(north.Config.CAData)
		writeJoinFile(path, file)
		Eventually(findings(north, "check", "-f", path)).Should(breakFirstAt("leader", "north", "certificate"))
	})

	DescribeTable("finds", func(spoil func(), subject string, words ...string) {
		spoil()
		Eventually(findings(north, "check")).Should(breakFirstAt(subject, "north", words...))
	},
		Entry("a role that lacks a rule", func() {
			role := in[rbacv1.ClusterRole](north, "", "atoll-member")
			rules := role.get().Rules
			role.edit(func(r *rbacv1.ClusterRole) { r.Rules = r.Rules[1:] })
			DeferCleanup(role.edit, func(r *rbacv1.ClusterRole) { r.Rules = rules })
		}, "permissions", "the controller may not", "deploy member"),
		Entry("no candidate", func() {
			editNodes(func(n *corev1.Node) { n.Labels = nil })
		}, "gateway", "kubectl label node"),
		Entry("a mistyped candidate", func() {
			editNodes(func(n *corev1.Node) { n.Labels[v1alpha1.GatewayCandidate] = "ture" })
		}, "gateway", "ture"),
		Entry("a webhook that does not answer", func() { kill(north.Controllers[0]) }, "webhook", "cannot call it"),
		Entry("another implementation", func() {
			slice := sandbox.Slice(sandbox.SampleNamespace, "theirs", "", nil)
			slice.Labels = map[string]string{
				mcs.LabelServiceName:       "theirs",
				discoveryv1.LabelManagedBy: "other.example.com",
			}
			in[discoveryv1.EndpointSlice](north, sandbox.SampleNamespace, "theirs").create(slice)
		}, "other MCS", "other.example.com"),
	)
})
