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
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/names"
)

// Deploy installs or upgrades a role. What o leaves out stays as it is installed. A dry run needs no Client.
func (a Admin) Deploy(ctx context.Context, o manifests.Options) error {
	in, err := a.plan(ctx, o)
	if err != nil {
		return err
	}
	if err := a.install(ctx, in); err != nil {
		return err
	}
	if !in.hasWorkloads {
		a.sayf("No --image was given, so no controller was deployed: give one, or run `atoll %s` yourself.", o.Role)
	}
	return a.awaitRollout(ctx, in)
}

// installation is what is to be applied for one role.
type installation struct {
	role    manifests.Role
	objects []client.Object
	// given are the fields that flags have set.
	given        []string
	hasWorkloads bool
}

func (a Admin) plan(ctx context.Context, o manifests.Options) (installation, error) {
	if err := a.validate(o); err != nil {
		return installation{}, err
	}
	o.Namespace = a.Namespace
	o.Image = strings.TrimSpace(o.Image)
	if err := a.completeWebhookURL(ctx, &o); err != nil {
		return installation{}, err
	}
	given := givenFields(o)
	if !a.DryRun {
		if err := a.recall(ctx, &o); err != nil {
			return installation{}, err
		}
	}
	objects, err := manifests.For(o)
	return installation{
		role: o.Role, objects: objects, given: given, hasWorkloads: o.Image != "" || o.Role == manifests.DNS,
	}, err
}

func (a Admin) validate(o manifests.Options) error {
	if o.WebhookURL != "" && !strings.HasPrefix(o.WebhookURL, "https://") {
		return errors.New("--webhook-url must begin with https://")
	}
	return names.ValidateLabel("Namespace", a.Namespace)
}

func (a Admin) install(ctx context.Context, in installation) error {
	for _, obj := range in.objects {
		kept, err := a.keepsOwn(ctx, obj)
		if err != nil {
			return err
		}
		if kept {
			a.sayf("Kept %s", describe(obj))
			continue
		}
		if err := a.applyYielding(ctx, obj, in.given); err != nil {
			return withoutAgentAdvice(obj, err)
		}
		a.donef("Applied %s", describe(obj))
	}
	if in.role == manifests.Leader && !a.DryRun {
		return a.upgradeMemberRoles(ctx)
	}
	return nil
}

// keepsOwn reports whether obj is an MCS CRD of which the cluster has a version at least as good.
func (a Admin) keepsOwn(ctx context.Context, obj client.Object) (bool, error) {
	crd, ok := obj.(*extv1.CustomResourceDefinition)
	if !ok || crd.Spec.Group != mcs.GroupName || a.DryRun {
		return false, nil
	}
	existing, err := kube.Get[extv1.CustomResourceDefinition](ctx, a.Client, client.ObjectKeyFromObject(crd))
	return existing != nil && !manifests.Supersedes(crd, existing), err
}

func (a Admin) awaitRollout(ctx context.Context, in installation) error {
	return awaitEach(ctx, a, "the installation to be ready", in.objects, a.pendingRollout)
}

// completeWebhookURL keeps a webhook that runs outside the cluster where it is, until an image brings one inside.
func (a Admin) completeWebhookURL(ctx context.Context, o *manifests.Options) error {
	if o.Role != manifests.Member || o.WebhookURL != "" || o.Image != "" || a.DryRun {
		return nil
	}
	existing, err := kube.Get[admissionv1.ValidatingWebhookConfiguration](ctx, a.Client,
		client.ObjectKey{Name: names.Webhook})
	if existing != nil && len(existing.Webhooks) > 0 {
		o.WebhookURL, _ = path.Split(ptr.Deref(existing.Webhooks[0].ClientConfig.URL, ""))
	}
	return err
}

// pendingRollout is for await: it reads a CRD or a workload again, and is "" once that is ready.
func (a Admin) pendingRollout(ctx context.Context, obj client.Object) (string, error) {
	switch obj.(type) {
	case *extv1.CustomResourceDefinition, *appsv1.DaemonSet, *appsv1.Deployment:
		err := a.Client.Get(ctx, client.ObjectKeyFromObject(obj), obj)
		return whyUnready(obj), err
	}
	return "", nil
}

func whyUnready(obj client.Object) string {
	switch obj := obj.(type) {
	case *extv1.CustomResourceDefinition:
		if !apihelpers.IsCRDConditionTrue(obj, extv1.Established) {
			return fmt.Sprintf("%s is not established: see `kubectl describe crd %s`", describe(obj), obj.Name)
		}
	case *appsv1.DaemonSet:
		if obj.Status.ObservedGeneration < obj.Generation ||
			obj.Status.UpdatedNumberScheduled < obj.Status.DesiredNumberScheduled ||
			obj.Status.NumberAvailable < obj.Status.DesiredNumberScheduled {
			return fmt.Sprintf("%s is not available on every Node: see `kubectl -n %s describe daemonset,pods`; %s",
				describe(obj), obj.Namespace, adviceWithoutAgent)
		}
	case *appsv1.Deployment:
		if obj.Status.ObservedGeneration < obj.Generation ||
			obj.Status.UpdatedReplicas != obj.Status.Replicas ||
			obj.Status.AvailableReplicas < *obj.Spec.Replicas {
			return fmt.Sprintf("%s is not available: see `kubectl -n %s describe pods`", describe(obj), obj.Namespace)
		}
	}
	return ""
}
