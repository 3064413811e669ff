// Package admin does what an administrator asks for: it installs Atoll, and
// makes and unmakes sets and members. The CLI and the sandbox share it. Every
// operation can be repeated, and checks what it can before it changes anything.
package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/membership/clusterset"
)

// Admin acts on one Namespace of one cluster.
type Admin struct {
	Client    client.Client
	Namespace string
	// Proxies are the ways from here to API servers, by their URL.
	Proxies map[string]*url.URL
	// Out gets the progress or, in a dry run, the manifests.
	Out    io.Writer
	DryRun bool
	// Wait is how long to wait for a result. Zero does not wait.
	Wait time.Duration
}

func (a Admin) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: a.Namespace, Name: name}
}

// sayf prints progress. In a dry run that is a comment, so the output stays YAML.
func (a Admin) sayf(format string, args ...any) {
	if a.DryRun {
		format = "# " + format
	}
	fmt.Fprintf(a.Out, format+"\n", args...)
}

// donef prints a result, which a dry run does not have.
func (a Admin) donef(format string, args ...any) {
	if !a.DryRun {
		a.sayf(format, args...)
	}
}

// apply declares obj with server-side apply, which keeps the fields that others set.
func (a Admin) apply(ctx context.Context, obj client.Object) error {
	kind, err := apiutil.GVKForObject(obj, kube.Scheme)
	if err != nil {
		return err
	}
	obj.GetObjectKind().SetGroupVersionKind(kind)
	if secret, ok := obj.(*corev1.Secret); ok && a.DryRun && len(secret.Data) > 0 {
		a.sayf("%s is not shown: make it apart, with the keys %s and %s", describe(obj), v1alpha1.SecretKeyToken, v1alpha1.SecretKeyCA)
		return nil
	}
	if a.DryRun {
		fmt.Fprintln(a.Out, "---")
		return (&printers.YAMLPrinter{}).PrintObj(obj, a.Out)
	}
	manifest, err := json.Marshal(obj)
	if err == nil {
		err = a.Client.Patch(ctx, obj, client.RawPatch(types.ApplyPatchType, manifest), client.FieldOwner("atollctl"), client.ForceOwnership)
	}
	if err != nil {
		return fmt.Errorf("cannot apply %s: %w", describe(obj), err)
	}
	return nil
}

// claim makes sure that each object is absent or ours, and marks it as ours.
func (a Admin) claim(ctx context.Context, objects ...client.Object) error {
	for _, obj := range objects {
		stored := obj.DeepCopyObject().(client.Object)
		if err := a.Client.Get(ctx, client.ObjectKeyFromObject(obj), stored); client.IgnoreNotFound(err) != nil {
			return err
		} else if err == nil && stored.GetLabels()[v1alpha1.LabelManagedBy] != v1alpha1.ManagedByCLI {
			return fmt.Errorf("%s belongs to someone else, since it lacks the label %s: delete it to let Atoll use the name",
				describe(obj), converge.OwnedBy(v1alpha1.ManagedByCLI))
		}
		all := kube.OrEmpty(obj.GetLabels())
		all[v1alpha1.LabelManagedBy] = v1alpha1.ManagedByCLI
		obj.SetLabels(all)
	}
	return nil
}

func (a Admin) remove(ctx context.Context, obj client.Object, opts ...client.DeleteOption) error {
	if a.DryRun {
		a.sayf("would delete %s", describe(obj))
		return nil
	}
	return client.IgnoreNotFound(a.Client.Delete(ctx, obj, opts...))
}

// removeAll deletes what a list finds.
func (a Admin) removeAll(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	if err := a.Client.List(ctx, list, opts...); err != nil {
		return ignoreNoCRD(err)
	}
	return meta.EachListItem(list, func(obj runtime.Object) error { return a.remove(ctx, obj.(client.Object)) })
}

// await polls until pending returns "". Until then it says what is in the way.
func (a Admin) await(ctx context.Context, what string, pending func(context.Context) (string, error)) error {
	if a.DryRun || a.Wait == 0 {
		return nil
	}
	a.sayf("Waiting for %s...", what)
	obstacle := "the API server did not answer"
	err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, a.Wait, true, func(ctx context.Context) (bool, error) {
		found, err := pending(ctx)
		if err == nil {
			obstacle = found
		}
		return found == "" && err == nil, err
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("gave up waiting for %s after %s: %s", what, a.Wait, obstacle)
	}
	return err
}

// pendingCondition is for await: it is "" once the condition is true for obj as it now is.
func (a Admin) pendingCondition(set *v1alpha1.ClusterSet, conditionType string, role manifests.Role) string {
	c := meta.FindStatusCondition(set.Status.Conditions, conditionType)
	if c == nil || c.ObservedGeneration != set.Generation {
		return a.silent(role)
	}
	return c.Message
}

func (a Admin) silent(role manifests.Role) string {
	return fmt.Sprintf("the %s's controller has not acted, and will once it runs: see `kubectl -n %s get pods`", role, a.Namespace)
}

// leaderSet returns the set that this Namespace leads.
func (a Admin) leaderSet(ctx context.Context) (*v1alpha1.ClusterSet, error) {
	set, err := clusterset.Leader(ctx, a.Client, a.Namespace)
	if set == nil && err == nil {
		err = fmt.Errorf("no set is led from Namespace %s: use the leader's --context and -n, or run `atollctl init` first", a.Namespace)
	}
	return set, err
}

// requireDeployed says what to do if the role's manifests are not in the Namespace.
func (a Admin) requireDeployed(ctx context.Context, role manifests.Role) error {
	account, err := kube.Get[corev1.ServiceAccount](ctx, a.Client, a.key(role.Account()))
	if account == nil && err == nil {
		err = fmt.Errorf("the %s is not installed in Namespace %s: run `atollctl deploy %[1]s` first", role, a.Namespace)
	}
	return err
}

func describe(obj client.Object) string {
	if obj.GetNamespace() == "" {
		return kube.KindOf(obj) + " " + obj.GetName()
	}
	return kube.KindOf(obj) + " " + client.ObjectKeyFromObject(obj).String()
}
