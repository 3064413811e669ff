package network

import (
	"testing"

	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"atoll.dev/atoll/apis/v1alpha1"
)

func TestMisplaced(t *testing.T) {
	node := &corev1.Node{
		Spec:   corev1.NodeSpec{PodCIDRs: []string{"10.1.0.0/24", "fd00:1::/64"}},
		Status: corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Address: "192.0.2.1"}}},
	}
	for address, want := range map[string]bool{
		"10.1.0.5": false, "fd00:1::5": false, "192.0.2.1": false, "no address": false,
		"10.1.1.5": true, "fd00:2::5": true, "192.0.2.2": true,
	} {
		NewWithT(t).Expect(Misplaced(node, address)).To(Equal(want), address)
	}
}

func TestMostAgentsDecideOnTheCNI(t *testing.T) {
	const hasNotLooked = "-"
	for sentence, c := range map[string]struct {
		found []string
		want  string
		known bool
	}{
		"no agent knows nothing":               {nil, "", false},
		"nor do those that have not looked":    {[]string{hasNotLooked, hasNotLooked}, "", false},
		"one that has looked is enough":        {[]string{hasNotLooked, hasNotLooked, "a"}, "a", true},
		"one odd Node takes no tunnel away":    {[]string{"", "", "a"}, "", true},
		"a tie changes nothing":                {[]string{"", "a"}, "", false},
		"the order of the Leases is no matter": {[]string{"b", "", "a"}, "a", true},
	} {
		t.Run(sentence, func(t *testing.T) {
			leases := make([]coordinationv1.Lease, len(c.found))
			for i, found := range c.found {
				if found != hasNotLooked {
					leases[i].Annotations = map[string]string{v1alpha1.AnnotationObstacle: found}
				}
			}
			obstacle, known := CNIObstacle(leases)
			g := NewWithT(t)
			g.Expect(obstacle).To(Equal(c.want))
			g.Expect(known).To(Equal(c.known))
		})
	}
}
