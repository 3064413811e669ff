package integration

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/golang-jwt/jwt/v5"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/util/retry"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/diagnose"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/sandbox"
)

// findings is for Eventually. It fails unless the exit status is 1 exactly when one is broken.
func findings(c *sandbox.Cluster, args ...string) func(Gomega) []diagnose.Finding {
	return func(g Gomega) (all []diagnose.Finding) {
		cmd := set.Command(ctx, c, append(args, "-o", "json")...)
		printed, err := cmd.Output()
		g.Expect(json.Unmarshal(printed, &all)).To(Succeed(), "%s %v", printed, err)
		g.Expect(cmd.ProcessState.ExitCode()).To(Equal(min(1, len(onlyBroken(all)))))
		return all
	}
}

func onlyBroken(all []diagnose.Finding) []diagnose.Finding {
	return slices.DeleteFunc(slices.Clone(all), func(f diagnose.Finding) bool { return f.State != diagnose.Broken })
}

func finding(subject, cluster string, state diagnose.State, words ...string) types.GomegaMatcher {
	return And(
		HaveField("Subject", subject),
		HaveField("Cluster", cluster),
		HaveField("State", state),
		HaveField("Detail", say(words...)),
	)
}

func breakFirstAt(subject, cluster string, words ...string) types.GomegaMatcher {
	firstBroken := func(all []diagnose.Finding) []diagnose.Finding {
		broken := onlyBroken(all)
		return broken[:min(1, len(broken))]
	}
	return WithTransform(firstBroken, ConsistOf(finding(subject, cluster, diagnose.Broken, words...)))
}

var beWhole = WithTransform(onlyBroken, BeEmpty())

func (s service) trace(contexts string) func(Gomega) []diagnose.Finding {
	return findings(east, "trace", "service", s.Name, "-n", s.Namespace, "--contexts", contexts)
}

// editSet changes a member's ClusterSet for the rest of the spec.
func editSet(c *sandbox.Cluster, change func(*v1alpha1.ClusterSetSpec)) {
	was := clusterSet(c).get().Spec
	clusterSet(c).edit(func(s *v1alpha1.ClusterSet) { change(&s.Spec) })
	DeferCleanup(clusterSet(c).edit, func(s *v1alpha1.ClusterSet) { s.Spec = was })
}

// reportTunnel does what west's agent would, for the rest of the spec.
func reportTunnel(failure *problem.Problem) {
	write := func(conditions ...metav1.Condition) {
		Expect(retry.RetryOnConflict(retry.DefaultRetry, func() error { // The controller writes the path there.
			peer := gatewayImport(west, "east").get()
			peer.Status.Conditions = nil
			for _, c := range conditions {
				meta.SetStatusCondition(&peer.Status.Conditions, c)
			}
			return west.Client.Status().Update(ctx, peer)
		})).To(Succeed())
	}
	write(problem.Condition(v1alpha1.ConditionTunnelReady, failure))
	DeferCleanup(func() { write() })
}

var _ = Describe("atollctl trace", func() {
	const all = "east,leader,west"

	It("shows each hop of a healthy Service, and what other contexts would show", func() {
		cart := newService()
		cart.serve(east, 2)
		reportTunnel(nil)
		Eventually(cart.trace(all)).Should(And(beWhole, ContainElements(
			finding("Service", "east", diagnose.Fine, "80/TCP to targetPort 8080"),
			finding("endpoints", "east", diagnose.Fine, "2 of 2"),
			finding("export", "east", diagnose.Fine),
			finding("leader", "leader", diagnose.Fine),
			finding("import", "west", diagnose.Fine, cart.imported(west).get().Spec.IPs[0]),
			finding("routing", "west", diagnose.Fine, "2 in east"),
			finding("DNS", "west", diagnose.NotVisible),
			finding("tunnel", "west", diagnose.Fine),
		)))
		Eventually(cart.trace("west")).Should(And(beWhole, ContainElements(
			finding("Service", "", diagnose.NotVisible),
			finding("export", "east", diagnose.NotVisible),
			finding("leader", "", diagnose.NotVisible),
		)))
		noImport := finding("import", "", diagnose.NotVisible)
		Eventually(cart.trace("leader")).Should(And(beWhole, ContainElement(noImport)))
	})

	It("names a missing Service, and one that is not exported", func() {
		cart := newService()
		Eventually(cart.trace(all)).Should(breakFirstAt("Service", "east", "there is no Service"))
		cart.source(east).create(sandbox.Service(cart.Namespace, cart.Name))
		Eventually(cart.trace(all)).Should(breakFirstAt("endpoints", "east", "no endpoint"))
		cart.addSlice(east, "a", east.Pods(1, 1))
		Expect(ctlFails(east, "trace", "service", cart.Name, "-n", cart.Namespace)).To(And(
			say("The first broken hop is export in east", "export service "+cart.Name), Not(say("\x1b"))))
	})

	It("blames no port when one exporter is scaled to zero", func() {
		cart := newService()
		cart.serve(east, 1)
		cart.offer(west, 1)
		Eventually(cart.trace(all)).Should(ContainElement(finding("routing", "east", diagnose.Fine, "1 in west")))
		cart.slice(west, "a").edit(func(s *discoveryv1.EndpointSlice) { s.Endpoints, s.Ports = nil, nil })
		Eventually(cart.trace(all)).Should(And(breakFirstAt("endpoints", "west", "no endpoint"),
			ContainElement(finding("routing", "east", diagnose.Fine, "1 in east", "0 in west"))))
	})

	It("names an exporter that is silent, from whichever context knows it, and a context that is down", func() {
		cart := newService()
		cart.serve(east, 1)
		kill(east.APIServer)
		Eventually(cart.trace("leader")).Should(breakFirstAt("leader", "leader", "east exports it, but is Unreachable"))
		Eventually(cart.trace("west")).Should(breakFirstAt("routing", "west", "last resort"))
		Eventually(cart.trace(all)).Should(breakFirstAt("context", "east", "cannot read the cluster"))
	})

	It("names a missing Namespace", func() {
		cart := inNewNamespace(east)
		cart.offer(east, 1)
		advice := "kubectl --context west create namespace " + cart.Namespace
		Eventually(cart.trace(all)).Should(breakFirstAt("import", "west", advice))
	})

	It("names someone else's ServiceImport", func() {
		cart := newService()
		cart.imported(west).create(foreignImport())
		cart.offer(east, 1)
		Eventually(cart.trace(all)).Should(breakFirstAt("import", "west", "someone else's"))
	})

	DescribeTable("names the first broken hop", func(spoil func(service), subject, cluster string, words ...string) {
		cart := newService()
		cart.serve(east, 1)
		spoil(cart)
		Eventually(cart.trace(all)).Should(breakFirstAt(subject, cluster, words...))
	},
		Entry("with no ready Pod", func(cart service) {
			cart.slice(east, "a").edit(func(s *discoveryv1.EndpointSlice) {
				s.Endpoints[0].Conditions.Ready = new(false)
			})
		}, "endpoints", "east", "readiness"),
		Entry("with a targetPort that no container has", func(cart service) {
			cart.source(east).edit(func(s *corev1.Service) { s.Spec.Ports[0].TargetPort = intstr.FromString("web") })
			cart.slice(east, "a").edit(func(s *discoveryv1.EndpointSlice) { s.Ports = nil })
		}, "endpoints", "east", `named "web"`, "targetPort"),
		Entry("with a port conflict", func(cart service) {
			cart.offer(west, 1, func(s *corev1.Service) { s.Spec.Ports[0].Port = 81 })
		}, "export", "east", "PortConflict", "make the Service the same"),
		Entry("with a refused Namespace", func(service) {
			allow := func(namespaces ...string) {
				member("east").edit(func(m *v1alpha1.MemberCluster) { m.Spec.Namespaces = namespaces })
			}
			allow("other")
			DeferCleanup(func() { allow() })
		}, "export", "east", "spec.namespaces"),
		Entry("with an expired token", func(service) {
			// The shortest token that an API server issues lasts ten minutes.
			// The leader answers this one as it would that.
			claims := jwt.RegisteredClaims{ExpiresAt: jwt.NewNumericDate(time.Now().Add(-time.Hour))}
			expired, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte("key"))
			Expect(err).NotTo(HaveOccurred())
			secret := own[corev1.Secret](east, names.JoinSecret)
			valid := secret.get().Data
			secret.edit(func(s *corev1.Secret) { s.Data[v1alpha1.SecretKeyToken] = []byte(expired) })
			DeferCleanup(secret.edit, func(s *corev1.Secret) { s.Data = valid })
		}, "export", "east", "the token expired", "create membertoken east"),
		Entry("with the leader's controller down", func(service) {
			kill(leader.Controllers[0])
		}, "leader", "leader", "ControllerDown"),
		Entry("with an importer cut off", func(service) { cut(west) }, "import", "west", "cannot reach the leader"),
		Entry("with a Namespace that is not imported", func(service) {
			editSet(west, func(spec *v1alpha1.ClusterSetSpec) { spec.ImportNamespaces = []string{"other"} })
		}, "import", "west", "spec.importNamespaces"),
		Entry("with a withheld cluster", func(service) {
			editSet(west, func(spec *v1alpha1.ClusterSetSpec) { spec.ExcludedClusters = []string{"east"} })
		}, "routing", "west", "atollctl --context west include east"),
		Entry("with a preference that leads nowhere", func(cart service) {
			cart.imported(west).edit(func(i *mcs.ServiceImport) { i.Annotations[v1alpha1.AnnotationPrefer] = "local" })
		}, "routing", "west", v1alpha1.AnnotationPrefer),
		Entry("with a Corefile that lacks the zone", func(service) {
			data := map[string]string{"Corefile": ".:53 {\n}\n# clusterset.local\n"}
			in[corev1.ConfigMap](west, "kube-system", "coredns").create(&corev1.ConfigMap{Data: data})
		}, "DNS", "west", "--patch-corefile"),
		Entry("with a tunnel that is down", func(service) {
			reportTunnel(problem.New(v1alpha1.ReasonProbeFailed, "no answer"))
		}, "tunnel", "west", "ProbeFailed"),
	)
})
