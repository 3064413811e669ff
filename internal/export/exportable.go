package export

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/problem"
)

// CheckService says why a Service, which is nil if there is none, cannot be exported.
func CheckService(set *v1alpha1.ClusterSet, key types.NamespacedName, service *corev1.Service) *problem.Problem {
	switch {
	case set.Reserves(key.Namespace):
		return problem.New(v1alpha1.ReasonReservedNamespace,
			"nothing is exported from Namespace %s: move the Service to another", key.Namespace)
	case service == nil:
		return problem.New(mcs.ServiceExportReasonNoService, "there is no Service %s: create it, or unexport it", key)
	case service.Spec.Type == corev1.ServiceTypeExternalName:
		return problem.New(mcs.ServiceExportReasonInvalidServiceType,
			"an ExternalName Service has no endpoints to export: create it in each cluster instead")
	case service.Labels[v1alpha1.LabelService] != "":
		return problem.New(mcs.ServiceExportReasonInvalidServiceType,
			"%s belongs to the import %s, and what was imported is never exported again",
			key, service.Labels[v1alpha1.LabelService])
	}
	return nil
}
