package admin

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/kube"
)

// CleanUpRelease does for a member's Helm release what Undeploy does besides deleting manifests. The chart runs
// it before the uninstall, while the credential is there, and again after it, when no controller can undo its work.
func (a Admin) CleanUpRelease(ctx context.Context, release string) error {
	uninstalling, err := a.isUninstalling(ctx, release)
	if err != nil {
		return err
	}
	if !uninstalling {
		a.sayf("The release %s is not being uninstalled, so nothing is removed.", release)
		return nil
	}
	if err := a.Leave(ctx); err != nil {
		return err
	}
	return a.afterUninstall(ctx, manifests.Member)
}

// isUninstalling protects those who apply the output of `helm template`, in which a hook is an ordinary Job.
func (a Admin) isUninstalling(ctx context.Context, release string) (bool, error) {
	controller, err := kube.Get[appsv1.Deployment](ctx, a.Client, a.key(manifests.Member.Account()))
	if err != nil {
		return false, err
	}
	if controller == nil {
		return true, nil
	}
	var records corev1.SecretList
	err = a.Client.List(ctx, &records, client.InNamespace(a.Namespace),
		client.MatchingLabels{"owner": "helm", "name": release, "status": "uninstalling"})
	return len(records.Items) > 0, err
}
