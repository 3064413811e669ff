package endpoints

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// container has one port, of its own name.
func container(name string, port int32, probe *corev1.Probe) corev1.Container {
	return corev1.Container{
		Name:           name,
		ReadinessProbe: probe,
		Ports:          []corev1.ContainerPort{{Name: name, ContainerPort: port, Protocol: "TCP"}},
	}
}

// database is not ready as a whole. Its peer container and its sidecar are.
func database() *corev1.Pod {
	probe := &corev1.Probe{}
	sidecar := container("sidecar", 15000, probe)
	sidecar.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	return &corev1.Pod{
		Spec: corev1.PodSpec{
			Containers: []corev1.Container{
				container("peer", 7000, probe),
				container("client", 9042, probe),
				container("metrics", 9180, nil),
			},
			InitContainers: []corev1.Container{container("setup", 1000, nil), sidecar},
		},
		Status: corev1.PodStatus{
			PodIPs: []corev1.PodIP{{IP: "10.0.0.1"}},
			ContainerStatuses: []corev1.ContainerStatus{
				{Name: "peer", Ready: true},
				{Name: "client"},
				{Name: "metrics", Ready: true},
			},
			InitContainerStatuses: []corev1.ContainerStatus{
				{Name: "setup", Ready: true},
				{Name: "sidecar", Ready: true},
			},
		},
	}
}

func TestAddPod(t *testing.T) {
	ready := func(p *corev1.Pod) {
		p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	}
	onDeletedNode := func(p *corev1.Pod) { p.Spec.NodeName = "gone" }
	terminating := func(p *corev1.Pod) { p.DeletionTimestamp = &metav1.Time{} }
	finished := func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded }
	ipv6Only := func(p *corev1.Pod) { p.Status.PodIPs[0].IP = "fd00::1" }

	for sentence, c := range map[string]struct {
		target   string
		protocol corev1.Protocol
		change   func(*corev1.Pod)
		node     *corev1.Node
		// want is the endpoint's port and readiness, or empty if it serves no port.
		want string
	}{
		"a port is ready when its container is":     {target: "peer", want: "7000 true"},
		"and not before":                            {target: "client", want: "9042 false"},
		"it may be given by number":                 {target: "7000", want: "7000 true"},
		"or be the Service's own":                   {target: "0", want: "7000 true"},
		"a sidecar is a container":                  {target: "sidecar", want: "15000 true"},
		"a plain init container is not":             {target: "setup"},
		"without a probe the Pod decides":           {target: "metrics", want: "9180 false"},
		"as it does for a port that none declares":  {target: "1234", change: ready, want: "1234 true"},
		"the protocol must match a number":          {target: "7000", protocol: "UDP", want: "7000 false"},
		"and a name":                                {target: "peer", protocol: "UDP"},
		"nothing on a dead Node is ready":           {target: "peer", node: &corev1.Node{}, want: "7000 false"},
		"nor once that Node is deleted":             {target: "peer", change: onDeletedNode, want: "7000 false"},
		"a Pod that is being deleted leaves":        {target: "peer", change: terminating},
		"as does one that has finished":             {target: "peer", change: finished},
		"or has no address in the Service's family": {target: "peer", change: ipv6Only},
	} {
		t.Run(sentence, func(t *testing.T) {
			pod := database()
			if c.change != nil {
				c.change(pod)
			}
			wanted := For(ipv4Service(corev1.ServicePort{
				Port:       7000,
				Protocol:   cmp.Or(c.protocol, "TCP"),
				TargetPort: intstr.Parse(c.target),
			}))
			wanted.AddPod(TrimPod(pod), c.node)
			got := ""
			for _, s := range wanted.Pack(nil) {
				for _, port := range s.Ports {
					got += fmt.Sprint(*port.Port, *s.Endpoints[0].Conditions.Ready)
				}
			}
			NewWithT(t).Expect(got).To(Equal(c.want))
		})
	}
}

func TestALargeSpecIsNotKept(t *testing.T) {
	bulk := strings.Repeat("x", 100_000)
	pod := database()
	pod.Annotations = map[string]string{"a": bulk}
	pod.Spec.Volumes = []corev1.Volume{{Name: bulk}}
	pod.Spec.Containers[0].Env = []corev1.EnvVar{{Value: bulk}}
	pod.Spec.Containers[0].ReadinessProbe = &corev1.Probe{
		ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{bulk}}},
	}
	pod.Status.Message = bulk

	g := NewWithT(t)
	g.Expect(TrimPod(pod)).To(Equal(TrimPod(database())))
	g.Expect(TrimPod(TrimPod(pod))).To(Equal(TrimPod(pod)))
}
