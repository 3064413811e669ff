// Package platforms tests Atoll against API servers that are set up with the rules of the platforms that people use.
package platforms

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/harness"
)

var (
	ctx  = context.Background()
	set  *harness.Set
	keep bool
	// east is a member. north has Atoll installed, and has joined nothing.
	leader, east, north *sandbox.Cluster
	// authentication is the path of the leader's AuthenticationConfiguration.
	authentication string
)

func TestPlatforms(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	RunSpecs(t, "Platforms")
}

// limitPriorities is GKE's rule for Pods of Kubernetes' own priority classes.
const limitPriorities = `
apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
- name: ResourceQuota
  configuration:
    apiVersion: apiserver.config.k8s.io/v1
    kind: ResourceQuotaConfiguration
    limitedResources:
    - resource: pods
      matchScopes:
      - {scopeName: PriorityClass, operator: In, values: [system-node-critical, system-cluster-critical]}
`

const trustNobody = "apiVersion: apiserver.config.k8s.io/v1beta1\nkind: AuthenticationConfiguration\n"

var _ = BeforeSuite(func() {
	authentication = tempFile(trustNobody)
	admission := tempFile(limitPriorities)
	set = must(harness.Start(ctx, harness.Observed, sandbox.Options{
		Members: []string{"east"}, Outsiders: []string{"north"},
		APIServerFlags: func(cluster string) map[string]string {
			if cluster == sandbox.LeaderName {
				// EKS grants no more.
				return map[string]string{
					"service-account-max-token-expiration": "24h", "authentication-config": authentication,
				}
			}
			// OpenShift has that plugin.
			return map[string]string{
				"admission-control-config-file": admission,
				"enable-admission-plugins":      "OwnerReferencesPermissionEnforcement",
			}
		},
	}))
	DeferCleanup(func() error { return set.Close(keep) })
	leader, east, north = set.Leader, set.Cluster("east"), set.Cluster("north")
})

var _ = ReportAfterEach(func(report SpecReport) { keep = keep || report.Failed() })

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

// tempFile returns the path of a file that lasts for the rest of the spec.
func tempFile(content string) string {
	GinkgoHelper()
	path := filepath.Join(GinkgoT().TempDir(), "file")
	Expect(os.WriteFile(path, []byte(content), 0o600)).To(Succeed())
	return path
}

// ctl runs atollctl, which must succeed.
func ctl(c *sandbox.Cluster, args ...string) string {
	GinkgoHelper()
	return must(set.Ctl(ctx, c, args...))
}

// create makes an object for the rest of the spec.
func create[T any, P kube.Object[T]](o harness.Object[T, P], obj *T) {
	GinkgoHelper()
	Expect(o.Create(ctx, obj)).To(Succeed())
	DeferCleanup(o.Delete, ctx)
}

// connection is for Eventually: the reason and the message of a member's condition Connected.
func connection(c *sandbox.Cluster) func() (string, error) {
	return func() (string, error) {
		stored, err := harness.Own[v1alpha1.ClusterSet](c, sandbox.SetName).Get(ctx)
		conditions := kube.OrNew(stored).Status.Conditions
		connected := kube.OrNew[metav1.Condition](meta.FindStatusCondition(conditions, v1alpha1.ConditionConnected))
		return connected.Reason + ": " + connected.Message, err
	}
}

var beConnected = HavePrefix("Connected:")
