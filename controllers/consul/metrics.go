package consul

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"atoll.dev/atoll/internal/consul/catalog"
	"atoll.dev/atoll/internal/consul/remote"
)

// gauges stay at zero on a standby.
type gauges struct {
	wanted, registered, retained, problems prometheus.Gauge
	operations, errors                     *prometheus.CounterVec
	lag                                    prometheus.Histogram
	// diverged is when the catalog was last known to be right, or nil while it is.
	diverged atomic.Pointer[time.Time]
}

func newGauges() *gauges {
	f := promauto.With(metrics.Registry)
	g := &gauges{
		wanted: f.NewGauge(prometheus.GaugeOpts{
			Name: "atoll_consul_instances_wanted",
			Help: "Instances that the catalog should hold.",
		}),
		registered: f.NewGauge(prometheus.GaugeOpts{
			Name: "atoll_consul_instances_registered",
			Help: "Instances of this set that the catalog holds.",
		}),
		retained: f.NewGauge(prometheus.GaugeOpts{
			Name: "atoll_consul_services_held",
			Help: "Services of which something stays as it is until an owner has confirmed its exports.",
		}),
		problems: f.NewGauge(prometheus.GaugeOpts{
			Name: "atoll_consul_problems",
			Help: "Reasons for which something is not synced.",
		}),
		operations: f.NewCounterVec(prometheus.CounterOpts{
			Name: "atoll_consul_operations_total",
			Help: "Changes that Consul has taken.",
		}, []string{"operation"}),
		errors: f.NewCounterVec(prometheus.CounterOpts{
			Name: "atoll_consul_errors_total",
			Help: "Requests that failed, and operations that Consul refused.",
		}, []string{"kind"}),
		lag: f.NewHistogram(prometheus.HistogramOpts{
			Name:    "atoll_consul_sync_lag_seconds",
			Help:    "Time from a change on the leader until Consul has it.",
			Buckets: prometheus.ExponentialBuckets(0.005, 3, 10),
		}),
	}
	g.errors.WithLabelValues("request") // The series exists before the first failure.
	f.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "atoll_consul_seconds_since_convergence",
		Help: "Time since the catalog was last known to be right; zero while it is.",
	}, g.secondsDiverged)
	return g
}

func (g *gauges) secondsDiverged() float64 {
	if since := g.diverged.Load(); since != nil {
		return time.Since(*since).Seconds()
	}
	return 0
}

// diverge notes that the catalog is not known to be right, unless that has been noted already.
func (g *gauges) diverge() { g.diverged.CompareAndSwap(nil, new(time.Now())) }

func (g *gauges) countInstances(p plan, existing *catalog.Catalog) {
	g.wanted.Set(float64(len(p.Own())))
	g.registered.Set(float64(len(existing.Own())))
	g.retained.Set(float64(p.Retained))
}

func (g *gauges) countOperations(outcome remote.Outcome) {
	g.errors.WithLabelValues("operation").Add(float64(len(outcome.Refusals)))
	for _, change := range outcome.Done {
		g.operations.WithLabelValues(string(change.Verb)).Inc()
	}
}
