// Package integration tests Atoll as real processes on real API servers. The
// specs of one Ginkgo process share a sandbox, and each leaves it as it found it.
package integration

import (
	"cmp"
	"context"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/harness"
)

const lease = 3 * time.Second

// slow marks a long spec, which runs only when a label filter asks for it. A shorter one must cover the same feature.
var slow = Label("slow")

// early starts long specs first, so that no process is left with one at the end.
const early = SpecPriority(1)

var (
	ctx  = context.Background()
	set  *harness.Set
	keep bool
	// east and west are members. east is dual-stack, and takes Services that west refuses as too new.
	// north has Atoll installed, and has joined nothing.
	leader, east, west, north *sandbox.Cluster
)

func TestIntegration(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(30 * time.Second)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	SetDefaultConsistentlyDuration(time.Second)
	SetDefaultConsistentlyPollingInterval(50 * time.Millisecond)
	config, _ := GinkgoConfiguration()
	config.LabelFilter = cmp.Or(config.LabelFilter, "!slow")
	RunSpecs(t, "Integration", config)
}

var _ = BeforeSuite(func() {
	flags := map[string]map[string]string{"east": {"service-cluster-ip-range": "10.96.0.0/16,fd00:96::/112"}}
	const eastIndex, westIndex = 1, 2
	if minorOf(eastIndex) >= 34 {
		flags["east"]["feature-gates"] = "RelaxedServiceNameValidation=true"
	}
	if minorOf(westIndex) >= 34 {
		flags["west"] = map[string]string{"feature-gates": "PreferSameTrafficDistribution=false"}
	}
	var err error
	set, err = harness.Start(ctx, harness.Observed, sandbox.Options{
		Members: []string{"east", "west"}, Outsiders: []string{"north"},
		Settings:       v1alpha1.Settings{LeaseDuration: &metav1.Duration{Duration: lease}},
		APIServerFlags: func(cluster string) map[string]string { return flags[cluster] },
	})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() error { return set.Close(keep) })
	leader, east, west, north = set.Leader, set.Cluster("east"), set.Cluster("west"), set.Cluster("north")
})

var _ = BeforeEach(func() {
	for _, c := range []*sandbox.Cluster{east, west} {
		Eventually(member(c.Name).read).Should(beInState(v1alpha1.MemberReady))
		Eventually(clusterSet(c).read).Should(haveTrue(v1alpha1.ConditionConnected))
		// The status stays as it was while a controller that an earlier spec has restarted connects.
		Eventually(harness.Metric).WithArguments(ctx, c.Controllers[0], "atoll_member_link_up").Should(Equal(1.0))
	}
	follows(west, east)
	follows(east, west)
})

var _ = ReportAfterEach(func(report SpecReport) { keep = keep || report.Failed() })

func minorOf(index int) uint {
	GinkgoHelper()
	minor, err := harness.Minor(index)
	Expect(err).NotTo(HaveOccurred())
	return minor
}

// needsKubernetes is for a spec of a feature that Kubernetes itself lacks before some minor version.
func needsKubernetes(c *sandbox.Cluster, minor uint) {
	GinkgoHelper()
	if minorOf(c.Index) < minor {
		Skip(fmt.Sprintf("%s runs a Kubernetes before 1.%d", c.Name, minor))
	}
}

// object asserts where harness.Object returns errors.
type object[T any, P kube.Object[T]] struct{ harness.Object[T, P] }

func own[T any, P kube.Object[T]](c *sandbox.Cluster, name string) object[T, P] {
	return object[T, P]{harness.Own[T, P](c, name)}
}

func in[T any, P kube.Object[T]](c *sandbox.Cluster, namespace, name string) object[T, P] {
	return object[T, P]{harness.In[T, P](c, namespace, name)}
}

// read is for Eventually and Consistently. It returns nil for an absent object.
func (o object[T, P]) read() (*T, error) { return o.Get(ctx) }

// get waits for the object to exist.
func (o object[T, P]) get() (obj *T) {
	GinkgoHelper()
	Eventually(func() (_ *T, err error) {
		obj, err = o.read()
		return obj, err
	}).ShouldNot(BeNil(), "%s in %s", o.Key, o.Cluster.Name)
	return obj
}

func (o object[T, P]) edit(change func(*T)) {
	GinkgoHelper()
	Expect(o.Edit(ctx, change)).To(Succeed())
}

// create makes the object for the rest of the spec.
func (o object[T, P]) create(obj *T) {
	GinkgoHelper()
	Expect(o.Create(ctx, obj)).To(Succeed())
	DeferCleanup(o.remove)
}

func (o object[T, P]) remove() {
	GinkgoHelper()
	Expect(o.Delete(ctx)).To(Succeed())
}

// stick deletes the object, but holds it with a finalizer until the result is called or the spec ends.
func (o object[T, P]) stick() (release func()) {
	GinkgoHelper()
	o.edit(func(obj *T) { P(obj).SetFinalizers([]string{"example.com/hold"}) })
	o.remove()
	release = func() {
		if stuck, _ := o.read(); stuck != nil && len(P(stuck).GetFinalizers()) > 0 {
			o.edit(func(obj *T) { P(obj).SetFinalizers(nil) })
		}
	}
	DeferCleanup(release)
	return release
}

func clusterSet(c *sandbox.Cluster) object[v1alpha1.ClusterSet, *v1alpha1.ClusterSet] {
	return own[v1alpha1.ClusterSet](c, sandbox.SetName)
}

func member(id string) object[v1alpha1.MemberCluster, *v1alpha1.MemberCluster] {
	return own[v1alpha1.MemberCluster](leader, id)
}

func gateway(c *sandbox.Cluster) object[v1alpha1.ClusterGateway, *v1alpha1.ClusterGateway] {
	return own[v1alpha1.ClusterGateway](c, v1alpha1.ActiveGatewayName)
}

func gatewayExport(id string) object[v1alpha1.ResourceExport, *v1alpha1.ResourceExport] {
	return own[v1alpha1.ResourceExport](leader, names.ClusterInfoExport(id))
}

func gatewayImport(c *sandbox.Cluster, id string) object[v1alpha1.ClusterInfoImport, *v1alpha1.ClusterInfoImport] {
	return own[v1alpha1.ClusterInfoImport](c, id)
}

func node(c *sandbox.Cluster, name string) object[corev1.Node, *corev1.Node] {
	return in[corev1.Node](c, "", name)
}

// follows waits until importer has the gateway that exporter has.
func follows(importer, exporter *sandbox.Cluster) {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		active, err := gateway(exporter).read()
		g.Expect(active, err).To(haveTrue(v1alpha1.ConditionPublished))
		g.Expect(gatewayImport(importer, exporter.Name).read()).To(useGateway(Equal(active.Spec.Gateway)))
	}).Should(Succeed())
}

// useGateway matches a ClusterInfoImport by its first gateway. The rest are standbys.
func useGateway(matcher types.GomegaMatcher) types.GomegaMatcher {
	first := func(all []v1alpha1.Gateway) v1alpha1.Gateway { return all[0] }
	return HaveField("Spec.Gateways", And(Not(BeEmpty()), WithTransform(first, matcher)))
}

// ctl runs atollctl, which must succeed.
func ctl(c *sandbox.Cluster, args ...string) string {
	GinkgoHelper()
	output, err := set.Ctl(ctx, c, args...)
	Expect(err).NotTo(HaveOccurred())
	return output
}

// ctlFails runs atollctl, which must exit with status 1.
func ctlFails(c *sandbox.Cluster, args ...string) string {
	GinkgoHelper()
	output, err := set.Ctl(ctx, c, args...)
	Expect(err).To(MatchError(ContainSubstring("exit status 1")), output)
	return output
}

// kill kills processes until the result is called or the spec ends.
func kill(processes ...*sandbox.Process) (start func()) {
	for _, p := range processes {
		p.Kill()
	}
	start = func() {
		for _, p := range processes {
			Expect(p.Start(ctx)).To(Succeed())
		}
	}
	DeferCleanup(start)
	return start
}

// cut cuts a member's link to the leader until the result is called or the spec ends.
func cut(c *sandbox.Cluster) (mend func()) {
	set.Links[c.Name].Cut()
	DeferCleanup(set.Links[c.Name].Mend)
	return set.Links[c.Name].Mend
}

// configure changes the set's settings for the rest of the spec.
func configure(leaseDuration, evictAfter time.Duration) {
	GinkgoHelper()
	apply := func(leaseDuration, evictAfter time.Duration) {
		ctl(leader, "init", "--clusterset", sandbox.SetName, "--cluster-id", sandbox.LeaderName,
			"--lease-duration", leaseDuration.String(), "--evict-after", evictAfter.String())
		for _, c := range []*sandbox.Cluster{east, west} {
			Eventually(clusterSet(c).read).Should(HaveField("Status.Settings", And(
				HaveField("Lease()", leaseDuration),
				HaveField("Eviction()", evictAfter),
			)))
		}
	}
	apply(leaseDuration, evictAfter)
	DeferCleanup(apply, lease, v1alpha1.DefaultEvictAfter)
}

// allowSlowRestarts lengthens the lease for the rest of the spec. On a busy machine a controller may take more than
// the usual lease to restart, and then its member is rightly found Unreachable, with all the writes that follow.
func allowSlowRestarts() {
	GinkgoHelper()
	configure(20*time.Second, v1alpha1.DefaultEvictAfter)
}

func haveTrue(conditionType string) types.GomegaMatcher {
	return HaveField("Status.Conditions", ContainElement(And(
		HaveField("Type", conditionType),
		HaveField("Status", metav1.ConditionTrue),
	)))
}

// haveReason matches a condition whose message has all the words.
func haveReason[T, R ~string](conditionType T, reason R, words ...string) types.GomegaMatcher {
	return HaveField("Status.Conditions", ContainElement(And(
		HaveField("Type", string(conditionType)),
		HaveField("Reason", string(reason)),
		HaveField("Message", say(words...)),
	)))
}

func say(words ...string) types.GomegaMatcher {
	var all []types.GomegaMatcher
	for _, word := range words {
		all = append(all, ContainSubstring(word))
	}
	return And(all...)
}

func beInState(state v1alpha1.MemberState) types.GomegaMatcher {
	return HaveField("Status.State", state)
}

func beStill(obj metav1.Object) types.GomegaMatcher { return HaveField("UID", obj.GetUID()) }
