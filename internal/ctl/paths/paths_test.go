package paths

import (
	"testing"

	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
)

func node(name string, cidrs ...string) corev1.Node {
	return corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{PodCIDRs: cidrs}}
}

func pod(node, ip string) corev1.Pod {
	return corev1.Pod{
		Spec:   corev1.PodSpec{NodeName: node},
		Status: corev1.PodStatus{PodIPs: []corev1.PodIP{{IP: ip}}},
	}
}

func TestChoose(t *testing.T) {
	both := []v1alpha1.Path{v1alpha1.PathTunnel, v1alpha1.PathProxy}
	proxy := []v1alpha1.Path{v1alpha1.PathProxy}
	for name, c := range map[string]struct {
		change func(*Facts)
		want   []v1alpha1.Path
		why    string
	}{
		"both where both can work":  {func(*Facts) {}, both, "Offering the Tunnel path"},
		"the default with no proxy": {func(f *Facts) { f.HasProxy = false }, nil, "proxy is not deployed"},
		"no tunnel with no agent":   {func(f *Facts) { f.HasAgent = false }, proxy, "agent is not deployed"},
		"no tunnel without the Nodes' CIDRs, whatever is given": {
			func(f *Facts) { f.Nodes, f.PodCIDRs = []corev1.Node{node("a")}, []string{"10.1.0.0/16"} },
			proxy, "no Node has spec.podCIDRs",
		},
		"no tunnel where the CNI has a pool of its own": {
			func(f *Facts) { f.Pods[0] = pod("b", "192.168.0.9") }, proxy, "192.168.0.9",
		},
		"no tunnel where most Pods have an address of another Node's": {
			func(f *Facts) { f.Pods = append(f.Pods, pod("b", "10.1.0.8"), pod("b", "10.1.0.9")) },
			proxy, "of its Node b",
		},
		"a stray Pod does not cost the others their tunnel": {
			func(f *Facts) { f.Pods = append(f.Pods, pod("b", "10.1.0.9")) }, both, "Offering the Tunnel path",
		},
		"no tunnel where the agents have found an obstacle": {
			func(f *Facts) {
				f.Leases = make([]coordinationv1.Lease, 1)
				f.Leases[0].Annotations = map[string]string{v1alpha1.AnnotationObstacle: "past the routing"}
			},
			proxy, "past the routing",
		},
		"a Pod on the host network tells nothing": {
			func(f *Facts) { f.Pods[0] = pod("a", "172.18.0.2"); f.Pods[0].Spec.HostNetwork = true }, both, "Offering",
		},
		"nor does one whose Node is gone": {func(f *Facts) { f.Pods[0] = pod("gone", "10.1.9.9") }, both, "Offering"},
		"no tunnel where another member holds the range": {
			func(f *Facts) { f.Held["north"] = []string{"10.1.1.0/24"} }, proxy, "north holds 10.1.1.0/24",
		},
		"nor where it holds part of what is given": {
			func(f *Facts) { f.PodCIDRs = []string{"10.0.0.0/8"} }, proxy, "west holds 10.2.0.0/16",
		},
	} {
		t.Run(name, func(t *testing.T) {
			facts := Facts{
				HasAgent: true,
				HasProxy: true,
				Nodes:    []corev1.Node{node("a", "10.1.0.0/24"), node("b", "10.1.1.0/24")},
				Pods:     []corev1.Pod{pod("a", "10.1.0.5")},
				Held:     map[string][]string{"west": {"10.2.0.0/16"}},
			}
			c.change(&facts)
			offered, why := Choose(facts)
			g := NewWithT(t)
			g.Expect(offered).To(Equal(c.want))
			g.Expect(why[0]).To(ContainSubstring(c.why))
		})
	}
}

func TestAClusterWithNoNodeYetMayGetPodCIDRs(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Facts{}.CNIObstacle()).To(BeEmpty())
	g.Expect(Facts{Nodes: []corev1.Node{node("a"), node("b", "10.1.1.0/24")}}.CNIObstacle()).To(BeEmpty())
	g.Expect(Facts{Nodes: []corev1.Node{node("a")}}.CNIObstacle()).To(Equal("no Node has spec.podCIDRs"))
}
