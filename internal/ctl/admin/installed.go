package admin

import (
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/names"
)

// This file reads an installation's choices back from its objects. So it also knows those of any earlier release.

// recall fills in what no flag has given.
func (a Admin) recall(ctx context.Context, o *manifests.Options) (err error) {
	if err := a.requireOwnNamespace(ctx, o.Role); err != nil {
		return err
	}
	o.Installed, err = a.installedContainer(ctx, o.Role)
	if err != nil {
		return err
	}
	// Otherwise workloads are left alone without an image, since an old one may not suit the new manifests.
	addsPath := ptr.Deref(o.Agent, false) || ptr.Deref(o.Proxy, false)
	changesWorkload := len(o.Args) > 0 || len(o.Env) > 0 || addsPath || o.Role == manifests.DNS
	if o.Image == "" && o.Installed != nil && changesWorkload {
		o.Image = o.Installed.Image
	}
	if o.Image == "" && (len(o.Args) > 0 || len(o.Env) > 0) {
		return errors.New("these flags are settings of the Deployment, and there is none yet: give --image too")
	}
	if o.Role == manifests.Member {
		return a.recallPaths(ctx, o)
	}
	return nil
}

func (a Admin) recallPaths(ctx context.Context, o *manifests.Options) (err error) {
	if o.Agent == nil {
		o.Agent, err = a.recallAgent(ctx, o.Installed != nil)
		if err != nil {
			return err
		}
	}
	if o.Proxy == nil {
		installed, err := a.isInstalled(ctx, manifests.Proxy)
		if err != nil {
			return err
		}
		o.Proxy = &installed
	}
	o.InstalledProxy, err = a.installedContainer(ctx, manifests.Proxy)
	return err
}

// isInstalled goes by the role's account, which is there with or without workloads.
func (a Admin) isInstalled(ctx context.Context, role manifests.Role) (bool, error) {
	account, err := kube.Get[corev1.ServiceAccount](ctx, a.Client, a.key(role.Account()))
	return account != nil, err
}

// requireOwnNamespace refuses a wrong -n. Cluster-wide objects have fixed names,
// so they would be those of the installation in the other Namespace.
func (a Admin) requireOwnNamespace(ctx context.Context, role manifests.Role) error {
	binding, err := kube.Get[rbacv1.ClusterRoleBinding](ctx, a.Client, client.ObjectKey{Name: role.Account()})
	if binding != nil && len(binding.Subjects) > 0 && binding.Subjects[0].Namespace != a.Namespace {
		return fmt.Errorf("the %s is installed in another Namespace: give -n %s", role, binding.Subjects[0].Namespace)
	}
	return err
}

// installedContainer returns that of the role's Deployment, or nil. A dry run asks no cluster.
func (a Admin) installedContainer(ctx context.Context, role manifests.Role) (*corev1.Container, error) {
	if a.DryRun {
		return nil, nil
	}
	deployment, err := kube.Get[appsv1.Deployment](ctx, a.Client, a.key(role.Account()))
	if deployment == nil {
		return nil, err
	}
	containers := deployment.Spec.Template.Spec.Containers
	for i := range containers {
		if name := containers[i].Name; name == "atoll" || name == "coredns" { // Others may have added a sidecar.
			return &containers[i], nil
		}
	}
	return nil, nil
}

// recallAgent returns nil for a first install.
func (a Admin) recallAgent(ctx context.Context, hasWorkloads bool) (*bool, error) {
	err := a.Client.Get(ctx, a.key(manifests.Member.Account()), &corev1.ServiceAccount{})
	if err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	var mark client.Object = &corev1.ServiceAccount{}
	if hasWorkloads {
		mark = &appsv1.DaemonSet{}
	}
	err = a.Client.Get(ctx, a.key(names.Agent), mark)
	return new(!apierrors.IsNotFound(err)), client.IgnoreNotFound(err)
}
