//go:build lab

package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/test/e2e/lab"
)

// proxies returns the Pods of a member's proxy, with those that are ending.
func proxies(c *lab.Cluster) []corev1.Pod {
	GinkgoHelper()
	var pods corev1.PodList
	Expect(c.Client.List(ctx, &pods, client.InNamespace("atoll-system"),
		client.MatchingLabels{"app.kubernetes.io/component": "proxy"})).To(Succeed())
	return pods.Items
}

func proxyIPs(c *lab.Cluster) (ips []string) {
	GinkgoHelper()
	for _, pod := range proxies(c) {
		for _, ip := range pod.Status.PodIPs {
			ips = append(ips, ip.IP)
		}
	}
	return ips
}

// awaitProxies waits until a member has so many proxies, all ready, and the last of the old ones has ended.
func awaitProxies(c *lab.Cluster, replicas int) {
	GinkgoHelper()
	kubectl(c, "-n atoll-system rollout status deployment atoll-proxy --timeout 3m")
	Eventually(func() int { return len(proxies(c)) }).Should(Equal(replicas))
}

func scaleProxies(c *lab.Cluster, replicas int) {
	GinkgoHelper()
	kubectl(c, fmt.Sprint("-n atoll-system scale deployment atoll-proxy --replicas ", replicas))
	awaitProxies(c, replicas)
}

func rollProxies(c *lab.Cluster) {
	GinkgoHelper()
	kubectl(c, "-n atoll-system rollout restart deployment atoll-proxy")
	awaitProxies(c, 2)
}

// proxyOn returns the name of a node's only proxy. If the two of a member share a node, it parts them first.
func proxyOn(n *lab.Node) string {
	GinkgoHelper()
	pods := proxies(n.Cluster)
	if crowded := pods[0].Spec.NodeName; crowded == pods[1].Spec.NodeName {
		kubectl(n.Cluster, "cordon "+crowded)
		kubectl(n.Cluster, "-n atoll-system delete pod "+pods[0].Name)
		awaitProxies(n.Cluster, 2)
		kubectl(n.Cluster, "uncordon "+crowded)
		pods = proxies(n.Cluster)
	}
	return pods[slices.IndexFunc(pods, func(p corev1.Pod) bool { return p.Spec.NodeName == n.Name })].Name
}

// killPod ends a Pod's processes without notice, and returns when it did. Its kubelet starts them again.
func killPod(n *lab.Node, pod string) time.Time {
	GinkgoHelper()
	printed := on(n, `kill -KILL $(grep -lsxz HOSTNAME=`+pod+` /proc/[0-9]*/environ | cut -d/ -f3); date +%s%3N`)
	milliseconds, err := strconv.ParseInt(strings.TrimSpace(printed), 10, 64)
	Expect(err).NotTo(HaveOccurred())
	return time.UnixMilli(milliseconds)
}

// proxyMetric returns, for each of a member's proxies, the sum of a metric's series that have some labels.
func proxyMetric(c *lab.Cluster, name string, labels ...string) (values []float64) {
	GinkgoHelper()
	for _, pod := range proxies(c) {
		page := on(c.Nodes[0], fmt.Sprintf("curl -fsSk -H 'Authorization: Bearer %s' https://%s:8082/metrics",
			c.Token, pod.Status.PodIP))
		total := 0.0
		for line := range strings.Lines(page) {
			series, text, _ := strings.Cut(strings.TrimSpace(line), " ")
			metric, has, _ := strings.Cut(series, "{")
			lacks := func(label string) bool { return !strings.Contains(has, label) }
			if metric == name && !slices.ContainsFunc(labels, lacks) {
				value, err := strconv.ParseFloat(text, 64)
				Expect(err).NotTo(HaveOccurred())
				total += value
			}
		}
		values = append(values, total)
	}
	return values
}

// proxyTotal is for Eventually: proxyMetric, over all of a member's proxies.
func proxyTotal(c *lab.Cluster, name string, labels ...string) func() float64 {
	return func() (total float64) {
		for _, value := range proxyMetric(c, name, labels...) {
			total += value
		}
		return total
	}
}

// residentMiB returns the memory of the largest of a member's proxies.
func residentMiB(c *lab.Cluster) float64 {
	GinkgoHelper()
	return slices.Max(proxyMetric(c, "process_resident_memory_bytes")) / (1 << 20)
}
