package integration

import (
	"encoding/json"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/tolerant"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/sandbox"
)

const (
	unreadableTime = `{"spec":{"service":{"exportedAt":"2026-01-01t00:00:00z"}}}`
	unreadablePort = `{"spec":{"endpoints":{"ports":[{"name":"http","port":4294967296}]}}}`
)

// The sandbox's own clients are not tolerant, so that they read an object is proof that what is stored decodes.
var _ = Describe("An export that Go cannot decode", func() {
	const home = v1alpha1.DefaultLeaderNamespace

	It("is refused on entry; if stored, it stops nobody and is reported, until its owner overwrites it", func() {
		cart, till := newService(), newService()
		cart.serve(east, 1)
		cart.serve(west, 1)
		published, shard := cart.published(east).get(), cart.shard(east, "a").get()
		expectRefused(published, unreadableTime)
		expectRefused(shard, unreadablePort)

		upgradeSchema := admitUnreadableExports()
		startEast := kill(east.Controllers...)
		store(published, unreadableTime)
		store(shard, unreadablePort)
		By("going through the watches")
		Eventually(tolerantly(published)).Should(
			haveReason(v1alpha1.ConditionAccepted, v1alpha1.ReasonMalformed, "spec.service.exportedAt"))
		Eventually(tolerantly(shard)).Should(
			haveReason(v1alpha1.ConditionAccepted, v1alpha1.ReasonMalformed, "spec.endpoints.ports[0]"))
		Eventually(cart.copies(west)).Should(HaveExactElements(comeFrom(west)))
		Expect(ctlFails(leader, "status")).To(say(published.Name, shard.Name, "cannot be read"))

		By("going through the lists, as after an upgrade")
		start := kill(slices.Concat(leader.Controllers, west.Controllers)...)
		abandoned := storeUnreadable(home, "east")
		upgradeSchema()
		expectRefused(cart.published(west).get(), unreadableTime)
		start()
		Eventually(tolerantly(abandoned)).Should(haveReason(v1alpha1.ConditionAccepted, v1alpha1.ReasonMalformed))
		till.offer(west, 1)
		Eventually(till.routed(west)).Should(ConsistOf(pods(west, 1, 1)))

		By("being overwritten, or withdrawn")
		startEast()
		Eventually(cart.routed(west)).Should(ConsistOf(east.PodIP(1), west.PodIP(1)))
		for _, name := range []string{published.Name, shard.Name} {
			Eventually(own[v1alpha1.ResourceExport](leader, name).read).Should(And(
				HaveField("Status.Conditions", BeEmpty()),
				HaveField("Annotations", Not(HaveKey(v1alpha1.AnnotationUnreadable))),
			))
		}
		Eventually(own[v1alpha1.ResourceExport](leader, abandoned.Name).read).Should(BeNil())
	})

	It("goes when its owner is evicted", slow, func() {
		admitUnreadableExports()
		configure(lease, time.Second)
		cut(east)
		stored := storeUnreadable(home, "east")
		Eventually(member("east").read).Should(beInState(v1alpha1.MemberEvicted))
		Eventually(own[v1alpha1.ResourceExport](leader, stored.Name).read).Should(BeNil())
	})

	It("goes with `remove member` and with `destroy`, which need no controller", slow, func() {
		const namespace = "spoiled"
		there := func(args ...string) []string { return append(args, "-n", namespace) }
		ctl(leader, there("deploy", "leader")...)
		admitUnreadableExports()
		ctlFails(leader, there("init", "--clusterset", namespace, "--cluster-id", "hub", "--timeout", "200ms")...)
		ofMember, ofStranger := storeUnreadable(namespace, "south"), storeUnreadable(namespace, "stranger")

		ctl(leader, there("remove", "member", "south")...)
		Expect(in[v1alpha1.ResourceExport](leader, namespace, ofMember.Name).read()).To(BeNil())
		ctl(leader, there("destroy")...)
		Expect(in[v1alpha1.ResourceExport](leader, namespace, ofStranger.Name).read()).To(BeNil())
	})
})

var _ = It("What the MCS API's schemas admit and Go cannot decode stops no member, and is overwritten", func() {
	cart, till := newService(), newService()
	cart.serve(west, 1)
	spoilStatus := func() {
		const status = `{"status":{"conditions":[{"type":"Ready","status":"False","reason":"Typed","message":"",` +
			`"lastTransitionTime":"2026-01-01t00:00:00z"}]}}`
		patch := client.RawPatch(types.MergePatchType, []byte(status))
		Expect(west.Client.Status().Patch(ctx, untyped(cart.export(west).get()), patch)).To(Succeed())
	}
	spoilStatus()
	Eventually(cart.export(west).read).Should(haveTrue(string(mcs.ServiceExportConditionReady)))

	imported := cart.imported(west).get()
	start := kill(west.Controllers...)
	spoilStatus()
	Expect(mergePatch(west, imported, `{"spec":{"ports":[{"port":4294967296}]}}`)).To(Succeed())
	Expect(ctl(west, "get", "services", "-n", cart.Namespace)).To(say(cart.Name))
	start()
	till.serve(west, 1)
	Eventually(cart.export(west).read).Should(haveTrue(string(mcs.ServiceExportConditionReady)))
	Eventually(cart.imported(west).read).Should(And(
		HaveField("Spec.Ports", imported.Spec.Ports),
		HaveField("Annotations", Not(HaveKey(v1alpha1.AnnotationUnreadable))),
	))
})

// admitUnreadableExports takes the limits on times and numbers off the leader's schema, which the first
// release lacked, until the result is called or the spec ends.
func admitUnreadableExports() (restore func()) {
	GinkgoHelper()
	crd := in[apiextensionsv1.CustomResourceDefinition](leader, "", "resourceexports."+v1alpha1.GroupVersion.Group)
	shipped := crd.get()
	const spec = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/"
	patch, err := json.Marshal([]map[string]string{
		{"op": "remove", "path": spec + "service/properties/exportedAt/pattern"},
		{"op": "remove", "path": spec + "endpoints/properties/ports/items/properties/port/maximum"},
	})
	Expect(err).NotTo(HaveOccurred())
	Expect(leader.Client.Patch(ctx, shipped.DeepCopy(), client.RawPatch(types.JSONPatchType, patch))).To(Succeed())
	restore = func() { crd.edit(func(c *apiextensionsv1.CustomResourceDefinition) { c.Spec = shipped.Spec }) }
	DeferCleanup(restore)
	return restore
}

// expectRefused waits for the leader's API server to refuse a patch, which it does once it has the shipped schema.
func expectRefused(obj client.Object, patch string) {
	GinkgoHelper()
	try := func() error { return mergePatch(leader, obj, patch, client.DryRunAll) }
	Eventually(try).Should(MatchError(apierrors.IsInvalid, "IsInvalid"))
}

// storeUnreadable stores a cluster's export of a Service that it does not have.
func storeUnreadable(namespace, clusterID string) *v1alpha1.ResourceExport {
	GinkgoHelper()
	s := newService()
	source := sandbox.Service(s.Namespace, s.Name)
	stored := &v1alpha1.ResourceExport{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace,
			Name:      names.ServiceExport(clusterID, client.ObjectKey(s)),
			Labels:    export.OwnerLabels(clusterID),
		},
		Spec: export.ServiceSpec(&v1alpha1.ClusterSet{Spec: v1alpha1.ClusterSetSpec{ClusterID: clusterID}},
			&mcs.ServiceExport{}, source),
	}
	stored.Spec.Service.ExportedAt = metav1.Now()
	Expect(leader.Client.Create(ctx, stored)).To(Succeed())
	DeferCleanup(func() error { return client.IgnoreNotFound(leader.Client.Delete(ctx, untyped(stored))) })
	store(stored, unreadableTime)
	return stored
}

// store waits for the leader's API server to take a patch, which it does once it has the looser schema.
func store(obj client.Object, patch string) {
	GinkgoHelper()
	Eventually(func() error { return mergePatch(leader, obj, patch) }).Should(Succeed())
}

func mergePatch(c *sandbox.Cluster, obj client.Object, patch string, opts ...client.PatchOption) error {
	return c.Client.Patch(ctx, untyped(obj), client.RawPatch(types.MergePatchType, []byte(patch)), opts...)
}

// untyped returns the kind and the name of obj, in an object that can take any answer.
func untyped(obj client.Object) *unstructured.Unstructured {
	kind, err := apiutil.GVKForObject(obj, kube.Scheme)
	Expect(err).NotTo(HaveOccurred())
	u := &unstructured.Unstructured{}
	u.SetGroupVersionKind(kind)
	u.SetNamespace(obj.GetNamespace())
	u.SetName(obj.GetName())
	return u
}

// tolerantly is for Eventually: an export, as Atoll reads it.
func tolerantly(stored *v1alpha1.ResourceExport) func() (*v1alpha1.ResourceExport, error) {
	reader, err := client.New(tolerant.Config(leader.Config), client.Options{Scheme: kube.Scheme})
	Expect(err).NotTo(HaveOccurred())
	return func() (*v1alpha1.ResourceExport, error) {
		return kube.Get[v1alpha1.ResourceExport](ctx, reader, client.ObjectKeyFromObject(stored))
	}
}
