package export

import (
	"maps"
	"slices"
	"strings"
)

// steeringDomains are those under which Kubernetes, deployment tools, networks and meshes keep their labels and
// annotations. On a ServiceImport such a key could make another cluster's controllers adopt, prune or reroute it.
var steeringDomains = []string{
	"kubernetes.io", "k8s.io", "x-k8s.io",
	"argoproj.io", "fluxcd.io", "helm.sh", "k14s.io", "carvel.dev", "cattle.io", "crossplane.io",
	"gke.io", "openshift.io", "open-cluster-management.io", "karmada.io",
	"cilium.io", "istio.io", "linkerd.io", "submariner.io", "liqo.io", "antrea.io",
}

// describingKeys lie in those domains, but only describe. app.kubernetes.io/instance
// and app.kubernetes.io/managed-by are not among them: Argo CD and Helm go by those.
var describingKeys = []string{
	"app.kubernetes.io/name", "app.kubernetes.io/version", "app.kubernetes.io/component", "app.kubernetes.io/part-of",
	"kubernetes.io/description",
}

// Steers reports whether controllers act on a label or an annotation. Such a key never crosses to another cluster.
func Steers(key string) bool {
	key = strings.ToLower(key)
	prefix, _, hasPrefix := strings.Cut(key, "/")
	within := func(domain string) bool { return strings.HasSuffix("."+prefix, "."+domain) }
	return hasPrefix && slices.ContainsFunc(steeringDomains, within) && !slices.Contains(describingKeys, key)
}

// Crossing returns those of some labels or annotations that may cross to other clusters.
func Crossing(metadata map[string]string) map[string]string {
	crossing := maps.Clone(metadata)
	maps.DeleteFunc(crossing, func(key, _ string) bool { return Steers(key) })
	return crossing
}
