package join

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
)

// ExclusionsName is that of the ConfigMap in which a cluster's exclusions wait for it to join the same set again.
const ExclusionsName = "atoll-exclusions"

// The keys of that ConfigMap. A list has spaces between its entries.
const (
	keySet              = "clusterSet"
	keyExcludedClusters = "excludedClusters"
	keyImportNamespaces = "importNamespaces"
)

// HasExclusions reports whether a member keeps any cluster or Namespace out.
func HasExclusions(set *v1alpha1.ClusterSet) bool {
	return len(set.Spec.ExcludedClusters) > 0 || len(set.Spec.ImportNamespaces) > 0
}

// SaveExclusions is called before a member's ClusterSet is deleted. local must have no cache.
func SaveExclusions(ctx context.Context, local converge.Cluster, set *v1alpha1.ClusterSet) error {
	key := client.ObjectKey{Namespace: set.Namespace, Name: ExclusionsName}
	_, err := converge.For[corev1.ConfigMap](local, nil).Converge(ctx, key,
		func(current *corev1.ConfigMap) *corev1.ConfigMap {
			if !HasExclusions(set) {
				return nil
			}
			saved := kube.OrNew(current)
			saved.Data = map[string]string{
				keySet:              set.Name,
				keyExcludedClusters: strings.Join(set.Spec.ExcludedClusters, " "),
				keyImportNamespaces: strings.Join(set.Spec.ImportNamespaces, " "),
			}
			return saved
		})
	return err
}

// RestoreExclusions gives a new ClusterSet those that were saved for a set of its name.
func RestoreExclusions(ctx context.Context, local client.Reader, set *v1alpha1.ClusterSet) error {
	key := client.ObjectKey{Namespace: set.Namespace, Name: ExclusionsName}
	saved, err := kube.Get[corev1.ConfigMap](ctx, local, key)
	if saved != nil && saved.Data[keySet] == set.Name {
		set.Spec.ExcludedClusters = strings.Fields(saved.Data[keyExcludedClusters])
		set.Spec.ImportNamespaces = strings.Fields(saved.Data[keyImportNamespaces])
	}
	return err
}
