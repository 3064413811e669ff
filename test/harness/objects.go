package harness

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/sandbox"
)

// Object is one object in one cluster, whether or not it exists.
type Object[T any, P kube.Object[T]] struct {
	Cluster *sandbox.Cluster
	Key     client.ObjectKey
}

// In returns an object in a Namespace, or in none.
func In[T any, P kube.Object[T]](c *sandbox.Cluster, namespace, name string) Object[T, P] {
	return Object[T, P]{c, client.ObjectKey{Namespace: namespace, Name: name}}
}

// Own returns an object in Atoll's own Namespace.
func Own[T any, P kube.Object[T]](c *sandbox.Cluster, name string) Object[T, P] {
	return In[T, P](c, c.Role.Namespace(), name)
}

// Get returns the object, or nil.
func (o Object[T, P]) Get(ctx context.Context) (*T, error) {
	return kube.Get[T, P](ctx, o.Cluster.Client, o.Key)
}

// Create makes the object from obj, which needs no name.
func (o Object[T, P]) Create(ctx context.Context, obj *T) error {
	P(obj).SetNamespace(o.Key.Namespace)
	P(obj).SetName(o.Key.Name)
	return o.Cluster.Client.Create(ctx, P(obj))
}

// Edit changes the object, and tries again if someone else was faster.
func (o Object[T, P]) Edit(ctx context.Context, change func(*T)) error {
	return retry.RetryOnConflict(wait.Backoff{Steps: 50, Duration: 5 * time.Millisecond, Jitter: 1}, func() error {
		obj := new(T)
		if err := o.Cluster.Client.Get(ctx, o.Key, P(obj)); err != nil {
			return err
		}
		change(obj)
		return o.Cluster.Client.Update(ctx, P(obj))
	})
}

// Delete deletes the object, if it exists.
func (o Object[T, P]) Delete(ctx context.Context) error {
	obj := P(new(T))
	obj.SetNamespace(o.Key.Namespace)
	obj.SetName(o.Key.Name)
	return client.IgnoreNotFound(o.Cluster.Client.Delete(ctx, obj))
}

// SetReady does what the node controller does when a Node dies or returns.
func SetReady(ctx context.Context, c *sandbox.Cluster, name string, ready corev1.ConditionStatus) error {
	nodes := converge.For[corev1.Node](converge.NewCluster(c.Client, c.Client), nil)
	_, err := nodes.Status(ctx, client.ObjectKey{Name: name}, func(node *corev1.Node) {
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}
	})
	return err
}

// Await polls until done is true, for at most a minute.
func Await(ctx context.Context, done wait.ConditionWithContextFunc) error {
	return wait.PollUntilContextTimeout(ctx, 2*time.Millisecond, time.Minute, true, done)
}

// Slices returns the EndpointSlices in a Namespace that have a label.
func Slices(
	ctx context.Context, c *sandbox.Cluster, namespace, label, value string,
) ([]discoveryv1.EndpointSlice, error) {
	var list discoveryv1.EndpointSliceList
	err := c.Client.List(ctx, &list, client.InNamespace(namespace), client.MatchingLabels{label: value})
	return list.Items, err
}

// Routed returns the ready addresses that kube-proxy would give to an import's ClusterSet IP.
func Routed(ctx context.Context, c *sandbox.Cluster, namespace, service string) (addresses []string, err error) {
	found, err := Slices(ctx, c, namespace, v1alpha1.LabelService, service)
	for i := range found {
		if Proxied(&found[i], service) {
			addresses = append(addresses, ReadyAddresses(&found[i])...)
		}
	}
	return addresses, err
}

// Proxied reports whether kube-proxy may have an imported slice behind a Service's ClusterSet IP. It
// keeps one that loses the Service's name, for as long as that stays in its watch.
func Proxied(slice *discoveryv1.EndpointSlice, service string) bool {
	name, named := slice.Labels[discoveryv1.LabelServiceName]
	_, hidden := slice.Labels[corev1.IsHeadlessService]
	lostItsName := !named && !hidden && slice.Labels[v1alpha1.LabelService] == service
	closed := len(slice.Ports) == 0 && slice.Annotations[v1alpha1.AnnotationPorts] != ""
	return (name == names.DerivedService(service) || lostItsName) && !closed
}

// ReadyAddresses returns the first address of each ready endpoint.
func ReadyAddresses(slice *discoveryv1.EndpointSlice) (addresses []string) {
	for _, e := range slice.Endpoints {
		if e.Conditions.Ready == nil || *e.Conditions.Ready {
			addresses = append(addresses, e.Addresses[0])
		}
	}
	return addresses
}

// RunPod makes a Pod with a container for each of some ports, and reports its status as a kubelet would.
// A container has a probe of its own, and is ready if its port is true. The Pod is ready if all are.
func RunPod(ctx context.Context, pod Object[corev1.Pod, *corev1.Pod], app, ip string, ports map[int32]bool) error {
	stored, err := pod.Get(ctx)
	if err != nil {
		return err
	}
	var spec corev1.PodSpec
	status := corev1.PodStatus{PodIPs: []corev1.PodIP{{IP: ip}}}
	allReady := corev1.ConditionTrue
	for port, ready := range ports {
		container := probedContainer(port)
		spec.Containers = append(spec.Containers, container)
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{
			Name: container.Name, Ready: ready,
		})
		if !ready {
			allReady = corev1.ConditionFalse
		}
	}
	status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: allReady}}
	if stored == nil {
		stored = &corev1.Pod{Spec: spec}
		stored.Labels = map[string]string{"app": app}
		if err := pod.Create(ctx, stored); err != nil {
			return err
		}
	}
	stored.Status = status
	return pod.Cluster.Client.Status().Update(ctx, stored)
}

func probedContainer(port int32) corev1.Container {
	name := fmt.Sprint("port-", port)
	probe := corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(port)}}
	return corev1.Container{
		Name:           name,
		Image:          "none",
		Ports:          []corev1.ContainerPort{{Name: name, ContainerPort: port}},
		ReadinessProbe: &corev1.Probe{ProbeHandler: probe},
	}
}
