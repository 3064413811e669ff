package admin

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/cli-runtime/pkg/printers"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
)

// apply declares objects in order, and stops at the first that fails.
func (a Admin) apply(ctx context.Context, objects ...client.Object) error {
	for _, obj := range objects {
		if err := a.applyOne(ctx, obj); err != nil {
			return fmt.Errorf("cannot apply %s: %w", describe(obj), err)
		}
	}
	return nil
}

// applyOne uses server-side apply, which keeps the fields that others set. A dry run prints the manifest instead.
func (a Admin) applyOne(ctx context.Context, obj client.Object) error {
	kind, err := apiutil.GVKForObject(obj, kube.Scheme)
	if err != nil {
		return err
	}
	obj.GetObjectKind().SetGroupVersionKind(kind)
	if secret, ok := obj.(*corev1.Secret); ok && a.DryRun && len(secret.Data) > 0 {
		a.sayf("%s is not shown: make it apart, with the keys %s and %s",
			describe(obj), v1alpha1.SecretKeyToken, v1alpha1.SecretKeyCA)
		return nil
	}
	if a.DryRun {
		fmt.Fprintln(a.Out, "---")
		return (&printers.YAMLPrinter{}).PrintObj(obj, a.Out)
	}
	manifest, err := json.Marshal(obj)
	if err != nil {
		return err
	}
	return a.applyManifest(ctx, obj, manifest)
}

// fieldOwner is atollctl's name in managedFields.
const fieldOwner = "atollctl"

func (a Admin) applyManifest(ctx context.Context, obj client.Object, manifest []byte) error {
	return a.Client.Patch(ctx, obj, client.RawPatch(types.ApplyPatchType, manifest),
		client.FieldOwner(fieldOwner), client.ForceOwnership)
}

// claim makes sure that each object is absent or ours, and labels it as ours. It returns those that exist.
func (a Admin) claim(ctx context.Context, objects ...client.Object) (existing []client.Object, _ error) {
	for _, obj := range objects {
		stored := obj.DeepCopyObject().(client.Object)
		err := a.Client.Get(ctx, client.ObjectKeyFromObject(obj), stored)
		if client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		if err == nil {
			if stored.GetLabels()[v1alpha1.LabelManagedBy] != v1alpha1.ManagedByCLI {
				return nil, fmt.Errorf("%s belongs to someone else, since it lacks the label %s: "+
					"delete it to let Atoll use the name", describe(obj), converge.OwnedBy(v1alpha1.ManagedByCLI))
			}
			existing = append(existing, stored)
		}
		obj.SetLabels(labels.Merge(obj.GetLabels(), converge.OwnedBy(v1alpha1.ManagedByCLI)))
	}
	return existing, nil
}

// edit changes an object in place, and returns nil if there is none. A dry run prints its manifest instead.
func edit[T any, P kube.Object[T]](
	ctx context.Context, a Admin, name string, change func(*T), manifest func(*T) client.Object,
) (*T, error) {
	obj, err := kube.Get[T, P](ctx, a.Client, a.key(name))
	if obj == nil {
		return nil, err
	}
	if a.DryRun {
		change(obj)
		return obj, a.apply(ctx, manifest(obj))
	}
	return writer[T, P](a.Client, nil).Converge(ctx, a.key(name), func(current *T) *T {
		if current != nil {
			change(current)
		}
		return current
	})
}

// annotate sets one annotation of an object that exists.
func (a Admin) annotate(ctx context.Context, obj client.Object, key, value string) error {
	before := client.MergeFrom(obj.DeepCopyObject().(client.Object))
	obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{key: value}))
	return a.Client.Patch(ctx, obj, before)
}

// writer returns a Writer that reads live, since a command has no cache.
func writer[T any, P kube.Object[T]](c client.Client, owner labels.Set) *converge.Writer[T, P] {
	return converge.For[T, P](converge.NewCluster(c, c), owner)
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

// managedBy selects the objects of one part of Atoll.
func managedBy(manager string) client.MatchingLabels {
	return client.MatchingLabels(converge.OwnedBy(manager))
}

// ignoreNoCRD treats a kind whose CRD is gone as one that has no objects.
func ignoreNoCRD(err error) error {
	if meta.IsNoMatchError(err) {
		return nil
	}
	return err
}

func describe(obj client.Object) string {
	return kube.KindOf(obj) + " " + klog.KObj(obj).String()
}
