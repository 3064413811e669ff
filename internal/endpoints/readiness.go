package endpoints

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"atoll.dev/atoll/internal/network"
)

// TrimPod returns all of a Pod that Add reads. Its size does not depend on images, commands, environment or volumes.
func TrimPod(pod *corev1.Pod) *corev1.Pod {
	trimmed := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion, Labels: pod.Labels, DeletionTimestamp: pod.DeletionTimestamp,
		},
		Spec:   corev1.PodSpec{NodeName: pod.Spec.NodeName, Hostname: pod.Spec.Hostname, Subdomain: pod.Spec.Subdomain},
		Status: corev1.PodStatus{Phase: pod.Status.Phase, PodIPs: pod.Status.PodIPs},
	}
	sidecars := slices.DeleteFunc(slices.Clone(pod.Spec.InitContainers), func(c corev1.Container) bool {
		return c.RestartPolicy == nil || *c.RestartPolicy != corev1.ContainerRestartPolicyAlways
	})
	for _, c := range slices.Concat(pod.Spec.Containers, sidecars) {
		if len(c.Ports) == 0 {
			continue
		}
		kept := corev1.Container{Name: c.Name, Ports: c.Ports}
		if c.ReadinessProbe != nil {
			kept.ReadinessProbe = &corev1.Probe{}
		}
		trimmed.Spec.Containers = append(trimmed.Spec.Containers, kept)
	}
	for _, s := range slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses) {
		if s.Ready {
			trimmed.Status.ContainerStatuses = append(trimmed.Status.ContainerStatuses, corev1.ContainerStatus{Name: s.Name, Ready: true})
		}
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue {
			trimmed.Status.Conditions = []corev1.PodCondition{{Type: c.Type, Status: c.Status}}
		}
	}
	return trimmed
}

// AddPod wants the endpoints of a Pod that Trim has returned. node is nil if it is not known.
// Ports are grouped by what decides their readiness, so a change of that moves no endpoint.
func AddPod(to *Wanted, service *corev1.Service, pod *corev1.Pod, node *corev1.Node) {
	if pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return
	}
	// The empty name is the Pod as a whole.
	byContainer := map[string][]discoveryv1.EndpointPort{}
	if len(service.Spec.Ports) == 0 {
		byContainer[""] = nil
	}
	for _, port := range service.Spec.Ports {
		if number, container := resolve(port, pod); number != 0 {
			byContainer[container] = append(byContainer[container], Port(port, number))
		}
	}
	for container, ports := range byContainer {
		serving := len(pod.Status.Conditions) > 0
		if container != "" {
			// When a Node dies, Kubernetes marks its Pods as not ready, but never their containers. The Node may then be deleted.
			alive := serving || pod.Spec.NodeName == ""
			if node != nil {
				alive = network.NodeReady(node)
			}
			serving = alive && slices.ContainsFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.Name == container })
		}
		for _, ip := range pod.Status.PodIPs {
			to.Add(ip.IP, ports, endpoint(service, pod, node, serving))
		}
	}
}

// resolve returns the number of a port in a Pod, or 0, and the container whose own probe decides on it, if any.
func resolve(port corev1.ServicePort, pod *corev1.Pod) (number int32, container string) {
	target := port.TargetPort
	if target == intstr.FromInt32(0) {
		target = intstr.FromInt32(port.Port)
	}
	for _, c := range pod.Spec.Containers {
		for _, p := range c.Ports {
			if p.Protocol == port.Protocol && (target == intstr.FromInt32(p.ContainerPort) || target == intstr.FromString(p.Name)) {
				if c.ReadinessProbe != nil {
					container = c.Name
				}
				return p.ContainerPort, container
			}
		}
	}
	return target.IntVal, ""
}

func endpoint(service *corev1.Service, pod *corev1.Pod, node *corev1.Node, serving bool) discoveryv1.Endpoint {
	e := discoveryv1.Endpoint{
		Conditions: discoveryv1.EndpointConditions{Ready: new(serving || service.Spec.PublishNotReadyAddresses), Serving: &serving, Terminating: new(false)},
		TargetRef:  &corev1.ObjectReference{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
	}
	if pod.Spec.NodeName != "" {
		e.NodeName = &pod.Spec.NodeName
	}
	if node != nil && node.Labels[corev1.LabelTopologyZone] != "" {
		e.Zone = new(node.Labels[corev1.LabelTopologyZone])
	}
	if pod.Spec.Hostname != "" && pod.Spec.Subdomain == service.Name {
		e.Hostname = &pod.Spec.Hostname
	}
	return e
}
