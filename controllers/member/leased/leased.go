// Package leased gives an annotated Service its LeasedEndpoints as EndpointSlices. It needs no set.
//
// A record is in the slices for as long as it exists. Expiry is the reaper's to judge: only
// its delete, which names a version, can be sure that no renewal has come in between.
package leased

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/member/slicewriter"
	"atoll.dev/atoll/controllers/registry/records"
	"atoll.dev/atoll/internal/endpoints"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/problem"
)

// +kubebuilder:rbac:groups=multicluster.atoll.dev,resources=leasedendpoints,verbs=get;list;watch;delete

// Setup adds the package's controllers to mgr.
func Setup(mgr manager.Manager) error {
	store, err := records.Setup(mgr)
	if err != nil {
		return err
	}
	find := func(_ context.Context, service *corev1.Service) (*endpoints.Wanted, error) {
		return wantedEndpoints(service, store.Find(service.Namespace, service.Name))
	}
	return slicewriter.Setup(mgr, slicewriter.Source{Name: v1alpha1.ManagedByRegistry, Annotation: v1alpha1.AnnotationLeasedEndpoints, Find: find},
		func(b *builder.Builder) *builder.Builder {
			return b.Watches(&v1alpha1.LeasedEndpoint{},
				enqueue.By(func(e *v1alpha1.LeasedEndpoint) []reconcile.Request { return enqueue.Service(records.ServiceOf(e)) }),
				builder.WithPredicates(enqueue.When(records.Changed)))
		})
}

func wantedEndpoints(service *corev1.Service, all []*v1alpha1.LeasedEndpoint) (*endpoints.Wanted, error) {
	wanted := endpoints.For(service)
	switch value := service.Annotations[v1alpha1.AnnotationLeasedEndpoints]; strings.ToLower(strings.TrimSpace(value)) {
	case "false":
		return wanted, nil
	case "true":
	default:
		return nil, problem.New(v1alpha1.ReasonInvalidAnnotation, "%s is %.64q: set it to true or false. Until then its slices stay as they are", v1alpha1.AnnotationLeasedEndpoints, value)
	}
	var portless []*problem.Problem
	for _, record := range all {
		ports := portsOf(record, service)
		if len(ports) == 0 && len(service.Spec.Ports) > 0 {
			portless = append(portless, problem.New(v1alpha1.ReasonNoMatchingPort, "the LeasedEndpoint %s has none of the Service's ports: give it one of the same name and protocol", record.Name))
			continue
		} else if record.DeletionTimestamp != nil {
			continue
		}
		endpoint := discoveryv1.Endpoint{
			Conditions: discoveryv1.EndpointConditions{Ready: new(true), Serving: new(true), Terminating: new(false)},
			TargetRef:  &corev1.ObjectReference{APIVersion: v1alpha1.GroupVersion.String(), Kind: "LeasedEndpoint", Namespace: record.Namespace, Name: record.Name, UID: record.UID},
		}
		if len(validation.IsDNS1123Label(record.Name)) == 0 {
			endpoint.Hostname = &record.Name
		}
		for _, address := range record.Spec.Addresses {
			wanted.Add(address, ports, endpoint)
		}
	}
	if warning := problem.Join(portless...); warning != nil {
		return wanted, warning
	}
	return wanted, nil
}

// portsOf returns those of the Service's ports that a record serves. With one port, either side may leave out the name.
func portsOf(record *v1alpha1.LeasedEndpoint, service *corev1.Service) (ports []discoveryv1.EndpointPort) {
	for _, port := range service.Spec.Ports {
		if i := slices.IndexFunc(record.Spec.Ports, func(p v1alpha1.LeasedPort) bool {
			unnamed := len(service.Spec.Ports) == 1 && len(record.Spec.Ports) == 1 && (p.Name == "" || port.Name == "")
			return p.Protocol == port.Protocol && (p.Name == port.Name || unnamed)
		}); i >= 0 {
			ports = append(ports, endpoints.Port(port, record.Spec.Ports[i].Port))
		} else if len(record.Spec.Ports) == 0 && port.TargetPort.IntVal != 0 {
			ports = append(ports, endpoints.Port(port, port.TargetPort.IntVal))
		}
	}
	return ports
}
