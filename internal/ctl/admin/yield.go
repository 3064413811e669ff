package admin

import (
	"bytes"
	"context"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/applyconfigurations"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/kube"
)

// This file leaves the fields that others have set, such as replicas and resources, out of an upgrade.

// tunable reports whether users may change an object. Rights, policies and schemas must be those of the release.
func tunable(obj client.Object) bool {
	switch obj.(type) {
	case *appsv1.Deployment, *appsv1.DaemonSet, *policyv1.PodDisruptionBudget,
		*corev1.Service, *corev1.ConfigMap, *corev1.Namespace:
		return true
	}
	return false
}

// givenFields returns the ends of the paths that flags have set. Those are taken from whoever has them.
func givenFields(o manifests.Options) []string {
	ends := []string{".image"}
	if len(o.Args) > 0 {
		ends = append(ends, ".args")
	}
	if o.Agent != nil {
		ends = append(ends, "."+manifests.PodSecurityLabel)
	}
	for name := range o.Env {
		variable := `.env[name="` + name + `"]`
		ends = append(ends, variable, variable+".name", variable+".value")
	}
	return ends
}

// applyYielding is apply without the fields that others have taken from us, but for those that are given.
func (a Admin) applyYielding(ctx context.Context, obj client.Object, given []string) error {
	if a.DryRun || !tunable(obj) {
		return a.apply(ctx, obj)
	}
	stored := &metav1.PartialObjectMetadata{}
	stored.SetGroupVersionKind(obj.GetObjectKind().GroupVersionKind())
	if err := a.Client.Get(ctx, client.ObjectKeyFromObject(obj), stored); client.IgnoreNotFound(err) != nil {
		return err
	}
	theirs, err := othersFields(stored.ManagedFields, given)
	if err != nil {
		return err
	}
	if theirs.Empty() {
		return a.apply(ctx, obj)
	}
	typed, err := applyconfigurations.NewTypeConverter(kube.Scheme).ObjectToTyped(obj)
	if err != nil {
		return err
	}
	rest := typed.RemoveItems(theirs)
	manifest, err := value.ToJSON(rest.AsValue())
	if err != nil {
		return err
	}
	return a.applyManifest(ctx, obj, manifest)
}

// othersFields returns none for an object that atollctl has never applied, since it is then being taken over.
func othersFields(entries []metav1.ManagedFieldsEntry, given []string) (*fieldpath.Set, error) {
	ours, theirs := fieldpath.NewSet(), fieldpath.NewSet()
	for _, entry := range entries {
		fields := fieldpath.NewSet()
		if err := fields.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())); err != nil {
			return nil, err
		}
		if entry.Manager == fieldOwner {
			ours = ours.Union(fields)
		} else if entry.Subresource != "status" {
			theirs = theirs.Union(fields)
		}
	}
	result := fieldpath.NewSet()
	if ours.Empty() {
		return result, nil
	}
	// An entry that they have added to a list is theirs as a whole: without its key it could not be applied.
	whole := theirs.Leaves()
	for path := range theirs.All() {
		if path[len(path)-1].Key != nil {
			whole.Insert(path.Copy())
		}
	}
	for path := range whole.Difference(ours).All() {
		if !slices.ContainsFunc(given, func(end string) bool { return strings.HasSuffix(path.String(), end) }) {
			result.Insert(path.Copy())
		}
	}
	return result, nil
}
