package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/ctl/verify/probe"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/membership"
	"atoll.dev/atoll/internal/membership/clusterset"
	"atoll.dev/atoll/internal/network"
)

const label = v1alpha1.Prefix + "verify"

// member is one cluster's part in a run.
type member struct {
	client.Client
	id, gateway, image string
	set                *v1alpha1.ClusterSet
	// nodes are the gateway and, if there is one, another.
	nodes              []string
	namespace, service string

	made    []client.Object
	servers []*corev1.Pod
	checks  []Check
}

// survey changes nothing.
func survey(ctx context.Context, o Options, run string) (members []*member, err error) {
	for i, name := range slices.Sorted(maps.Keys(o.Clients)) {
		m := &member{Client: o.Clients[name], image: o.Image, namespace: cmp.Or(o.PodNamespace, run), service: fmt.Sprint(run, "-", i)}
		if err := m.survey(ctx, o.Namespace); err != nil {
			return nil, fmt.Errorf("context %s: %w", name, err)
		}
		if i > 0 && membership.FindPeer(&members[0].set.Status, m.id) == nil {
			return nil, fmt.Errorf("context %s is the member %s, which is no peer of %s: give different members of one set", name, m.id, members[0].id)
		}
		members = append(members, m)
	}
	return members, nil
}

func (m *member) survey(ctx context.Context, namespace string) (err error) {
	if m.set, err = clusterset.Member(ctx, m, namespace); m.set == nil {
		return cmp.Or(err, fmt.Errorf("it is no member of a set in Namespace %s", namespace))
	}
	if m.id = m.set.Spec.ClusterID; !m.set.Imports(m.namespace) {
		return fmt.Errorf("it does not import into Namespace %s: name one with --pod-namespace", m.namespace)
	}
	gateway, noGateway := kube.Get[v1alpha1.ClusterGateway](ctx, m, client.ObjectKey{Namespace: namespace, Name: v1alpha1.ActiveGatewayName})
	controller, noController := kube.Get[appsv1.Deployment](ctx, m, client.ObjectKey{Namespace: namespace, Name: manifests.Member.Account()})
	all, noNodes := kube.ListNodes(ctx, m)
	switch err := errors.Join(noGateway, noController, noNodes); {
	case err != nil:
		return err
	case gateway == nil:
		return errors.New("it has no gateway: see `atollctl status`")
	case m.image == "" && controller == nil:
		return errors.New("its controller is no Deployment: give Atoll's image with --image")
	case m.image == "":
		m.image = controller.Spec.Template.Spec.Containers[0].Image
	}
	m.gateway, m.nodes = gateway.Spec.NodeName, []string{gateway.Spec.NodeName}
	if i := slices.IndexFunc(all, func(node corev1.Node) bool {
		return node.Name != m.gateway && network.NodeReady(&node) && node.Labels[corev1.LabelOSStable] == "linux"
	}); i >= 0 {
		m.nodes = append(m.nodes, all[i].Name)
	}
	return nil
}

func (m *member) create(ctx context.Context, obj client.Object) error {
	// An interrupt must not leave behind what we never heard was made.
	err := m.Create(context.WithoutCancel(ctx), obj)
	if err == nil {
		m.made = append(m.made, obj)
	}
	return err
}

func (m *member) serve(ctx context.Context) (err error) {
	if err := m.create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: m.namespace}}); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	meta := metav1.ObjectMeta{Namespace: m.namespace, Name: m.service}
	if err := errors.Join(
		m.create(ctx, &corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{
			Selector: m.labels("server"), Ports: []corev1.ServicePort{{Port: probe.Port}}, IPFamilyPolicy: new(corev1.IPFamilyPolicyPreferDualStack),
		}}),
		m.create(ctx, &mcs.ServiceExport{ObjectMeta: meta}),
		await(ctx, func(ctx context.Context) error {
			return m.Get(ctx, client.ObjectKey{Namespace: m.namespace, Name: "default"}, &corev1.ServiceAccount{})
		}),
	); err != nil {
		return err
	}
	m.servers, err = m.start(ctx, "server", nil, func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning && pod.Status.PodIP != "" })
	return err
}

func (m *member) labels(role string) map[string]string {
	return map[string]string{label: m.service + "-" + role}
}

// start runs a Pod on each of the chosen Nodes, and returns them once they are as wanted.
func (m *member) start(ctx context.Context, role string, args []string, done func(*corev1.Pod) bool) (pods []*corev1.Pod, err error) {
	for _, node := range m.nodes {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: m.namespace, GenerateName: m.service + "-" + role + "-", Labels: m.labels(role)},
			Spec: corev1.PodSpec{
				NodeName: node, Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
				RestartPolicy: corev1.RestartPolicyNever, ActiveDeadlineSeconds: new(int64(3600)), AutomountServiceAccountToken: new(false),
				SecurityContext: &corev1.PodSecurityContext{RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}},
				Containers: []corev1.Container{{Name: "probe", Image: m.image, Args: append([]string{"probe"}, args...), SecurityContext: &corev1.SecurityContext{
					AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				}}},
			},
		}
		if err := m.create(ctx, pod); err != nil {
			return nil, err
		}
		pods = append(pods, pod)
	}
	return pods, await(ctx, func(ctx context.Context) error {
		for _, pod := range pods {
			if err := m.Get(ctx, client.ObjectKeyFromObject(pod), pod); err != nil || !done(pod) {
				return cmp.Or(err, fmt.Errorf("the Pod %s on Node %s is %s", pod.Name, pod.Spec.NodeName, describe(pod)))
			}
		}
		return nil
	})
}

func describe(pod *corev1.Pod) string {
	for _, container := range pod.Status.ContainerStatuses {
		if waiting := container.State.Waiting; waiting != nil {
			return fmt.Sprintf("%s (%s %s)", pod.Status.Phase, waiting.Reason, waiting.Message)
		}
	}
	return string(pod.Status.Phase)
}

func (m *member) clusterSetIPs(ctx context.Context, peer *member) ([]string, error) {
	var imported mcs.ServiceImport
	err := await(ctx, func(ctx context.Context) error {
		if err := m.Get(ctx, client.ObjectKey{Namespace: m.namespace, Name: peer.service}, &imported); client.IgnoreNotFound(err) != nil || len(imported.Spec.IPs) > 0 {
			return err
		}
		return fmt.Errorf("the Service that %s exports is not imported: see `atollctl status` in both, and if the leader limits its Namespaces, give --pod-namespace", peer.id)
	})
	return imported.Spec.IPs, err
}

func (m *member) cleanUp(ctx context.Context) (err error) {
	for _, obj := range slices.Backward(m.made) {
		err = errors.Join(err, client.IgnoreNotFound(m.Delete(ctx, obj)))
	}
	return errors.Join(err, await(ctx, func(ctx context.Context) error {
		for _, obj := range m.made {
			if err := m.Get(ctx, client.ObjectKeyFromObject(obj), obj); !apierrors.IsNotFound(err) {
				return cmp.Or(err, fmt.Errorf("%s is still being deleted in %s", obj.GetName(), m.id))
			}
		}
		return nil
	}))
}

// await repeats try until it succeeds or ctx ends, and then returns its last error.
func await(ctx context.Context, try func(context.Context) error) (last error) {
	if err := wait.PollUntilContextCancel(ctx, 250*time.Millisecond, true, func(context.Context) (bool, error) {
		last = try(context.WithoutCancel(ctx))
		return last == nil, nil
	}); err != nil {
		return fmt.Errorf("gave up waiting: %w", cmp.Or(last, err))
	}
	return nil
}
