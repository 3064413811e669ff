package endpoints

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/problem"
)

// FromRecords returns the endpoints that its leased records give an annotated Service. The error is a Problem, and
// comes with the endpoints: the annotation is invalid, or some records serve no port.
//
// A record counts for as long as it exists. Expiry is left to the reaper: only its delete, which names a version, can
// be sure that no renewal has come in between.
func FromRecords(service *corev1.Service, records []*v1alpha1.LeasedEndpoint) (*Wanted, error) {
	wanted := For(service)
	var problems []*problem.Problem
	switch value := leasedValue(service); value {
	case "true":
	case "false":
		return wanted, nil
	default:
		wanted.NoAdditions = true
		problems = append(problems, problem.New(v1alpha1.ReasonInvalidAnnotation,
			"%s is %.64q: set it to true or false. Until then no endpoint is added",
			v1alpha1.AnnotationLeasedEndpoints, value))
	}
	for _, record := range records {
		ports := recordPorts(record, service)
		if len(ports) == 0 && len(service.Spec.Ports) > 0 {
			problems = append(problems, noMatchingPort(service, record))
		} else if record.DeletionTimestamp == nil {
			wanted.addRecord(record, ports)
		}
	}
	if len(problems) > 0 {
		return wanted, problem.Join(problems...)
	}
	return wanted, nil
}

func leasedValue(service *corev1.Service) string {
	return strings.ToLower(strings.TrimSpace(service.Annotations[v1alpha1.AnnotationLeasedEndpoints]))
}

// OnlyLeased reports whether a Service asks for its records, and for no Pods.
func OnlyLeased(service *corev1.Service) bool {
	_, hasPods := service.Annotations[v1alpha1.AnnotationPodSelector]
	return leasedValue(service) == "true" && !hasPods
}

// RecordChanged reports whether an update of a record is more than a renewal.
func RecordChanged(before, after *v1alpha1.LeasedEndpoint) bool {
	return before.UID != after.UID ||
		!before.DeletionTimestamp.Equal(after.DeletionTimestamp) ||
		before.Spec.Service != after.Spec.Service ||
		!slices.Equal(before.Spec.Addresses, after.Spec.Addresses) ||
		!slices.Equal(before.Spec.Ports, after.Spec.Ports)
}

func (w *Wanted) addRecord(record *v1alpha1.LeasedEndpoint, ports []discoveryv1.EndpointPort) {
	endpoint := discoveryv1.Endpoint{
		Conditions: discoveryv1.EndpointConditions{Ready: new(true), Serving: new(true), Terminating: new(false)},
		TargetRef: &corev1.ObjectReference{
			APIVersion: v1alpha1.GroupVersion.String(),
			Kind:       "LeasedEndpoint",
			Namespace:  record.Namespace,
			Name:       record.Name,
			UID:        record.UID,
		},
	}
	if len(validation.IsDNS1123Label(record.Name)) == 0 {
		endpoint.Hostname = &record.Name
	}
	for _, address := range record.Spec.Addresses {
		w.add(address, ports, endpoint)
	}
}

// recordPorts returns those of the Service's ports that a record serves. Ports match by protocol and name, but with
// one port on each side either may leave out the name. A record with no ports serves the numbered target ports.
func recordPorts(record *v1alpha1.LeasedEndpoint, service *corev1.Service) (ports []discoveryv1.EndpointPort) {
	oneEach := len(service.Spec.Ports) == 1 && len(record.Spec.Ports) == 1
	for _, port := range service.Spec.Ports {
		i := slices.IndexFunc(record.Spec.Ports, func(p v1alpha1.LeasedPort) bool {
			nameLeftOut := oneEach && (p.Name == "" || port.Name == "")
			return p.Protocol == port.Protocol && (p.Name == port.Name || nameLeftOut)
		})
		if i >= 0 {
			ports = append(ports, slicePort(port, record.Spec.Ports[i].Port))
		} else if len(record.Spec.Ports) == 0 && port.TargetPort.IntVal != 0 {
			ports = append(ports, slicePort(port, port.TargetPort.IntVal))
		}
	}
	return ports
}
