package export

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/keys"
	"atoll.dev/atoll/internal/problem"
)

// CheckService says why a Service, which is nil if there is none, cannot be exported.
func CheckService(set *v1alpha1.ClusterSet, key types.NamespacedName, service *corev1.Service) *problem.Problem {
	if invalid := CheckSource(set, key.Namespace); invalid != nil {
		return invalid
	}
	if service == nil {
		return problem.New(mcs.ServiceExportReasonNoService, "there is no Service %s: create it, or unexport it", key)
	}
	return checkType(service)
}

// CheckSource says why the member of set exports nothing from a Namespace.
func CheckSource(set *v1alpha1.ClusterSet, namespace string) *problem.Problem {
	if set.Reserves(namespace) {
		return problem.New(v1alpha1.ReasonReservedNamespace,
			"nothing is exported from Namespace %s: move the Service to another", namespace)
	}
	return CheckNamespace(set.Spec.ClusterID, set.Status.ExportNamespaces, namespace)
}

// Unclear says why a ServiceExport is not published: one of its keys may be a mistyped rule, without which
// it would be open to all. One that is valid already stays so, since a typo must withdraw nothing.
func Unclear(export *mcs.ServiceExport) *problem.Problem {
	if meta.IsStatusConditionTrue(export.Status.Conditions, string(mcs.ServiceExportConditionValid)) {
		return nil
	}
	doubt := keys.Doubtful(keys.ServiceExport, export)
	if doubt == nil {
		return nil
	}
	return problem.New(doubt.Reason, "it is not published while a key may be a mistyped rule. %s", doubt.Message)
}

func checkType(service *corev1.Service) *problem.Problem {
	key := types.NamespacedName{Namespace: service.Namespace, Name: service.Name}
	switch {
	case service.Spec.Type == corev1.ServiceTypeExternalName:
		return problem.New(mcs.ServiceExportReasonInvalidServiceType,
			"an ExternalName Service has no endpoints to export: create it in each cluster instead")
	case MadeForImport(service):
		return problem.New(mcs.ServiceExportReasonInvalidServiceType,
			"Atoll has made %s for its ServiceImport's %s, and what was imported is never exported again",
			key, v1alpha1.AnnotationGlobal)
	case importedFor(service) != "":
		return problem.New(mcs.ServiceExportReasonInvalidServiceType,
			"%s belongs to the import %s, and what was imported is never exported again",
			key, importedFor(service))
	}
	return nil
}

// MadeForImport reports whether a Service is one that Atoll has made under an import's own name.
// One that a user has since given a source of endpoints is that user's.
func MadeForImport(service *corev1.Service) bool {
	return service.Labels[v1alpha1.LabelManagedBy] == v1alpha1.ManagedByGlobal &&
		len(service.Spec.Selector) == 0 &&
		service.Annotations[v1alpha1.AnnotationPodSelector] == "" &&
		service.Annotations[v1alpha1.AnnotationLeasedEndpoints] == ""
}

func importedFor(service *corev1.Service) string {
	return cmp.Or(service.Labels[v1alpha1.LabelService], service.Labels[v1alpha1.LabelHeadlessService])
}

// CheckNamespace says why a member may not export from a Namespace. allowed is from its MemberCluster.
func CheckNamespace(clusterID string, allowed []string, namespace string) *problem.Problem {
	if allows(allowed, namespace) {
		return nil
	}
	return problem.New(v1alpha1.ReasonNamespaceNotAllowed,
		"%s may not export from Namespace %s: add it to spec.namespaces of the MemberCluster %[1]s, on the leader",
		clusterID, namespace)
}

func allows(allowed []string, namespace string) bool {
	return len(allowed) == 0 || slices.Contains(allowed, namespace)
}

// Shortfall says what part of a valid export is of no use to other clusters.
// service is nil if the export is not valid.
func Shortfall(
	set *v1alpha1.ClusterSet, export *mcs.ServiceExport, service *corev1.Service, agreed *v1alpha1.ServiceInfo,
) *problem.Problem {
	var found []*problem.Problem
	filters := set.HasAgents() && set.Spec.Ingress != v1alpha1.IngressAll
	if filters && service != nil && len(service.Spec.Ports) == 0 {
		found = append(found, problem.New(v1alpha1.ReasonNoPorts,
			"its names resolve, but a tunnel lets in only exported ports: list the ports in the Service"))
	}
	if set.ProxyOnly() && service != nil {
		found = append(found, notProxied(service))
	}
	if agreed.NodeLocal() {
		found = append(found, problem.New(v1alpha1.ReasonLocalTrafficPolicy,
			"other clusters cannot call these endpoints, since internalTrafficPolicy Local keeps each client "+
				"on its own Node: to let them, set it to Cluster in the oldest exporter's Service"))
	}
	keys := slices.Concat(
		slices.Sorted(maps.Keys(export.Spec.ExportedLabels)), slices.Sorted(maps.Keys(export.Spec.ExportedAnnotations)))
	if steering := slices.DeleteFunc(keys, func(key string) bool { return !Steers(key) }); len(steering) > 0 {
		found = append(found, problem.New(v1alpha1.ReasonKeyNotExported,
			"controllers act on %s, so that is not exported: take it out of exportedLabels and exportedAnnotations",
			problem.Few(steering, ", ")))
	}
	return problem.Join(found...)
}

// notProxied says what the proxies cannot carry of a Service.
func notProxied(service *corev1.Service) *problem.Problem {
	if len(service.Spec.Ports) == 0 {
		return problem.New(v1alpha1.ReasonNoPorts,
			"the proxies carry only exported ports, so peers get no name of it: list the ports in the Service")
	}
	isSCTP := func(port corev1.ServicePort) bool { return port.Protocol == corev1.ProtocolSCTP }
	if slices.ContainsFunc(service.Spec.Ports, isSCTP) {
		return problem.New(v1alpha1.ReasonProtocolNotProxied,
			"the proxies carry TCP and UDP, so no peer can call its SCTP ports: those need another path")
	}
	return nil
}
