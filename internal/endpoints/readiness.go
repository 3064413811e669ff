package endpoints

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube/encoded"
	"atoll.dev/atoll/internal/network"
	"atoll.dev/atoll/internal/problem"
)

// wholePod takes the place of a container's name for a port that is ready when the Pod is.
const wholePod = ""

// PodSelector returns the selector in a Service's annotation. With a Problem it selects all Pods, as any may be meant.
func PodSelector(service *corev1.Service) (labels.Selector, error) {
	selector, err := labels.Parse(strings.TrimSpace(service.Annotations[v1alpha1.AnnotationPodSelector]))
	if err == nil && selector.Empty() {
		err = errors.New("it is empty")
	}
	if err != nil {
		return labels.Everything(), problem.New(v1alpha1.ReasonInvalidAnnotation,
			"%s is no label selector (%v): write it as for kubectl, such as app=db,tier in (hot). "+
				"Until then no endpoint is added", v1alpha1.AnnotationPodSelector, err)
	}
	return selector, nil
}

// AddPod wants the endpoints of a Pod that TrimPod has returned. node is nil if it is not known.
// Ports are grouped by the container that decides their readiness, so a change of readiness moves no endpoint.
func (w *Wanted) AddPod(pod *corev1.Pod, node *corev1.Node) {
	if pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return
	}
	byContainer := map[string][]discoveryv1.EndpointPort{}
	for _, port := range w.service.Spec.Ports {
		if number, container := resolvePort(port, pod); number != 0 {
			byContainer[container] = append(byContainer[container], slicePort(port, number))
		}
	}
	if len(byContainer) == 0 { // It is still found by a headless Service's name.
		byContainer[wholePod] = nil
	}
	for container, ports := range byContainer {
		for _, ip := range pod.Status.PodIPs {
			w.add(ip.IP, ports, podEndpoint(w.service, pod, node, isServing(container, pod, node)))
		}
	}
}

// resolvePort returns the number of a port in a Pod, or 0, and the container whose own probe decides on it.
func resolvePort(port corev1.ServicePort, pod *corev1.Pod) (number int32, container string) {
	target := cmp.Or(port.TargetPort, intstr.FromInt32(port.Port))
	for _, c := range pod.Spec.Containers {
		for _, p := range c.Ports {
			isTarget := target == intstr.FromInt32(p.ContainerPort) || target == intstr.FromString(p.Name)
			if isTarget && p.Protocol == port.Protocol {
				if c.ReadinessProbe == nil {
					return p.ContainerPort, wholePod
				}
				return p.ContainerPort, c.Name
			}
		}
	}
	return target.IntVal, wholePod
}

// isServing reports whether a container, or wholePod, is ready. TrimPod has kept only the statuses that say so.
func isServing(container string, pod *corev1.Pod, node *corev1.Node) bool {
	podReady := len(pod.Status.Conditions) > 0
	if container == wholePod {
		return podReady
	}
	// When a Node dies, Kubernetes marks its Pods as not ready, but never their containers. The Node may then be
	// deleted.
	nodeAlive := podReady || pod.Spec.NodeName == ""
	if node != nil {
		nodeAlive = network.NodeReady(node)
	}
	return nodeAlive && slices.ContainsFunc(pod.Status.ContainerStatuses,
		func(s corev1.ContainerStatus) bool { return s.Name == container })
}

func podEndpoint(service *corev1.Service, pod *corev1.Pod, node *corev1.Node, serving bool) discoveryv1.Endpoint {
	e := discoveryv1.Endpoint{
		Conditions: discoveryv1.EndpointConditions{
			Ready:       new(serving || service.Spec.PublishNotReadyAddresses),
			Serving:     &serving,
			Terminating: new(false),
		},
		TargetRef: &corev1.ObjectReference{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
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
	if *e.Conditions.Ready {
		e.Hints = hints(ptr.Deref(service.Spec.TrafficDistribution, ""), &e)
	}
	return e
}

// hints returns those that a Service's trafficDistribution gives a ready endpoint, or nil.
func hints(distribution string, e *discoveryv1.Endpoint) *discoveryv1.EndpointHints {
	const preferClose = "PreferClose" // The older name of PreferSameZone.
	byNode := distribution == corev1.ServiceTrafficDistributionPreferSameNode
	byZone := byNode || distribution == corev1.ServiceTrafficDistributionPreferSameZone || distribution == preferClose
	var all discoveryv1.EndpointHints
	if byZone && e.Zone != nil {
		all.ForZones = []discoveryv1.ForZone{{Name: *e.Zone}}
	}
	if byNode && e.NodeName != nil {
		all.ForNodes = []discoveryv1.ForNode{{Name: *e.NodeName}}
	}
	if all.ForZones == nil && all.ForNodes == nil {
		return nil
	}
	return &all
}

// NodeChanged reports whether an update of a Node changes anything that AddPod reads.
func NodeChanged(before, after *corev1.Node) bool {
	return network.NodeReady(before) != network.NodeReady(after) ||
		before.Labels[corev1.LabelTopologyZone] != after.Labels[corev1.LabelTopologyZone]
}

// PodChanged reports whether two versions of a trimmed Pod differ in more than their resourceVersion.
func PodChanged(before, after *corev1.Pod) bool {
	old := *before
	old.ResourceVersion = after.ResourceVersion
	return !encoded.Alike(&old, after)
}

// TrimPod returns all of a Pod that AddPod reads. Its size does not depend on images, commands, environment or
// volumes. Sidecars become plain containers, and of the statuses and conditions only those that say "ready" are kept.
func TrimPod(pod *corev1.Pod) *corev1.Pod {
	trimmed := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:         pod.Namespace,
			Name:              pod.Name,
			UID:               pod.UID,
			ResourceVersion:   pod.ResourceVersion,
			Labels:            pod.Labels,
			DeletionTimestamp: pod.DeletionTimestamp,
		},
		Spec:   corev1.PodSpec{NodeName: pod.Spec.NodeName, Hostname: pod.Spec.Hostname, Subdomain: pod.Spec.Subdomain},
		Status: corev1.PodStatus{Phase: pod.Status.Phase, PodIPs: pod.Status.PodIPs},
	}
	sidecars := slices.DeleteFunc(slices.Clone(pod.Spec.InitContainers), func(c corev1.Container) bool {
		return ptr.Deref(c.RestartPolicy, "") != corev1.ContainerRestartPolicyAlways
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
			trimmed.Status.ContainerStatuses = append(trimmed.Status.ContainerStatuses,
				corev1.ContainerStatus{Name: s.Name, Ready: true})
		}
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue {
			trimmed.Status.Conditions = []corev1.PodCondition{{Type: c.Type, Status: c.Status}}
		}
	}
	return trimmed
}
