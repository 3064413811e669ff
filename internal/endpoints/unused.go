package endpoints

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/utils/net"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/keys"
	"atoll.dev/atoll/internal/problem"
)

// The reasons for which a record gives no endpoint, besides InvalidAnnotation and NoMatchingPort.
const (
	ReasonNoService        = "NoService"
	ReasonNotLeased        = "NotLeased"
	ReasonNoMatchingFamily = "NoMatchingIPFamily"
)

// WhyUnused returns all that keeps some records of one Service from giving it endpoints, with one Problem for each
// reason. service is nil if there is none.
func WhyUnused(service *corev1.Service, records ...*v1alpha1.LeasedEndpoint) []*problem.Problem {
	if len(records) == 0 {
		return nil
	}
	if service == nil {
		return []*problem.Problem{problem.New(ReasonNoService,
			"there is no Service %s/%s: create it with the annotation %s=true, or register for another",
			records[0].Namespace, records[0].Spec.Service, v1alpha1.AnnotationLeasedEndpoints)}
	}
	if service.DeletionTimestamp != nil {
		return []*problem.Problem{problem.New(v1alpha1.ReasonTerminating,
			"the Service %s/%s is being deleted, and takes no new endpoint", service.Namespace, service.Name)}
	}
	unsuited, _ := problem.Split(Unsuited(service, v1alpha1.AnnotationLeasedEndpoints))
	var portless, foreign []*problem.Problem
	for _, record := range records {
		portless = append(portless, noMatchingPort(service, record))
		foreign = append(foreign, noMatchingFamily(service, record))
	}
	all := []*problem.Problem{notAskedFor(service), unsuited, problem.Join(portless...), problem.Join(foreign...)}
	return slices.DeleteFunc(all, func(p *problem.Problem) bool { return p == nil })
}

// Leased reports whether a Service, which may be nil, asks for its records.
func Leased(service *corev1.Service) bool { return service != nil && leasedValue(service) == "true" }

// notAskedFor returns a Problem unless a Service has the annotation, and it is true.
func notAskedFor(service *corev1.Service) *problem.Problem {
	const key = v1alpha1.AnnotationLeasedEndpoints
	if Leased(service) {
		return nil
	}
	fix := fmt.Sprintf("run `kubectl -n %s annotate --overwrite service %s %s=true`",
		service.Namespace, service.Name, key)
	switch {
	case !metav1.HasAnnotation(service.ObjectMeta, key):
		return problem.New(ReasonNotLeased, "the Service lacks the annotation %s%s: %s", key, nearMiss(service), fix)
	case leasedValue(service) == "false":
		return problem.New(ReasonNotLeased, "the Service has %s=false: %s", key, fix)
	}
	return problem.New(v1alpha1.ReasonInvalidAnnotation,
		"the Service's %s is %.64q, which is neither true nor false: %s", key, service.Annotations[key], fix)
}

// nearMiss returns a clause about what a Service may have in place of the annotation, if anything.
func nearMiss(service *corev1.Service) string {
	if mistake := keys.Mistakes(keys.Service, service); mistake != nil {
		return " (" + mistake.Message + ")"
	}
	return ""
}

func noMatchingPort(service *corev1.Service, record *v1alpha1.LeasedEndpoint) *problem.Problem {
	if len(service.Spec.Ports) == 0 || len(recordPorts(record, service)) > 0 {
		return nil
	}
	var ports []string
	for _, port := range service.Spec.Ports {
		ports = append(ports, fmt.Sprintf("%q over %s", port.Name, port.Protocol))
	}
	return problem.New(v1alpha1.ReasonNoMatchingPort,
		"the LeasedEndpoint %s has none of the Service's ports: give it one of the same name and protocol (%s)",
		record.Name, problem.Few(ports, ", "))
}

func noMatchingFamily(service *corev1.Service, record *v1alpha1.LeasedEndpoint) *problem.Problem {
	fits := func(address string) bool {
		family := corev1.IPFamily("IPv" + utilnet.IPFamilyOfString(address))
		return slices.Contains(service.Spec.IPFamilies, family)
	}
	// An ExternalName has no family, and is told of as such.
	if len(service.Spec.IPFamilies) == 0 || slices.ContainsFunc(record.Spec.Addresses, fits) {
		return nil
	}
	return problem.New(ReasonNoMatchingFamily,
		"the LeasedEndpoint %s has no %s address: give it one, or make the Service dual-stack",
		record.Name, service.Spec.IPFamilies[0])
}
