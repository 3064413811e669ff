package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/member/importer/plan"
	"atoll.dev/atoll/controllers/member/link"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/network/proxy/listeners"
)

// This file writes the Services that give the remote Pods of a headless Service their addresses, and their slices.

// hostLinger is how long such a Service outlasts its Pod. Caches of DNS
// still have its address, and a Pod that comes back in that time keeps it.
const hostLinger = 30 * time.Second

// hostOf returns the headless Service that obj provides an address for, if it does.
func hostOf(obj client.Object) (types.NamespacedName, bool) {
	name := obj.GetLabels()[v1alpha1.LabelHeadlessService]
	return types.NamespacedName{Namespace: obj.GetNamespace(), Name: name}, name != ""
}

func hostKeys[T client.Object](obj T) []string {
	if service, ok := hostOf(obj); ok {
		return []string{service.String(), anyService}
	}
	return nil
}

func hostWriter[T any, P kube.Object[T]](l *link.Link, service types.NamespacedName) *converge.Writer[T, P] {
	owner := labels.Set{v1alpha1.LabelManagedBy: v1alpha1.ManagedByMember, v1alpha1.LabelHeadlessService: service.Name}
	return converge.For[T, P](l.Local, owner).OrMarked(ownedByMember).WithoutSlowCreates()
}

// hostIPs returns, by name, the addresses of each of a Service's hosts that lead to the proxies.
func (s *services) hostIPs(service types.NamespacedName) map[string][]string {
	working := sets.New[string]()
	for _, slice := range s.hostSlices.Get(service.String()) {
		if len(slice.Ports) > 0 && len(slice.Endpoints) > 0 {
			working.Insert(slice.Name)
		}
	}
	ips := map[string][]string{}
	for _, host := range s.hostServices.Get(service.String()) {
		for i, ip := range host.Spec.ClusterIPs {
			slice := names.HostSlice(host.Name, discoveryv1.AddressType(host.Spec.IPFamilies[i]))
			if ip != corev1.ClusterIPNone && host.DeletionTimestamp == nil && working.Has(slice) {
				ips[host.Name] = append(ips[host.Name], ip)
			}
		}
	}
	return ips
}

// lingeringListeners returns those of the hosts that exist and are not wanted. One that comes back then works at once.
func (s *services) lingeringListeners(f *facts, wanted []*plan.Host) (purposes []listeners.Purpose) {
	lingering := sets.New[string]()
	for _, host := range s.hostServices.Get(f.key.String()) {
		lingering.Insert(host.Name)
	}
	for _, host := range wanted {
		lingering.Delete(host.Name)
	}
	for _, l := range f.Proxies.Listeners {
		if len(lingering) > 0 && lingering.Has(names.HostService(f.key.Name, l.ClusterID, l.Hostname)) {
			purposes = append(purposes, l.Purpose)
		}
	}
	return purposes
}

// hostsAtOnce bounds the requests that one Service has under way.
const hostsAtOnce = 16

// writeHosts reports whether any waits for a listener, and returns the first failure. That holds up no other.
func (s *services) writeHosts(
	ctx context.Context, f *facts, hosts []*plan.Host, assigned listeners.List,
) (waiting bool, _ error) {
	proxyPorts := assigned.ProxyPorts()
	waits, failures := make([]bool, len(hosts)), make([]error, len(hosts))
	workqueue.ParallelizeUntil(ctx, hostsAtOnce, len(hosts), func(i int) {
		waits[i], failures[i] = s.writeHost(ctx, f, hosts[i], proxyPorts)
	})
	return slices.Contains(waits, true), cmp.Or(failures...)
}

func (s *services) writeHost(
	ctx context.Context, f *facts, host *plan.Host, proxyPorts map[listeners.Purpose]int32,
) (waiting bool, _ error) {
	if !slices.ContainsFunc(host.Ports, func(port plan.HostPort) bool { return proxyPorts[port.Listener] != 0 }) {
		return false, nil // It has been given no room, and must take no Service IP.
	}
	key := types.NamespacedName{Namespace: f.key.Namespace, Name: host.Name}
	written, err := hostWriter[corev1.Service](s.Link, f.key).Converge(ctx, key,
		func(current *corev1.Service) *corev1.Service { return hostService(current, host) })
	if err != nil {
		return false, err
	}
	for _, family := range written.Spec.IPFamilies {
		addressType := discoveryv1.AddressType(family)
		key.Name = names.HostSlice(host.Name, addressType)
		slice, err := hostWriter[discoveryv1.EndpointSlice](s.Link, f.key).Converge(ctx, key,
			func(current *discoveryv1.EndpointSlice) *discoveryv1.EndpointSlice {
				return hostSlice(current, host, addressType, f.Proxies, proxyPorts)
			})
		if err != nil {
			return false, err
		}
		waiting = waiting || len(kube.OrNew(slice).Ports) < len(host.Ports)
	}
	return waiting, nil
}

func hostPortName(port plan.HostPort) string {
	return fmt.Sprint(strings.ToLower(string(port.Listener.Protocol)), "-", port.Target)
}

func hostService(current *corev1.Service, host *plan.Host) *corev1.Service {
	if current == nil {
		current = &corev1.Service{Spec: corev1.ServiceSpec{IPFamilyPolicy: new(corev1.IPFamilyPolicyPreferDualStack)}}
	}
	current.Spec.Selector, current.Spec.Ports = nil, nil
	for _, port := range host.Ports {
		current.Spec.Ports = append(current.Spec.Ports, corev1.ServicePort{
			Name:       hostPortName(port),
			Protocol:   port.Listener.Protocol,
			Port:       port.Target,
			TargetPort: intstr.FromInt32(port.Target),
		})
	}
	return current
}

// hostSlice returns nil while there is no listener to publish.
func hostSlice(
	current *discoveryv1.EndpointSlice, host *plan.Host, addressType discoveryv1.AddressType,
	proxies plan.Proxies, proxyPorts map[listeners.Purpose]int32,
) *discoveryv1.EndpointSlice {
	slice := kube.OrNew(current)
	var ports []discoveryv1.EndpointPort
	for _, port := range host.Ports {
		if number := proxyPorts[port.Listener]; proxies.MayPublish(number, slice.Ports) {
			ports = append(ports, discoveryv1.EndpointPort{
				Name: new(hostPortName(port)), Protocol: &port.Listener.Protocol, Port: &number,
			})
		}
	}
	if len(ports) == 0 {
		return nil
	}
	slice.Labels = labels.Merge(slice.Labels, labels.Set{
		discoveryv1.LabelServiceName: host.Name,
		discoveryv1.LabelManagedBy:   v1alpha1.ImportedSliceManager,
	})
	slice.AddressType, slice.Ports = addressType, ports
	slice.Endpoints = proxies.Serving.Endpoints(addressType,
		discoveryv1.Endpoint{Conditions: discoveryv1.EndpointConditions{Ready: new(true)}})
	return slice
}

// removeHosts deletes the objects of each host that has not been wanted for linger.
func (s *services) removeHosts(
	ctx context.Context, service types.NamespacedName, wanted []*plan.Host, linger time.Duration,
	requeue *enqueue.Soonest,
) (failures error) {
	existing := map[string][]string{} // Each host's slices, by its name.
	for _, host := range s.hostServices.Get(service.String()) {
		existing[host.Name] = nil
	}
	for _, slice := range s.hostSlices.Get(service.String()) {
		host, _, _ := strings.Cut(slice.Name, ".")
		existing[host] = append(existing[host], slice.Name)
	}
	key := func(name string) client.ObjectKey { return client.ObjectKey{Namespace: service.Namespace, Name: name} }
	for _, host := range wanted {
		delete(existing, host.Name)
		s.unwantedHosts.Delete(key(host.Name))
	}

	for host, itsSlices := range existing {
		since, _ := s.unwantedHosts.LoadOrStore(key(host), time.Now())
		if left := linger - time.Since(since.(time.Time)); left > 0 {
			requeue.Within(left)
			continue
		}
		var err error
		sliceWriter := hostWriter[discoveryv1.EndpointSlice](s.Link, service)
		for _, slice := range itsSlices {
			_, failed := sliceWriter.Converge(ctx, key(slice), converge.Remove)
			err = errors.Join(err, failed)
		}
		_, failed := hostWriter[corev1.Service](s.Link, service).Converge(ctx, key(host), converge.Remove)
		err = errors.Join(err, failed)
		if err == nil {
			s.unwantedHosts.Delete(key(host))
		}
		failures = errors.Join(failures, err)
	}
	return failures
}
