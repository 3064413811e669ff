package admin

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/names"
)

// Deploy installs or upgrades a role. A dry run needs no Client.
func (a Admin) Deploy(ctx context.Context, o manifests.Options) error {
	if err := names.ValidateLabel("Namespace", a.Namespace); err != nil {
		return err
	}
	o.Namespace, o.Image = a.Namespace, strings.TrimSpace(o.Image)
	if err := a.settleWebhook(ctx, &o); err != nil {
		return err
	}
	objects, err := manifests.For(o)
	if err != nil {
		return err
	}
	if o.NoAgent {
		if err := a.removeAgents(ctx); err != nil {
			return err
		}
	}
	for _, obj := range objects {
		if crd, ok := obj.(*apiextensionsv1.CustomResourceDefinition); ok && crd.Spec.Group == mcs.GroupName && !a.DryRun {
			standing, err := kube.Get[apiextensionsv1.CustomResourceDefinition](ctx, a.Client, client.ObjectKeyFromObject(crd))
			if err != nil {
				return err
			}
			if standing != nil && !manifests.Supersedes(crd, standing) {
				a.sayf("Kept %s", describe(crd))
				continue
			}
		}
		if err := a.apply(ctx, obj); err != nil {
			return err
		}
		a.donef("Applied %s", describe(obj))
	}
	if o.Image == "" && o.Role != manifests.DNS {
		a.sayf("No --image was given, so no controller was deployed: give one, or run `atoll %s` yourself.", o.Role)
	}
	return a.await(ctx, "the installation to be ready", func(ctx context.Context) (string, error) {
		for _, obj := range objects {
			if obstacle, err := a.unready(ctx, obj); obstacle != "" || err != nil {
				return obstacle, err
			}
		}
		return "", nil
	})
}

// settleWebhook keeps a webhook outside the cluster where it is, until an image brings one inside.
func (a Admin) settleWebhook(ctx context.Context, o *manifests.Options) error {
	if o.WebhookURL != "" && !strings.HasPrefix(o.WebhookURL, "https://") {
		return errors.New("--webhook-url must begin with https://")
	}
	if o.Role != manifests.Member || o.WebhookURL != "" || o.Image != "" || a.DryRun {
		return nil
	}
	standing, err := kube.Get[admissionv1.ValidatingWebhookConfiguration](ctx, a.Client, client.ObjectKey{Name: names.Webhook})
	if standing != nil && len(standing.Webhooks) > 0 {
		o.WebhookURL, _ = path.Split(ptr.Deref(standing.Webhooks[0].ClientConfig.URL, ""))
	}
	return err
}

func (a Admin) unready(ctx context.Context, obj client.Object) (string, error) {
	switch obj := obj.(type) {
	case *apiextensionsv1.CustomResourceDefinition:
		if err := a.Client.Get(ctx, client.ObjectKeyFromObject(obj), obj); err != nil || !apihelpers.IsCRDConditionTrue(obj, apiextensionsv1.Established) {
			return fmt.Sprintf("%s is not established: see `kubectl describe crd %s`", describe(obj), obj.Name), err
		}
	case *appsv1.DaemonSet:
		err := a.Client.Get(ctx, client.ObjectKeyFromObject(obj), obj)
		if s := obj.Status; err != nil || s.ObservedGeneration < obj.Generation || min(s.UpdatedNumberScheduled, s.NumberAvailable) < s.DesiredNumberScheduled {
			return fmt.Sprintf("%s is not available on every Node: see `kubectl -n %s describe pods`", describe(obj), obj.Namespace), err
		}
	case *appsv1.Deployment:
		err := a.Client.Get(ctx, client.ObjectKeyFromObject(obj), obj)
		if s := obj.Status; err != nil || s.ObservedGeneration < obj.Generation || s.Replicas != s.UpdatedReplicas || s.AvailableReplicas < *obj.Spec.Replicas {
			return fmt.Sprintf("%s is not available: see `kubectl -n %s describe pods`", describe(obj), obj.Namespace), err
		}
	}
	return "", nil
}
