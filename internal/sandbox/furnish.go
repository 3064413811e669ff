package sandbox

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
)

// serviceCIDR is the same in every cluster, as it often is.
const serviceCIDR = "10.96.0.0/16"

// PodCIDR returns the member's Pod network.
func (c *Cluster) PodCIDR() string { return fmt.Sprintf("10.%d.0.0/16", 100+c.Index) }

// Node returns the member's nth Node, counted from 1: a ready gateway candidate.
func (c *Cluster) Node(n int) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("%s-%d", c.Name, n), Labels: map[string]string{v1alpha1.GatewayCandidate: "true"}},
		Status: corev1.NodeStatus{
			Addresses:  []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: fmt.Sprintf("172.18.%d.%d", c.Index, n)}},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
}

// furnish gives a member two Nodes, each with half of its Pod network.
func (c *Cluster) furnish(ctx context.Context) error {
	for n := range 2 {
		node := c.Node(n + 1)
		node.Spec.PodCIDRs = []string{fmt.Sprintf("10.%d.%d.0/17", 100+c.Index, 128*n)}
		if err := c.Client.Create(ctx, node); err != nil {
			return err
		}
	}
	return nil
}
