package admin

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/serviceimport"
	"atoll.dev/atoll/internal/typo"
)

// Unexport takes Services back. Here the Admin's Namespace is theirs.
func (a Admin) Unexport(ctx context.Context, s Selection) error {
	exports, err := a.toUnexport(ctx, s)
	if err != nil || len(exports) == 0 {
		return err
	}
	namespace, err := a.readNamespace(ctx)
	if err != nil {
		return err
	}
	whole, _ := export.Whole(namespace) // `status` tells of a mistake.
	if whole && s.All {
		return fmt.Errorf("the Namespace is exported as a whole: first run `atollctl unexport namespace %s`",
			a.Namespace)
	}
	for _, serviceExport := range exports {
		if whole || !export.Claimed(serviceExport) {
			if err := a.optOut(ctx, serviceExport.Name); err != nil {
				return err
			}
		}
		if err := a.remove(ctx, serviceExport); err != nil {
			return err
		}
	}
	return a.awaitWithdrawal(ctx, exports)
}

// toUnexport returns the ServiceExports of a Selection, and tells of a name that has none.
func (a Admin) toUnexport(ctx context.Context, s Selection) (selected []*mcs.ServiceExport, _ error) {
	if err := s.validate(); err != nil {
		return nil, err
	}
	if len(s.Names) > 0 {
		return a.exportsNamed(ctx, s.Names)
	}
	all, err := a.exports(ctx)
	if err != nil {
		return nil, err
	}
	wanted := slices.Sorted(maps.Keys(all))
	if s.Selector != "" {
		services, err := a.matching(ctx, s)
		if err != nil {
			return nil, err
		}
		wanted = nil
		for i := range services {
			wanted = append(wanted, services[i].Name)
		}
	}
	for _, name := range wanted {
		if all[name] != nil {
			selected = append(selected, all[name])
		}
	}
	if selected == nil {
		a.sayf("No such Service is exported from Namespace %s of this cluster.", a.Namespace)
	}
	return selected, nil
}

func (a Admin) exportsNamed(ctx context.Context, names []string) (found []*mcs.ServiceExport, _ error) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		serviceExport, err := kube.Get[mcs.ServiceExport](ctx, a.Client, a.key(name))
		if err != nil {
			return nil, err
		}
		if serviceExport != nil {
			found = append(found, serviceExport)
			continue
		}
		all, _ := a.exports(ctx) // They only give the hint.
		a.sayf("Service %s is not exported from this cluster%s. `atollctl get services` shows those that export it.",
			a.key(name), typo.Hint(name, slices.Sorted(maps.Keys(all))))
	}
	return found, nil
}

// exports returns the Namespace's ServiceExports, by name.
func (a Admin) exports(ctx context.Context) (map[string]*mcs.ServiceExport, error) {
	var list mcs.ServiceExportList
	err := a.Client.List(ctx, &list, client.InNamespace(a.Namespace))
	byName := map[string]*mcs.ServiceExport{}
	for i := range list.Items {
		byName[list.Items[i].Name] = &list.Items[i]
	}
	return byName, err
}

// optOut keeps the controller from exporting a Service again for its Namespace.
func (a Admin) optOut(ctx context.Context, name string) error {
	service := &corev1.Service{ObjectMeta: a.meta(name)}
	if a.DryRun {
		a.sayf("would set %s=false on %s", v1alpha1.AnnotationExport, describe(service))
		return nil
	}
	if err := a.annotate(ctx, service, v1alpha1.AnnotationExport, "false"); err != nil {
		return client.IgnoreNotFound(err)
	}
	a.sayf("Set %s=false on %s, since its Namespace is exported as a whole.",
		v1alpha1.AnnotationExport, describe(service))
	return nil
}

// optIn undoes optOut.
func (a Admin) optIn(ctx context.Context, name string) error {
	service, err := kube.Get[corev1.Service](ctx, a.Client, a.key(name))
	if service == nil || service.Annotations[v1alpha1.AnnotationExport] == "" {
		return err
	}
	before := client.MergeFrom(service.DeepCopy())
	delete(service.Annotations, v1alpha1.AnnotationExport)
	return a.Client.Patch(ctx, service, before)
}

// awaitWithdrawal follows the deletion of some ServiceExports.
func (a Admin) awaitWithdrawal(ctx context.Context, exports []*mcs.ServiceExport) error {
	set, err := a.anyMembership(ctx)
	if err != nil {
		for _, serviceExport := range exports {
			a.donef("Deleted %s.", describe(serviceExport))
		}
		return nil // A cluster that is no member has nothing to wait for.
	}
	if err := awaitEach(ctx, a, "the import to lose this cluster", exports,
		func(ctx context.Context, serviceExport *mcs.ServiceExport) (string, error) {
			imported, err := kube.Get[mcs.ServiceImport](ctx, a.Client, a.key(serviceExport.Name))
			agreement := serviceimport.RecordedAgreement(kube.OrNew(imported).Annotations)
			if agreement.Contributors()[set.Spec.ClusterID] != nil {
				return pendingMember, err
			}
			return "", err
		}); err != nil {
		return err
	}
	for _, serviceExport := range exports {
		a.donef("Service %s is no longer exported.", a.key(serviceExport.Name))
	}
	if meta.IsStatusConditionFalse(set.Status.Conditions, v1alpha1.ConditionConnected) {
		a.donef("This cluster is not connected to the leader: peers learn of it once it is.")
	}
	return nil
}
