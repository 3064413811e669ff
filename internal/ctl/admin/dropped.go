package admin

import (
	"context"
	"fmt"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/membership/join"
)

// beforeLeaving says what a leave drops that a later join does not bring back, and saves what it does.
func (a Admin) beforeLeaving(ctx context.Context, set *v1alpha1.ClusterSet) error {
	var imports mcs.ServiceImportList
	if err := a.Client.List(ctx, &imports, managedBy(v1alpha1.ManagedByMember)); ignoreNoCRD(err) != nil {
		return err
	}
	a.sayf("Leaving drops %d imported Services.", len(imports.Items))
	for i := range imports.Items {
		for _, key := range []string{v1alpha1.AnnotationPrefer, v1alpha1.AnnotationWeights, v1alpha1.AnnotationGlobal} {
			if value, ok := imports.Items[i].Annotations[key]; ok {
				a.sayf("It drops %s=%q on the ServiceImport %s.", key, value,
					client.ObjectKeyFromObject(&imports.Items[i]))
			}
		}
	}
	if settings := droppedSettings(set.Spec); len(settings) > 0 {
		a.sayf("It drops these settings of the ClusterSet: %s.", strings.Join(settings, "; "))
	}
	if join.HasExclusions(set) {
		a.sayf("Its excludedClusters and importNamespaces wait in the ConfigMap %s, for a later join of %s.",
			join.ExclusionsName, set.Name)
	}
	if a.DryRun {
		return nil
	}
	return join.SaveExclusions(ctx, converge.NewCluster(a.Client, a.Client), set)
}

func droppedSettings(spec v1alpha1.ClusterSetSpec) (settings []string) {
	for _, setting := range []struct{ field, value string }{
		{"podCIDRs", strings.Join(spec.PodCIDRs, ",")},
		{"serviceCIDRs", strings.Join(spec.ServiceCIDRs, ",")},
		{"reachableCIDRs", strings.Join(spec.ReachableCIDRs, ",")},
		{"network", spec.Network},
		{"paths", joinPaths(spec.Paths, ",")},
		{"proxy.addresses", strings.Join(spec.Proxy.Addresses, ",")},
		{"ingress", string(spec.Ingress)},
		{"gatewayIPPrecedence", string(spec.GatewayIPPrecedence)},
	} {
		if setting.value != "" {
			settings = append(settings, fmt.Sprintf("%s=%s", setting.field, setting.value))
		}
	}
	if spec.CreateNamespaces {
		settings = append(settings, "createNamespaces=true")
	}
	return settings
}
