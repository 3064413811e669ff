package admin

import (
	"context"
	"fmt"

	"github.com/aymanbagabas/go-udiff"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"atoll.dev/atoll/internal/kube"
)

// printChanges shows what install would change. The API server works that out, in a dry run.
func (a Admin) printChanges(ctx context.Context, in installation) error {
	var changes int
	for _, obj := range in.objects {
		change, err := a.changeOf(ctx, obj, in.given)
		if err != nil {
			return err
		}
		if change != "" {
			fmt.Fprint(a.Out, change)
			changes++
		}
	}
	if changes == 0 {
		fmt.Fprintln(a.Out, "None.")
	}
	return nil
}

// changeOf returns some lines, or "" for no change.
func (a Admin) changeOf(ctx context.Context, obj client.Object, given []string) (string, error) {
	if kept, err := a.keepsOwn(ctx, obj); kept || err != nil {
		return "", err
	}
	stored, err := a.read(ctx, obj)
	if apierrors.IsNotFound(err) {
		return "New: " + describe(obj) + "\n", nil
	}
	if err != nil {
		return "", err
	}
	applied := obj.DeepCopyObject().(client.Object)
	a.Client = client.NewDryRunClient(a.Client)
	if err := a.applyYielding(ctx, applied, given); err != nil {
		return "", err
	}
	diff := udiff.Unified("installed", "upgraded", comparableText(stored), comparableText(applied))
	if _, isCRD := obj.(*extv1.CustomResourceDefinition); isCRD && diff != "" {
		diff = "Its schema becomes this release's.\n" // The lines of those would hide all others.
	}
	if diff == "" {
		return "", nil
	}
	return "Changed: " + describe(obj) + "\n" + diff, nil
}

// read returns the stored object of obj's kind and name.
func (a Admin) read(ctx context.Context, obj client.Object) (client.Object, error) {
	empty, err := kube.Scheme.New(obj.GetObjectKind().GroupVersionKind())
	if err != nil {
		return nil, err
	}
	stored := empty.(client.Object)
	return stored, a.Client.Get(ctx, client.ObjectKeyFromObject(obj), stored)
}

// comparableText takes out of obj what changes with any write, and returns the rest.
func comparableText(obj client.Object) string {
	obj.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
	obj.SetManagedFields(nil)
	obj.SetResourceVersion("")
	obj.SetGeneration(0)
	text, _ := yaml.Marshal(obj) // The API's types cannot fail.
	return string(text)
}
