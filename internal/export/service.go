package export

import (
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/access"
	"atoll.dev/atoll/internal/serviceimport/routing"
)

// ServiceSpec returns the export of a Service by the member of set. It shares memory with its arguments.
func ServiceSpec(
	set *v1alpha1.ClusterSet, export *mcs.ServiceExport, service *corev1.Service,
) v1alpha1.ResourceExportSpec {
	info := v1alpha1.ServiceInfo{
		Type:                  mcs.ClusterSetIP,
		IPFamilies:            service.Spec.IPFamilies,
		SessionAffinity:       service.Spec.SessionAffinity,
		SessionAffinityConfig: service.Spec.SessionAffinityConfig,
		InternalTrafficPolicy: ptr.Deref(service.Spec.InternalTrafficPolicy, ""),
		TrafficDistribution:   ptr.Deref(service.Spec.TrafficDistribution, ""),
		Labels:                Crossing(export.Spec.ExportedLabels),
		Annotations:           Crossing(export.Spec.ExportedAnnotations),
	}
	// One that is mistyped is as if absent. The exporter's status tells of it.
	if preference, err := routing.ParsePreference(export.Annotations[v1alpha1.AnnotationPrefer]); err == nil {
		info.Prefer = preference.String()
	}
	if weights, err := routing.ParseWeights(export.Annotations[v1alpha1.AnnotationWeights]); err == nil {
		info.Weights = weights.String()
	}
	if service.Spec.ClusterIP == corev1.ClusterIPNone {
		info.Type = mcs.Headless
	}
	for _, port := range service.Spec.Ports {
		info.Ports = append(info.Ports, mcs.ServicePort{
			Name:        port.Name,
			Protocol:    port.Protocol,
			AppProtocol: port.AppProtocol,
			Port:        port.Port,
		})
	}
	consulSync, consulAnnotations := consulSettings(service, export)
	rule, _ := access.Of(export)
	if !rule.Admits(set, v1alpha1.ConsulCaller) {
		consulSync = v1alpha1.ConsulSyncOff
	}
	return v1alpha1.ResourceExportSpec{
		Kind:             v1alpha1.KindService,
		ClusterID:        set.Spec.ClusterID,
		ServiceName:      v1alpha1.ServiceName{Namespace: service.Namespace, Name: service.Name},
		SourceUID:        export.UID,
		SourceGeneration: export.Generation,
		Service: &v1alpha1.ServiceOffer{
			ServiceInfo:       info,
			ExportedAt:        export.CreationTimestamp,
			Callers:           rule.Callers(set),
			ConsulSync:        consulSync,
			ConsulAnnotations: consulAnnotations,
		},
	}
}

// AffinitySeconds returns how long a Service's ClientIP affinity lasts, with Kubernetes' default.
func AffinitySeconds(info *v1alpha1.ServiceInfo) int32 {
	if c := info.SessionAffinityConfig; c != nil && c.ClientIP != nil && c.ClientIP.TimeoutSeconds != nil {
		return *c.ClientIP.TimeoutSeconds
	}
	return corev1.DefaultClientIPServiceAffinitySeconds
}

// ShardSpec returns the export of a slice, with no endpoints yet: see SetEndpoints. It shares memory with the slice.
func ShardSpec(clusterID string, slice *discoveryv1.EndpointSlice) v1alpha1.ResourceExportSpec {
	service := slice.Labels[discoveryv1.LabelServiceName]
	return v1alpha1.ResourceExportSpec{
		Kind:             v1alpha1.KindEndpoints,
		ClusterID:        clusterID,
		ServiceName:      v1alpha1.ServiceName{Namespace: slice.Namespace, Name: service},
		SourceUID:        slice.UID,
		SourceGeneration: slice.Generation,
		Endpoints: &v1alpha1.Shard{
			Slice:       slice.Name,
			AddressType: slice.AddressType,
			Ports:       slice.Ports,
		},
	}
}
