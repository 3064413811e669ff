package docs

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/sandbox"
)

// kubelet stands in for all that rolls out an image in a real cluster. The sandbox's processes play the new Pods.
type kubelet struct {
	cluster *sandbox.Cluster
	// webhook leads to the controller's process. It is nil on the leader.
	webhook *admissionv1.ValidatingWebhookConfiguration
}

func newKubelet(ctx context.Context, c *sandbox.Cluster) kubelet {
	GinkgoHelper()
	k := kubelet{cluster: c}
	var err error
	k.webhook, err = k.currentWebhook(ctx)
	Expect(err).NotTo(HaveOccurred())
	return k
}

func (k kubelet) currentWebhook(ctx context.Context) (*admissionv1.ValidatingWebhookConfiguration, error) {
	key := client.ObjectKey{Name: names.Webhook}
	return kube.Get[admissionv1.ValidatingWebhookConfiguration](ctx, k.cluster.Client, key)
}

func (k kubelet) rollOut(ctx context.Context) error {
	c := k.cluster.Client
	var deployments appsv1.DeploymentList
	if err := c.List(ctx, &deployments); err != nil {
		return fmt.Errorf("listing Deployments: %w", err)
	}
	var daemonSets appsv1.DaemonSetList
	if err := c.List(ctx, &daemonSets); err != nil {
		return fmt.Errorf("listing DaemonSets: %w", err)
	}
	if err := k.restoreWebhook(ctx); err != nil {
		return fmt.Errorf("restoring the webhook: %w", err)
	}
	for _, d := range deployments.Items {
		if d.Status.ObservedGeneration == d.Generation {
			continue
		}
		n := *d.Spec.Replicas
		d.Status = appsv1.DeploymentStatus{
			ObservedGeneration: d.Generation, Replicas: n, UpdatedReplicas: n, ReadyReplicas: n, AvailableReplicas: n,
		}
		if err := c.Status().Update(ctx, &d); err != nil {
			return fmt.Errorf("rolling out %s: %w", d.Name, err)
		}
	}
	for _, d := range daemonSets.Items {
		if d.Status.ObservedGeneration == d.Generation {
			continue
		}
		d.Status.ObservedGeneration = d.Generation
		if err := c.Status().Update(ctx, &d); err != nil {
			return fmt.Errorf("rolling out %s: %w", d.Name, err)
		}
	}
	return nil
}

// restoreWebhook undoes one thing that an image brings: a webhook behind a Service, which no Pod serves here.
func (k kubelet) restoreWebhook(ctx context.Context) error {
	current, err := k.currentWebhook(ctx)
	if current == nil || current.Webhooks[0].ClientConfig.Service == nil {
		return err
	}
	// It is applied in atollctl's name, or the next deploy would leave the URL beside its Service.
	applied := slices.IndexFunc(current.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Operation == metav1.ManagedFieldsOperationApply
	})
	owner := client.FieldOwner(current.ManagedFields[applied].Manager)
	current.ManagedFields = nil
	current.SetGroupVersionKind(admissionv1.SchemeGroupVersion.WithKind("ValidatingWebhookConfiguration"))
	for i := range current.Webhooks {
		current.Webhooks[i].ClientConfig = k.webhook.Webhooks[i].ClientConfig
	}
	patch, err := json.Marshal(current)
	if err != nil {
		return err
	}
	return k.cluster.Client.Patch(ctx, current, client.RawPatch(types.ApplyPatchType, patch), owner,
		client.ForceOwnership)
}
