package admin

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/access"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/membership/clusterset"
)

// pendingMember does not name Atoll's Namespace, which someone who exports a Service may not know.
const pendingMember = "the member's controller has not acted: see `atollctl status`"

// Export offers Services to the set, or none if one of them cannot be. Here the Admin's Namespace is theirs.
func (a Admin) Export(ctx context.Context, s Selection, callers Callers) error {
	rule, err := callers.annotations()
	if err != nil {
		return err
	}
	selected, err := a.toExport(ctx, s)
	if err != nil {
		return err
	}
	exports, err := a.manifestsOf(ctx, selected, rule)
	if err != nil {
		return err
	}
	if a.DryRun {
		for _, serviceExport := range exports {
			if err := a.apply(ctx, serviceExport); err != nil {
				return err
			}
		}
		return nil
	}

	set, err := a.anyMembership(ctx)
	if err != nil {
		return err
	}
	if err := a.checkExportable(ctx, set, selected); err != nil {
		return err
	}
	if strangers := strangersIn(rule, set); strangers != nil {
		return strangers
	}
	for _, serviceExport := range exports {
		if err := a.applyExport(ctx, serviceExport, rule); err != nil {
			return err
		}
	}
	if err := awaitEach(ctx, a, "the leader to accept it", exports,
		func(ctx context.Context, serviceExport *mcs.ServiceExport) (string, error) {
			key := client.ObjectKeyFromObject(serviceExport)
			*serviceExport = mcs.ServiceExport{} // A read keeps the keys that a map has.
			if err := a.Client.Get(ctx, key, serviceExport); err != nil {
				return "", err
			}
			return pendingExport(serviceExport)
		}); err != nil {
		return err
	}
	a.sayExported(set, exports)
	return nil
}

func (a Admin) checkExportable(ctx context.Context, set *v1alpha1.ClusterSet, names []string) error {
	for _, name := range names {
		service, err := kube.Get[corev1.Service](ctx, a.Client, a.key(name))
		if err != nil {
			return err
		}
		if service == nil {
			return fmt.Errorf("there is no Service %s: check -n and --context", a.key(name))
		}
		if invalid := export.CheckService(set, a.key(name), service); invalid != nil {
			return invalid
		}
		if _, unclear := export.OptsOut(service); unclear != nil {
			return fmt.Errorf("first correct %s, which may be meant to be restricted: %w", describe(service), unclear)
		}
	}
	return nil
}

func (a Admin) sayExported(set *v1alpha1.ClusterSet, exports []*mcs.ServiceExport) {
	for _, serviceExport := range exports {
		a.sayf("Service %s is exported.", a.key(serviceExport.Name))
		a.sayCallers(set, serviceExport)
		if c := conditionOf(serviceExport, mcs.ServiceExportConditionConflict); c.Status == metav1.ConditionTrue {
			a.sayf("It conflicts with another cluster's: %s.", c.Message)
		}
	}
	if meta.IsStatusConditionFalse(set.Status.Conditions, v1alpha1.ConditionConnected) {
		a.sayf("This cluster is not connected to the leader: peers learn of any change once it is.")
	}
	if !set.Imports(a.Namespace) {
		a.sayf("This cluster does not import it itself: its spec.importNamespaces lacks %s.", a.Namespace)
	}
}

// pendingExport is for await: it is "" once the export is Ready, and an error if the leader refuses it.
func pendingExport(serviceExport *mcs.ServiceExport) (string, error) {
	if unclear := export.Unclear(serviceExport); unclear != nil {
		return "", fmt.Errorf("%s exists, but %w", describe(serviceExport), unclear)
	}
	ready := conditionOf(serviceExport, mcs.ServiceExportConditionReady)
	rule, _ := access.Of(serviceExport) // Its condition tells of a mistake.
	if ready.Status == "" ||
		conditionOf(serviceExport, v1alpha1.ConditionAccessRestricted).Message != rule.String() ||
		ready.ObservedGeneration != serviceExport.Generation ||
		conditionOf(serviceExport, mcs.ServiceExportConditionValid).Status != metav1.ConditionTrue {
		return pendingMember, nil
	}
	if ready.Status == metav1.ConditionTrue {
		return "", nil
	}
	if ready.Reason == string(mcs.ServiceExportReasonFailed) {
		return "", fmt.Errorf("%s exists, but is refused: %s", describe(serviceExport), ready.Message)
	}
	return ready.Message, nil
}

// conditionOf returns an empty condition for one that is absent.
func conditionOf(serviceExport *mcs.ServiceExport, conditionType mcs.ServiceExportConditionType) *metav1.Condition {
	return kube.OrNew(meta.FindStatusCondition(serviceExport.Status.Conditions, string(conditionType)))
}

// anyMembership returns this cluster's ClusterSet as a member, in whichever Namespace.
func (a Admin) anyMembership(ctx context.Context) (*v1alpha1.ClusterSet, error) {
	set, err := clusterset.AnyMember(ctx, a.Client)
	if apierrors.IsForbidden(err) {
		// Those who may export their own Services need not be able to see Atoll's Namespace.
		return &v1alpha1.ClusterSet{}, nil
	}
	if set == nil && err == nil {
		return nil, errors.New("this cluster is not a member of a set: check --context, or run `atollctl join`")
	}
	return set, err
}
