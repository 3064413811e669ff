package sandbox

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
)

// serviceCIDR is the same in every cluster, as it often is.
const serviceCIDR = "10.96.0.0/16"

// PodCIDR returns the member's Pod network.
func (c *Cluster) PodCIDR() string { return fmt.Sprintf("10.%d.0.0/16", 100+c.Index) }

// Node returns the member's nth Node, counted from 1: a ready gateway candidate.
func (c *Cluster) Node(n int) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name:   fmt.Sprintf("%s-%d", c.Name, n),
			Labels: map[string]string{v1alpha1.GatewayCandidate: "true"},
		},
		Status: corev1.NodeStatus{
			Addresses: []corev1.NodeAddress{
				{Type: corev1.NodeInternalIP, Address: fmt.Sprintf("172.18.%d.%d", c.Index, n)},
			},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
}

// The sample Service, which every member has and none exports.
const (
	SampleNamespace = "shop"
	SampleService   = "cart"
)

// PodIP returns the nth address of the member's Pod network, counted from 1.
func (c *Cluster) PodIP(n int) string {
	return fmt.Sprintf("10.%d.%d.%d", 100+c.Index, n/256%256, n%256)
}

// Service returns a Service that takes port 80.
func Service(namespace, name string) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: corev1.ServiceSpec{
			Ports: []corev1.ServicePort{{Name: "http", Port: 80, TargetPort: intstr.FromInt32(8080)}},
		},
	}
}

// Slice returns an EndpointSlice of such a Service. With no controller manager, nobody else makes one.
func Slice(namespace, service, name string, endpoints []discoveryv1.Endpoint) *discoveryv1.EndpointSlice {
	return &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace,
			Name:      name,
			Labels:    map[string]string{discoveryv1.LabelServiceName: service},
		},
		AddressType: discoveryv1.AddressTypeIPv4,
		Endpoints:   endpoints,
		Ports:       []discoveryv1.EndpointPort{{Name: new("http"), Port: new(int32(8080))}},
	}
}

// Pods returns count ready endpoints from the address first on, as Kubernetes would write them.
func (c *Cluster) Pods(first, count int) (endpoints []discoveryv1.Endpoint) {
	for n := first; n < first+count; n++ {
		endpoints = append(endpoints, discoveryv1.Endpoint{
			Addresses:  []string{c.PodIP(n)},
			NodeName:   new(c.Name + "-1"),
			Conditions: discoveryv1.EndpointConditions{Ready: new(true), Serving: new(true), Terminating: new(false)},
			TargetRef:  &corev1.ObjectReference{Kind: "Pod", Name: fmt.Sprint("pod-", n)},
		})
	}
	return endpoints
}

// createSamples gives a member the sample Service, and two Nodes that each have half of its Pod network.
func (c *Cluster) createSamples(ctx context.Context) error {
	first, second := c.Node(1), c.Node(2)
	first.Spec.PodCIDRs = []string{c.PodIP(0) + "/17"}
	second.Spec.PodCIDRs = []string{c.PodIP(128*256) + "/17"}
	for _, obj := range []client.Object{
		first,
		second,
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: SampleNamespace}},
		Service(SampleNamespace, SampleService),
		Slice(SampleNamespace, SampleService, SampleService, c.Pods(1, 2)),
	} {
		if err := c.Client.Create(ctx, obj); err != nil {
			return err
		}
	}
	return nil
}
