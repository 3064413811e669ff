package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/membership/join"
	"atoll.dev/atoll/internal/names"
)

// Undeploy ends what a role does, and uninstalls it. It also finishes an
// uninstall that was begun some other way. The CRDs stay, since the other role or
// another project may use them, and so does a Namespace that is not the default.
func (a Admin) Undeploy(ctx context.Context, role manifests.Role) error {
	if err := a.beforeUninstall(ctx, role); err != nil {
		return err
	}
	objects, err := manifests.Everything(role, a.Namespace)
	if err != nil {
		return err
	}
	objects = slices.DeleteFunc(objects, func(obj client.Object) bool {
		_, isCRD := obj.(*apiextensionsv1.CustomResourceDefinition)
		_, isNamespace := obj.(*corev1.Namespace)
		return isCRD || (isNamespace && a.Namespace != role.Namespace())
	})
	for _, obj := range slices.Backward(objects) {
		if err := a.remove(ctx, obj); err != nil {
			return err
		}
	}
	if err := a.await(ctx, "the installation to go", func(ctx context.Context) (string, error) {
		for _, obj := range objects {
			if err := a.Client.Get(ctx, client.ObjectKeyFromObject(obj), obj); !apierrors.IsNotFound(err) {
				return describe(obj) + " is still being deleted: see its finalizers and conditions", err
			}
		}
		return "", nil
	}); err != nil {
		return err
	}
	if err := a.afterUninstall(ctx, role); err != nil {
		return err
	}
	a.donef("The %s is uninstalled from Namespace %s.", role, a.Namespace)
	return nil
}

// beforeUninstall does what must come before a role's manifests go.
func (a Admin) beforeUninstall(ctx context.Context, role manifests.Role) error {
	if err := a.requireOwnNamespace(ctx, role); err != nil {
		return err
	}
	switch role {
	case manifests.Leader:
		if err := ignoreNoCRD(a.Destroy(ctx)); err != nil {
			return err
		}
		return a.Undeploy(ctx, manifests.ConsulSync)
	case manifests.Member:
		if err := a.Leave(ctx); err != nil {
			return err
		}
		if err := a.removeAgents(ctx); err != nil {
			return err
		}
		return errors.Join(a.Undeploy(ctx, manifests.Registry), a.Undeploy(ctx, manifests.DNS))
	case manifests.Agent:
		return a.removeAgents(ctx)
	case manifests.DNS:
		return a.revertClusterDNS(ctx)
	}
	return nil
}

// afterUninstall removes what the role's controller would have written again while it ran.
func (a Admin) afterUninstall(ctx context.Context, role manifests.Role) error {
	switch role {
	case manifests.Member:
		// With the controller gone, these slices would keep dead endpoints for ever.
		return errors.Join(
			a.removeAll(ctx, &discoveryv1.EndpointSliceList{}, managedBy(v1alpha1.ManagedByReadiness)),
			a.removeAll(ctx, &discoveryv1.EndpointSliceList{}, managedBy(v1alpha1.ManagedByRegistry)),
			a.remove(ctx, &corev1.ConfigMap{ObjectMeta: a.meta(join.ExclusionsName)}),
			a.removeProxyState(ctx),
		)
	case manifests.Proxy:
		return a.removeProxyState(ctx)
	case manifests.ConsulSync:
		return a.removeConsulCondition(ctx)
	}
	return nil
}

// removeAgents waits for them, since each cleans its Node as it ends, and needs its rights until then.
func (a Admin) removeAgents(ctx context.Context) error {
	if err := a.remove(ctx, &appsv1.DaemonSet{ObjectMeta: a.meta(names.Agent)}); err != nil {
		return err
	}
	return a.await(ctx, "the agents to clean their Nodes", func(ctx context.Context) (string, error) {
		var pods corev1.PodList
		err := a.Client.List(ctx, &pods, client.InNamespace(a.Namespace),
			client.MatchingLabels{"app.kubernetes.io/name": "atoll", "app.kubernetes.io/component": "agent"})
		if len(pods.Items) == 0 {
			return "", err
		}
		return fmt.Sprintf("the agent on Node %s has not ended: "+
			"if that Node is down, run this again with --wait=false", pods.Items[0].Spec.NodeName), err
	})
}
