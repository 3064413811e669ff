package agent

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"atoll.dev/atoll/internal/network/datapath/kernel"
)

// registerMetrics reads the kernel's counters at each scrape, so they outlast a restart of the agent.
func registerMetrics() {
	for _, why := range kernel.Refusals {
		promauto.With(metrics.Registry).NewCounterFunc(prometheus.CounterOpts{
			Name:        "atoll_agent_packets_refused_total",
			Help:        "Packets from a tunnel that this Node has dropped.",
			ConstLabels: prometheus.Labels{"reason": string(why)},
		}, func() float64 {
			packets, _ := kernel.Refused() // A Node without tunnels has no counters.
			return float64(packets[why])
		})
	}
}
