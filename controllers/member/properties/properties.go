// Package properties publishes the member's cluster ID and its set as ClusterProperties, where that CRD is installed.
package properties

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/member/link"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/kube/report"
	"atoll.dev/atoll/internal/membership/about"
	"atoll.dev/atoll/internal/problem"
)

// +kubebuilder:rbac:groups=about.k8s.io,resources=clusterproperties,verbs=create
// +kubebuilder:rbac:groups=about.k8s.io,resources=clusterproperties,resourceNames=cluster.clusterset.k8s.io;clusterset.k8s.io,verbs=get;update;delete

// lookInterval is how soon a new CRD, or an edit, is noticed. A watch of a kind that is absent would never start.
const lookInterval = time.Minute

type reconciler struct {
	*link.Link
	writer *converge.Writer[about.ClusterProperty, *about.ClusterProperty]
}

// Setup adds the package's controller to mgr.
func Setup(mgr manager.Manager, l *link.Link) error {
	uncached, err := converge.Uncached(mgr)
	if err != nil {
		return err
	}
	writer := converge.For[about.ClusterProperty](uncached, converge.OwnedBy(v1alpha1.ManagedByMember))
	return builder.ControllerManagedBy(mgr).Named("properties").WithOptions(enqueue.ElectedOptions(1)).
		Watches(&v1alpha1.ClusterSet{}, enqueue.Singleton, builder.WithPredicates(enqueue.OnCreateOrDelete)).
		Complete(&reconciler{Link: l, writer: writer})
}

func (r *reconciler) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	state, err := r.State(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	set := kube.OrNew(state.Set)
	badID, idErr := problem.Split(r.write(ctx, about.ClusterID, set.Spec.ClusterID))
	badSet, setErr := problem.Split(r.write(ctx, about.ClusterSet, set.Name))
	if err := errors.Join(idErr, setErr); err != nil || state.Set == nil {
		return reconcile.Result{}, err
	}
	if err := r.report(ctx, set, problem.Join(badID, badSet)); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: lookInterval}, nil
}

// write gives a property a value or, with none, removes it. Someone else's is left as it is.
func (r *reconciler) write(ctx context.Context, name, value string) error {
	key := client.ObjectKey{Name: name}
	existing, err := r.writer.Read(ctx, key)
	switch {
	case meta.IsNoMatchError(err):
		return nil
	case err != nil:
		return err
	case existing == nil || r.writer.Owns(existing):
	case value == "" || existing.Spec.Value == value:
		return nil
	default:
		return problem.New(v1alpha1.ReasonNameTaken,
			"someone else's ClusterProperty %s says %.128q, and this member says %q, so other tools know it by "+
				"another name: delete that to let Atoll write its own", name, existing.Spec.Value, value)
	}
	_, err = r.writer.Converge(ctx, key, func(current *about.ClusterProperty) *about.ClusterProperty {
		if value == "" {
			return nil
		}
		current = kube.OrNew(current)
		current.Spec.Value = value
		return current
	})
	return err
}

func (r *reconciler) report(ctx context.Context, set *v1alpha1.ClusterSet, p *problem.Problem) error {
	var conditions []metav1.Condition
	if p != nil {
		conditions = append(conditions, problem.Condition(v1alpha1.ConditionPropertiesPublished, p))
	}
	return report.Status(ctx, r.Reporter, set, func(stored *v1alpha1.ClusterSet) []metav1.Condition {
		report.Retire(stored.Conditions(), conditions, v1alpha1.ConditionPropertiesPublished)
		return report.Set(stored.Conditions(), set.Generation, conditions...)
	})
}
