package admin

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/internal/manifests"
	"atoll.dev/atoll/internal/names"
)

// Deploy installs or upgrades a role. A dry run needs no Client.
func (a Admin) Deploy(ctx context.Context, o manifests.Options) error {
	if err := names.ValidateLabel("Namespace", a.Namespace); err != nil {
		return err
	}
	o.Namespace = a.Namespace
	objects, err := manifests.For(o)
	if err != nil {
		return err
	}
	for _, obj := range objects {
		if err := a.apply(ctx, obj); err != nil {
			return err
		}
		a.donef("Applied %s", describe(obj))
	}
	if o.Image == "" {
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

func (a Admin) unready(ctx context.Context, obj client.Object) (string, error) {
	switch obj := obj.(type) {
	case *apiextensionsv1.CustomResourceDefinition:
		if err := a.Client.Get(ctx, client.ObjectKeyFromObject(obj), obj); err != nil || !apihelpers.IsCRDConditionTrue(obj, apiextensionsv1.Established) {
			return fmt.Sprintf("%s is not established: see `kubectl describe crd %s`", describe(obj), obj.Name), err
		}
	case *appsv1.Deployment:
		err := a.Client.Get(ctx, client.ObjectKeyFromObject(obj), obj)
		if s := obj.Status; err != nil || s.ObservedGeneration < obj.Generation || s.Replicas != s.UpdatedReplicas || s.AvailableReplicas < *obj.Spec.Replicas {
			return fmt.Sprintf("%s is not available: see `kubectl -n %s describe pods`", describe(obj), obj.Namespace), err
		}
	}
	return "", nil
}
