package election

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"atoll.dev/atoll/apis/v1alpha1"
)

func TestConsider(t *testing.T) {
	for sentence, c := range map[string]struct {
		mark, override string
		precedence     v1alpha1.GatewayIPPrecedence
		want           v1alpha1.Gateway
		complaint      string
	}{
		"the internal address is the default": {
			mark: " True ", want: v1alpha1.Gateway{GatewayIP: "10.0.0.1"},
		},
		"the external one can be preferred": {
			mark: "true", precedence: v1alpha1.PrecedenceExternal, want: v1alpha1.Gateway{GatewayIP: "2001:db8::1"},
		},
		"an override may have a port": {
			mark: "true", override: "192.0.2.1:4500", want: v1alpha1.Gateway{GatewayIP: "192.0.2.1", Port: 4500},
		},
		"a mark must be true or false": {
			mark: "yes", complaint: "set it to true or false",
		},
		"a host name is no address": {
			mark: "true", override: "gw.example.com", complaint: "is not an IP address",
		},
		"port 0 is no port": {
			mark: "true", override: "192.0.2.1:0", complaint: "is not an IP address",
		},
		"loopback is of no use to peers": {
			mark: "true", override: "127.0.0.1", complaint: "another cluster could reach",
		},
	} {
		t.Run(sentence, func(t *testing.T) {
			g := NewWithT(t)
			node := &corev1.Node{Status: corev1.NodeStatus{Addresses: []corev1.NodeAddress{
				{Type: corev1.NodeExternalIP, Address: "2001:db8::1"},
				{Type: corev1.NodeInternalIP, Address: "10.0.0.1"},
			}}}
			node.Annotations = map[string]string{v1alpha1.GatewayCandidate: c.mark}
			if c.override != "" {
				node.Annotations[v1alpha1.AnnotationGatewayIP] = c.override
			}
			candidate, ok := Consider(node, c.precedence)
			g.Expect(ok).To(BeTrue())
			g.Expect(candidate.Spec.Gateway).To(Equal(c.want))
			if c.complaint != "" {
				g.Expect(candidate.Problem).To(MatchError(ContainSubstring(c.complaint)))
			}
		})
	}
}
