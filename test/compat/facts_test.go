//go:build compat

package compat

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
)

// guardAll starts to watch all that an upgrade must leave as it is.
func (s *set) guardAll(services ...string) *guard {
	GinkgoHelper()
	g := newGuard()
	for _, member := range members {
		watchObjects(g, s, member, &discoveryv1.EndpointSliceList{}, sliceFacts)
		watchObjects(g, s, member, &corev1.ServiceList{}, derivedServiceFacts)
		watchObjects(g, s, member, &mcs.ServiceImportList{}, importFacts)
		watchObjects(g, s, member, &v1alpha1.LeasedEndpointList{}, leasedFacts)
		watchObjects(g, s, member, untypedList(mcs.GroupVersion.String(), "ServiceExport"), storedFacts)
		watchObjects(g, s, member, untypedList(v1alpha1.GroupVersion.String(), "ClusterSet"), storedFacts)
	}
	watchObjects(g, s, "leader", untypedList(v1alpha1.GroupVersion.String(), "ClusterSet"), storedFacts)
	watchObjects(g, s, "leader", untypedList(v1alpha1.GroupVersion.String(), "MemberCluster"), storedFacts)
	for _, service := range services {
		g.watchConsul(s, service)
	}
	return g
}

// sliceFacts are what DNS and kube-proxy take from an imported slice.
func sliceFacts(slice *discoveryv1.EndpointSlice) []string {
	service, derived := slice.Labels[mcs.LabelServiceName], slice.Labels[discoveryv1.LabelServiceName]
	_, hiddenFromProxy := slice.Labels[corev1.IsHeadlessService]
	var facts []string
	for _, endpoint := range slice.Endpoints {
		if service == "" || !ptr.Deref(endpoint.Conditions.Ready, true) {
			continue
		}
		address, hostname := endpoint.Addresses[0], ptr.Deref(endpoint.Hostname, "")
		source := slice.Labels[mcs.LabelSourceCluster]
		facts = append(facts, fmt.Sprintf("%s resolves to %s, %q of %s", service, address, hostname, source))
		for _, port := range slice.Ports {
			if derived != "" && !hiddenFromProxy {
				facts = append(facts, fmt.Sprintf("%s is routed to %s:%d by %s", service, address, *port.Port, derived))
			}
		}
	}
	return facts
}

func derivedServiceFacts(service *corev1.Service) []string {
	imported := service.Labels["atoll.dev/service"]
	if imported == "" {
		return nil
	}
	return []string{fmt.Sprintf("%s has the Service %s at %v, UID %s",
		imported, service.Name, service.Spec.ClusterIPs, service.UID)}
}

func importFacts(imported *mcs.ServiceImport) []string {
	facts := []string{fmt.Sprintf("%s is imported as %s %v", imported.Name, imported.Spec.Type, imported.Spec.IPs)}
	for _, port := range imported.Spec.Ports {
		facts = append(facts, fmt.Sprintf("%s has the port %s %d", imported.Name, port.Name, port.Port))
	}
	return facts
}

func leasedFacts(record *v1alpha1.LeasedEndpoint) []string {
	spec := record.Spec
	fact := fmt.Sprintf("%s has the record %v of %s, UID %s", spec.Service, spec.Addresses, spec.Owner, record.UID)
	return []string{fact}
}

// untypedList keeps the fields that the release has stored and the working tree's types would drop.
func untypedList(apiVersion, kind string) *unstructured.UnstructuredList {
	return &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": apiVersion, "kind": kind + "List"}}
}

// storedFacts are what users have written into an object. Each field is one, so that a new default breaks none.
func storedFacts(object *unstructured.Unstructured) []string {
	name := object.GetKind() + " " + object.GetName()
	facts := []string{fmt.Sprintf("%s has the UID %s", name, object.GetUID())}
	for key, value := range object.GetAnnotations() {
		facts = append(facts, fmt.Sprintf("%s is annotated %s=%s", name, key, value))
	}
	return append(facts, fieldFacts(name+" has spec", object.Object["spec"])...)
}

func fieldFacts(path string, value any) []string {
	fields, isObject := value.(map[string]any)
	if !isObject && value != nil {
		return []string{fmt.Sprintf("%s=%v", path, value)}
	}
	var facts []string
	for key, inner := range fields {
		facts = append(facts, fieldFacts(path+"."+key, inner)...)
	}
	return facts
}
