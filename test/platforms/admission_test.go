package platforms

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/harness"
)

const home = v1alpha1.DefaultMemberNamespace

// shippedPods returns the Pods of each workload that a member can have, by its name.
func shippedPods() map[string]corev1.PodSpec {
	pods := map[string]corev1.PodSpec{}
	for _, role := range []manifests.Role{manifests.Member, manifests.DNS, manifests.Registry} {
		for _, obj := range must(manifests.Everything(role, home)) {
			switch workload := obj.(type) {
			case *appsv1.Deployment:
				pods[workload.Name] = workload.Spec.Template.Spec
			case *appsv1.DaemonSet:
				pods[workload.Name] = workload.Spec.Template.Spec
			}
		}
	}
	return pods
}

var _ = Describe("With GKE's limit on priority classes", func() {
	It("the agent is admitted, by the quota that comes with it", func() {
		counter := must(set.NewControllerManager(north, "resourcequota"))
		DeferCleanup(counter.Kill)
		Expect(counter.Start(ctx)).To(Succeed())
		admit := func() error {
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: home, Name: "agent"}}
			pod.Spec = shippedPods()[names.Agent]
			return north.Client.Create(ctx, pod, client.DryRunAll)
		}
		Eventually(admit).Should(Succeed())

		Expect(harness.Own[corev1.ResourceQuota](north, names.Agent).Delete(ctx)).To(Succeed())
		DeferCleanup(func() { ctl(north, "deploy", "member") })
		Eventually(admit).Should(MatchError(ContainSubstring("insufficient quota")))
	})
})

var _ = Describe("With EKS's limit on tokens", func() {
	It("a member that was granted a day is not overdue, which is what the alert asks", func() {
		inHours := func(series string) float64 {
			at := must(harness.Metric(ctx, east.Controllers[0], "atoll_member_"+series))
			return time.Until(time.Unix(int64(at), 0)).Hours()
		}
		Expect(inHours(`credential_expiry_timestamp_seconds{credential="token"}`)).To(BeNumerically("~", 24, 1))
		Expect(inHours("token_renewal_timestamp_seconds")).To(BeNumerically("~", 12, 1))
	})
})

var _ = Describe("With OpenShift's rules", func() {
	It("slices that hold the cluster's own addresses are written", func() {
		restricted := harness.Refusal{
			Cluster: east, Name: "restricted", Resource: "endpointslices", Operation: admissionv1.OperationAll,
			When: "!authorizer.group('discovery.k8s.io').resource('endpointslices').subresource('restricted')" +
				".namespace(request.namespace).check('create').allowed()",
		}
		Expect(restricted.Impose(ctx)).To(Succeed())
		DeferCleanup(restricted.Lift, ctx)

		const shop, name = sandbox.SampleNamespace, "restricted"
		create(harness.In[corev1.Service](east, shop, name), sandbox.Service(shop, name))
		create(harness.In[discoveryv1.EndpointSlice](east, shop, name), sandbox.Slice(shop, name, "", east.Pods(1, 1)))
		create(harness.In[mcs.ServiceExport](east, shop, name), &mcs.ServiceExport{})
		Eventually(harness.Routed).WithArguments(ctx, east, shop, name).Should(ConsistOf(east.PodIP(1)))
	})

	It("each Pod's account may use the constraint that the Pod needs, and no wider one", func() {
		ctl(north, "deploy", "dns", "--wait=false")
		DeferCleanup(func() { ctl(north, "undeploy", "dns") })
		mayUse := func(account, constraint string) (bool, error) {
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User: "system:serviceaccount:" + home + ":" + account,
				ResourceAttributes: &authorizationv1.ResourceAttributes{
					Namespace: home, Verb: "use",
					Group: "security.openshift.io", Resource: "securitycontextconstraints", Name: constraint,
				},
			}}
			err := north.Client.Create(ctx, review)
			return review.Status.Allowed, err
		}
		for name, pod := range shippedPods() {
			namesItsUser := !pod.HostNetwork && pod.SecurityContext.RunAsUser != nil
			Eventually(mayUse).WithArguments(pod.ServiceAccountName, "privileged").Should(Equal(pod.HostNetwork), name)
			Eventually(mayUse).WithArguments(pod.ServiceAccountName, "nonroot-v2").Should(Equal(namesItsUser), name)
		}
	})
})
