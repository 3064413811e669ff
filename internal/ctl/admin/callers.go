package admin

import (
	"context"
	"fmt"
	"maps"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/access"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/kube"
)

// Callers are the flags that say who may call an export. With neither, its rule stays as it is.
type Callers struct {
	To, Selector *string
}

// annotations returns those that the flags stand for.
func (c Callers) annotations() (map[string]string, error) {
	annotations := map[string]string{}
	if c.To != nil {
		listed, err := access.ParseList(*c.To)
		if err != nil {
			return nil, fmt.Errorf("cannot use --to, since %w", err)
		}
		annotations[v1alpha1.AnnotationExportTo] = strings.Join(listed, ",")
	}
	if c.Selector != nil {
		selector, err := access.ParseSelector(*c.Selector)
		if err != nil {
			return nil, fmt.Errorf("cannot use --to-selector, since %w", err)
		}
		annotations[v1alpha1.AnnotationExportToSelector] = selector.String()
	}
	return annotations, nil
}

// manifestsOf returns a ServiceExport for each name. With no rule, they follow their Namespace if that is exported.
func (a Admin) manifestsOf(
	ctx context.Context, names []string, rule map[string]string,
) (exports []*mcs.ServiceExport, _ error) {
	namespace, err := a.readNamespace(ctx)
	if err != nil && !a.DryRun { // A dry run needs no cluster.
		return nil, err
	}
	whole, unclear := export.Whole(namespace)
	if len(rule) == 0 && unclear != nil && metav1.HasAnnotation(namespace.ObjectMeta, v1alpha1.AnnotationExport) {
		return nil, fmt.Errorf("give --to, or first correct the Namespace, whose rule is not clear: %w", unclear)
	}
	for _, name := range names {
		if whole && len(rule) == 0 {
			exports = append(exports, export.ByName(namespace, name))
			continue
		}
		serviceExport := &mcs.ServiceExport{ObjectMeta: a.meta(name)}
		serviceExport.Annotations = maps.Clone(rule)
		exports = append(exports, serviceExport)
	}
	return exports, nil
}

// applyExport makes a ServiceExport with its rule in one write, so that it is never open to more.
// One that exists keeps its rule, unless another is given.
func (a Admin) applyExport(ctx context.Context, wanted *mcs.ServiceExport, rule map[string]string) error {
	existing, err := kube.Get[mcs.ServiceExport](ctx, a.Client, client.ObjectKeyFromObject(wanted))
	if err != nil {
		return err
	}
	if existing == nil && export.OfNamespace(wanted) {
		if err := a.optIn(ctx, wanted.Name); err != nil {
			return err
		}
	}
	if existing == nil {
		return a.apply(ctx, wanted)
	}
	before := existing.DeepCopy()
	replaceRule(existing, rule)
	if export.OfNamespace(existing) {
		metav1.SetMetaDataAnnotation(&existing.ObjectMeta, v1alpha1.AnnotationByName, "true")
	}
	if maps.Equal(before.Annotations, existing.Annotations) {
		return nil
	}
	return a.Client.Patch(ctx, existing, client.MergeFrom(before))
}

// replaceRule gives an object the annotations of a rule, unless there are none.
func replaceRule(obj client.Object, rule map[string]string) {
	if len(rule) == 0 {
		return
	}
	delete(obj.GetAnnotations(), v1alpha1.AnnotationExportTo)
	delete(obj.GetAnnotations(), v1alpha1.AnnotationExportToSelector)
	delete(obj.GetAnnotations(), v1alpha1.AnnotationInherited)
	obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), rule))
}

// strangersIn refuses the annotations of a rule that names a cluster which the set does not have.
func strangersIn(annotations map[string]string, set *v1alpha1.ClusterSet) error {
	rule, _ := access.Of(&mcs.ServiceExport{ObjectMeta: metav1.ObjectMeta{Annotations: annotations}}) // It has parsed.
	if strangers := rule.Strangers(set); strangers != nil {
		return fmt.Errorf("%w. To admit a cluster before it joins, set the annotation yourself", strangers)
	}
	return nil
}

// sayCallers tells who may call an export that has a rule.
func (a Admin) sayCallers(set *v1alpha1.ClusterSet, serviceExport *mcs.ServiceExport) {
	rule, _ := access.Of(serviceExport) // Its condition tells of a mistake.
	switch callers := rule.Callers(set); {
	case rule == nil:
		return
	case callers == nil:
		a.sayf("Every member may call it.")
	case !set.IsMember(): // The ClusterSet could not be read.
		a.sayf("Who may call it: %s.", rule)
	case len(callers.Clusters) == 0:
		a.sayf("No other member may call it, by %s.", rule)
	default:
		a.sayf("Besides this cluster, only %s may call it, by %s.", strings.Join(callers.Clusters, ", "), rule)
	}
	for _, c := range serviceExport.Status.Conditions {
		if c.Type == v1alpha1.ConditionAccessValid || c.Type == v1alpha1.ConditionAccessEnforced {
			a.sayf("Note that %s.", c.Message)
		}
	}
}
