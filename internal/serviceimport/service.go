package serviceimport

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
)

// Fits reports whether a derived Service can be updated to a. Kubernetes changes
// neither a Service's first IP family, nor whether it is headless.
func (a *Agreement) Fits(derived *corev1.Service) bool {
	if headless := derived.Spec.ClusterIP == corev1.ClusterIPNone; headless || a.Headless() {
		return headless == a.Headless()
	}
	return len(derived.Spec.IPFamilies) > 0 && slices.Contains(a.Service.IPFamilies, derived.Spec.IPFamilies[0])
}

// Headless reports whether the import has no ClusterSet IP.
func (a *Agreement) Headless() bool { return a.Service.Type == mcs.Headless }

// DerivedService returns current, which Fits, or a new Service. A new one asks
// for the IPs of former, the ServiceImport's spec, if it had any.
func (a *Agreement) DerivedService(current *corev1.Service, former mcs.ServiceImportSpec) *corev1.Service {
	if current == nil {
		current = &corev1.Service{Spec: a.addresses(former)}
	}
	info := a.Service.DeepCopy()
	metav1.SetMetaDataAnnotation(&current.ObjectMeta, v1alpha1.AnnotationAgreement, a.String())
	// Each field that the API server would default is set, or every reconcile would see a change.
	current.Spec = corev1.ServiceSpec{
		Type:                  corev1.ServiceTypeClusterIP,
		ClusterIP:             current.Spec.ClusterIP,
		ClusterIPs:            current.Spec.ClusterIPs,
		IPFamilies:            current.Spec.IPFamilies,
		IPFamilyPolicy:        current.Spec.IPFamilyPolicy,
		SessionAffinity:       corev1.ServiceAffinityNone,
		InternalTrafficPolicy: new(cmp.Or(info.InternalTrafficPolicy, corev1.ServiceInternalTrafficPolicyCluster)),
		TrafficDistribution:   unlessEmpty(info.TrafficDistribution),
	}
	spec := &current.Spec
	for _, port := range info.Ports {
		spec.Ports = append(spec.Ports, corev1.ServicePort{
			Name:        port.Name,
			Protocol:    port.Protocol,
			AppProtocol: port.AppProtocol,
			Port:        port.Port,
			TargetPort:  intstr.FromInt32(port.Port),
		})
	}
	if info.SessionAffinity == corev1.ServiceAffinityClientIP {
		spec.SessionAffinity = info.SessionAffinity
		spec.SessionAffinityConfig = &corev1.SessionAffinityConfig{
			ClientIP: &corev1.ClientIPConfig{TimeoutSeconds: new(export.AffinitySeconds(info))},
		}
	}
	switch {
	case a.Headless():
	case len(info.IPFamilies) > 1:
		spec.IPFamilyPolicy = new(corev1.IPFamilyPolicyPreferDualStack)
	default:
		spec.IPFamilyPolicy = new(corev1.IPFamilyPolicySingleStack)
		spec.IPFamilies = info.IPFamilies
		spec.ClusterIPs = spec.ClusterIPs[:min(len(spec.ClusterIPs), 1)]
	}
	return current
}

// addresses returns those IPs of former that the import can still have.
func (a *Agreement) addresses(former mcs.ServiceImportSpec) (spec corev1.ServiceSpec) {
	if a.Headless() {
		return corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone}
	}
	for i, family := range former.IPFamilies {
		if i < len(former.IPs) && slices.Contains(a.Service.IPFamilies, family) {
			spec.ClusterIPs = append(spec.ClusterIPs, former.IPs[i])
			spec.IPFamilies = append(spec.IPFamilies, family)
			spec.ClusterIP = spec.ClusterIPs[0]
		}
	}
	return spec
}

// ServiceImport returns current, or a new one. derived is nil if it could not be
// made; the IPs then stay, so that they can be asked for again.
func (a *Agreement) ServiceImport(current *mcs.ServiceImport, derived *corev1.Service) *mcs.ServiceImport {
	current = cmp.Or(current, &mcs.ServiceImport{})
	info := a.Service.DeepCopy()
	addresses := a.addresses(current.Spec)
	if derived != nil {
		addresses = *derived.Spec.DeepCopy()
	}
	a.putMetadata(&current.ObjectMeta)
	setUnlessEmpty(current.Annotations, v1alpha1.AnnotationDerivedService, ptr.Deref(derived, corev1.Service{}).Name)
	current.Spec = mcs.ServiceImportSpec{
		Type:                  info.Type,
		Ports:                 append([]mcs.ServicePort{}, info.Ports...),
		IPFamilies:            info.IPFamilies,
		SessionAffinity:       info.SessionAffinity,
		SessionAffinityConfig: info.SessionAffinityConfig,
		InternalTrafficPolicy: unlessEmpty(info.InternalTrafficPolicy),
		TrafficDistribution:   unlessEmpty(info.TrafficDistribution),
	}
	if !a.Headless() && len(addresses.ClusterIPs) > 0 {
		current.Spec.IPs, current.Spec.IPFamilies = addresses.ClusterIPs, addresses.IPFamilies
	}
	return current
}

// Omissions take, by its path, a field out of a derived Service that works without it.
// A newer exporter can have a value there that the importer's API server does not know.
var Omissions = map[string]func(*corev1.ServiceSpec){
	"spec.trafficDistribution": func(spec *corev1.ServiceSpec) { spec.TrafficDistribution = nil },
	"spec.internalTrafficPolicy": func(spec *corev1.ServiceSpec) {
		spec.InternalTrafficPolicy = new(corev1.ServiceInternalTrafficPolicyCluster)
	},
}

func unlessEmpty[T ~string](value T) *T {
	if value == "" {
		return nil
	}
	return &value
}
