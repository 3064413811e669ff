package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/verify/probe"
)

// serve exports a Service, and starts its servers.
func (m *member) serve(ctx context.Context) error {
	err := m.create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: m.namespace}})
	if client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	meta := metav1.ObjectMeta{Namespace: m.namespace, Name: m.service}
	// None of these depends on another.
	if err := errors.Join(
		m.create(ctx, &corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{
			Selector:       m.labels("server"),
			Ports:          []corev1.ServicePort{{Port: probe.Port}},
			IPFamilyPolicy: new(corev1.IPFamilyPolicyPreferDualStack),
		}}),
		m.create(ctx, &mcs.ServiceExport{ObjectMeta: meta}),
		// A new Namespace admits no Pod until it has this account.
		await(ctx, func(ctx context.Context) error {
			return m.Get(ctx, client.ObjectKey{Namespace: m.namespace, Name: "default"}, &corev1.ServiceAccount{})
		}),
	); err != nil {
		return err
	}
	m.servers, err = m.startPods(ctx, "server", nil, isServing)
	return err
}

func isServing(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodRunning && pod.Status.PodIP != ""
}

func hasSucceeded(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodSucceeded }

func (m *member) labels(role string) map[string]string {
	return map[string]string{v1alpha1.LabelVerify: m.service + "-" + role}
}

// startPods runs a Pod on each of the chosen Nodes, and returns them once done is true of all.
func (m *member) startPods(
	ctx context.Context, role string, args []string, done func(*corev1.Pod) bool,
) (pods []*corev1.Pod, _ error) {
	for _, node := range m.nodes {
		pod := m.probePod(role, node, args)
		if err := m.create(ctx, pod); err != nil {
			return nil, err
		}
		pods = append(pods, pod)
	}
	return pods, await(ctx, func(ctx context.Context) error {
		for _, pod := range pods {
			if err := m.Get(ctx, client.ObjectKeyFromObject(pod), pod); err != nil || !done(pod) {
				return cmp.Or(err,
					fmt.Errorf("the Pod %s on Node %s is %s", pod.Name, pod.Spec.NodeName, describe(pod)))
			}
		}
		return nil
	})
}

func (m *member) probePod(role, node string, args []string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:    m.namespace,
			GenerateName: m.service + "-" + role + "-",
			Labels:       m.labels(role),
		},
		Spec: corev1.PodSpec{
			NodeName:                     node,
			Tolerations:                  []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			RestartPolicy:                corev1.RestartPolicyNever,
			ActiveDeadlineSeconds:        new(int64(3600)),
			AutomountServiceAccountToken: new(false),
			SecurityContext: &corev1.PodSecurityContext{
				RunAsNonRoot:   new(true),
				SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
			Containers: []corev1.Container{{
				Name:  "probe",
				Image: m.image,
				Args:  append([]string{"probe"}, args...),
				SecurityContext: &corev1.SecurityContext{
					AllowPrivilegeEscalation: new(false),
					Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				},
			}},
		},
	}
}

func describe(pod *corev1.Pod) string {
	for _, container := range pod.Status.ContainerStatuses {
		if waiting := container.State.Waiting; waiting != nil {
			return fmt.Sprintf("%s (%s %s)", pod.Status.Phase, waiting.Reason, waiting.Message)
		}
	}
	return string(pod.Status.Phase)
}

// create makes obj, and remembers it for cleanUp.
func (m *member) create(ctx context.Context, obj client.Object) error {
	// An interrupt must not leave behind what we never heard was made.
	err := m.Create(context.WithoutCancel(ctx), obj)
	if err == nil {
		m.made = append(m.made, obj)
	}
	return err
}

// cleanUp deletes all that create made, and waits until it is gone.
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
