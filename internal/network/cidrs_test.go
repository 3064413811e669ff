package network

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"atoll.dev/atoll/apis/v1alpha1"
)

func TestPodCIDRs(t *testing.T) {
	g := NewWithT(t)
	nodes := []corev1.Node{
		{Spec: corev1.NodeSpec{PodCIDRs: []string{"10.1.1.0/24", "fd00:1::/64"}}},
		{Spec: corev1.NodeSpec{PodCIDRs: []string{"10.1.0.0/24"}}},
		{Spec: corev1.NodeSpec{PodCIDRs: []string{"10.1.3.0/24"}}},
	}
	g.Expect(PodCIDRs(nil, PodCIDRsOf(nodes))).
		To(Equal([]string{"10.1.0.0/23", "10.1.3.0/24", "fd00:1::/64"}), "neighbours merge, and nothing is guessed")
	g.Expect(PodCIDRs([]string{"10.1.2.3/16"}, PodCIDRsOf(nodes))).
		To(Equal([]string{"10.1.0.0/16"}), "what is configured wins")

	for i := range v1alpha1.MaxCIDRs {
		nodes[0].Spec.PodCIDRs = append(nodes[0].Spec.PodCIDRs, fmt.Sprintf("10.9.%d.0/25", i))
	}
	_, tooMany := PodCIDRs(nil, PodCIDRsOf(nodes))
	g.Expect(tooMany).To(HaveField("Reason", v1alpha1.ReasonTooManyCIDRs))
}
