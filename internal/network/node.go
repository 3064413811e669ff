package network

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// NodeReady reports whether a Node is ready, and is not being deleted.
func NodeReady(node *corev1.Node) bool {
	return node.DeletionTimestamp == nil && slices.ContainsFunc(node.Status.Conditions, isReady)
}

func isReady(c corev1.NodeCondition) bool {
	return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
}
