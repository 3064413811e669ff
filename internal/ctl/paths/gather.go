package paths

import (
	"context"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/names"
)

// podSample is how many Pods are asked for their addresses.
const podSample = 200

// Gather reads the Facts that a cluster itself shows. namespace is Atoll's, and need not exist.
func Gather(ctx context.Context, cluster client.Reader, namespace string) (Facts, error) {
	proxy, proxyErr := kube.Get[appsv1.Deployment](ctx, cluster,
		client.ObjectKey{Namespace: namespace, Name: names.Proxy})
	agent, agentErr := kube.Get[appsv1.DaemonSet](ctx, cluster,
		client.ObjectKey{Namespace: namespace, Name: names.Agent})
	nodes, nodesErr := kube.ListNodes(ctx, cluster)

	var pods corev1.PodList
	running := client.MatchingFields{"status.phase": string(corev1.PodRunning), "spec.hostNetwork": "false"}
	podsErr := cluster.List(ctx, &pods, running, client.Limit(podSample))

	var leases coordinationv1.LeaseList
	ofAgents := client.MatchingLabels(converge.OwnedBy(v1alpha1.ManagedByAgent))
	leasesErr := cluster.List(ctx, &leases, client.InNamespace(namespace), ofAgents)

	f := Facts{HasProxy: proxy != nil, HasAgent: agent != nil, Nodes: nodes, Pods: pods.Items, Leases: leases.Items}
	return f, errors.Join(proxyErr, agentErr, nodesErr, podsErr, leasesErr)
}
